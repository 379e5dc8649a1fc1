package auth

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/identity"
	"github.com/doorsill/doorsill/internal/store"
)

// MaxLogged is how many refusals a second are logged, in bursts of twice that, since a stranger can cause them.
const MaxLogged = 100

// Sentry finds who makes a request, by a built-in token or by what an outside issuer says.
type Sentry struct {
	Authority
	// ConsoleURL gives the origin at which a browser finds the console.
	ConsoleURL     func() string
	logged, minted ratelimit.Callers
	accounts       ratelimit.Recent[string, string] // by root grant
	pruning        rate.Sometimes
}

// NewSentry makes the one sentry of a server.
func NewSentry(a Authority, consoleURL func() string) *Sentry {
	return &Sentry{Authority: a, ConsoleURL: consoleURL, pruning: rate.Sometimes{Interval: identity.ProofWindow}}
}

// refusal is why a credential is not taken. Only the log hears it.
type refusal struct{ error }

func refuse(cause error) error {
	if cause == nil {
		return nil
	}
	return refusal{cause}
}

// hush logs the cause of a refusal, and gives the reply in its place. Any other error passes.
func (s *Sentry) hush(door string, err, reply error) error {
	cause, is := errors.AsType[refusal](err)
	if !is {
		return err
	}
	if s.logged.Allow(door, MaxLogged) {
		s.Log.Warn("a credential was refused", "door", door, "cause", cause.Error())
	}
	return reply
}

// Trusted is the identity section of the active release, whichever replica activated that.
func (s *Sentry) Trusted(ctx context.Context) (*identity.Config, error) {
	err := s.Follow(ctx)
	return s.Current().Identity, err
}

func (s *Sentry) verify(ctx context.Context, use, raw string) (*identity.Token, error) {
	trusted, err := s.Trusted(ctx)
	if err != nil {
		return nil, err
	}
	token, err := trusted.Verify(ctx, use, raw, time.Now())
	return token, refuse(err)
}

// AtAgentDoor finds the grant of a request, and why it is no longer good, if it is not.
func (s *Sentry) AtAgentDoor(ctx context.Context, shown identity.Shown) (grant *kernel.Grant, lapsed []api.Reason, err error) {
	if err := s.Crowded(ctx); err != nil {
		return nil, nil, err
	}
	if identity.IsJWT(shown.Token) {
		grant, lapsed, err = s.standing(ctx, shown)
	} else if grant, lapsed, err = s.Grant(ctx, shown.Token); err == nil {
		if err = s.heldByItsAgent(ctx, grant, shown); err == nil {
			err = s.possesses(ctx, identity.AgentDoor, shown, grant.Key)
		}
	}
	if err != nil {
		return nil, nil, s.hush(identity.AgentDoor, err, unknown("an agent's"))
	}
	return grant, lapsed, nil
}

// AtOperatorDoor finds the person who makes a request.
func (s *Sentry) AtOperatorDoor(ctx context.Context, shown identity.Shown) (person *api.Person, err error) {
	if identity.IsJWT(shown.Token) {
		person, err = s.operator(ctx, shown)
	} else if person, err = s.Person(ctx, shown.Token); err == nil {
		err = s.possesses(ctx, identity.OperatorDoor, shown, "")
	}
	if err != nil {
		return nil, s.hush(identity.OperatorDoor, err, unknown("a person's"))
	}
	return person, nil
}

// AtWorkerDoor finds the worker that makes a request.
func (s *Sentry) AtWorkerDoor(ctx context.Context, shown identity.Shown) (worker *api.Worker, err error) {
	if identity.IsJWT(shown.Token) {
		shown.Token, shown.SVID = "", shown.Token
	}
	if shown.Token == "" && (shown.SVID != "" || len(shown.Certificates) > 0) {
		var id string
		if id, worker, err = s.workload(ctx, identity.WorkerDoor, shown); err == nil && worker == nil {
			err = refuse(fmt.Errorf("%.200s is not enrolled as a worker", id))
		}
	} else {
		worker, err = s.Worker(ctx, shown.Token)
	}
	if err == nil {
		err = s.possesses(ctx, identity.WorkerDoor, shown, "")
	}
	if err != nil {
		return nil, s.hush(identity.WorkerDoor, err, unknown("a worker's"))
	}
	return worker, nil
}

// workload is the SPIFFE id that a request proves, and the worker with that id, if there is one.
func (s *Sentry) workload(ctx context.Context, door string, shown identity.Shown) (id string, worker *api.Worker, err error) {
	trusted, err := s.Trusted(ctx)
	if err != nil {
		return "", nil, err
	}
	if id, err = trusted.SVID(door, shown, time.Now()); errors.Is(err, identity.ErrBundle) {
		return "", nil, err // a worker that is refused gives up, and this may pass
	} else if err != nil {
		return "", nil, refuse(err)
	}
	err = s.Store.View(ctx, func(tx *store.Tx) error { worker = tx.Worker(id); return nil })
	return id, worker, err
}

// agentSVID is the SPIFFE id that a request proves at the agent door. A certificate has
// no audience, so it is enrolment that keeps a worker's from working here too.
func (s *Sentry) agentSVID(ctx context.Context, shown identity.Shown) (string, error) {
	id, worker, err := s.workload(ctx, identity.AgentDoor, shown)
	if worker != nil {
		return "", refuse(fmt.Errorf("%s is a worker, so it cannot be an agent", id))
	}
	return id, err
}

// heldByItsAgent asks for the SVID of a grant's agent, if that has a SPIFFE id.
func (s *Sentry) heldByItsAgent(ctx context.Context, grant *kernel.Grant, shown identity.Shown) error {
	if !strings.HasPrefix(grant.Agent, kernel.SPIFFE) {
		return nil
	}
	id, err := s.agentSVID(ctx, shown)
	if err == nil && id != grant.Agent {
		return refuse(fmt.Errorf("%s is for %s, and the SVID is that of %.200s", grant.ID, grant.Agent, id))
	}
	return err
}
