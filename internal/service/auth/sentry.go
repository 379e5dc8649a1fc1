package auth

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

// rejectionLogRateLimit is how many refusals a second are logged, in bursts of twice that, since a stranger can cause them.
const rejectionLogRateLimit = 100

// Authenticator finds who makes a request, by a built-in token or by what an outside issuer says.
type Authenticator struct {
	service  *Service
	store    *store.Store
	releases *active.Releases
	log      *slog.Logger
	slots    DBSlots
	// consoleURL returns the origin at which browsers reach the console.
	consoleURL                  func() string
	logLimiter, exchangeLimiter ratelimit.Limiters
	rateLimitKeys               ratelimit.Recent[string, string] // by root grant
	pruneProofs                 rate.Sometimes

	mu       sync.Mutex
	verifier *verify.Verifier // for the active release; a reload replaces it
}

// NewAuthenticator makes the one sentry of a server.
func NewAuthenticator(service *Service, slots DBSlots, consoleURL func() string) *Authenticator {
	return &Authenticator{
		service: service, store: service.store, releases: service.releases, log: service.log,
		slots: slots, consoleURL: consoleURL,
		pruneProofs: rate.Sometimes{Interval: verify.ProofMaxAge},
	}
}

// DBSlots limits how many agent requests use the database at once. The engine implements it.
type DBSlots interface {
	// ShedLoad returns an error if too many requests of the caller are already queued.
	ShedLoad(ctx context.Context) error
	// WithDBSlot waits for a free slot and runs step in it.
	WithDBSlot(ctx context.Context, step func() error) error
}

// credentialError is why a credential is not taken. Only the log hears it.
type credentialError struct{ error }

func rejectCredential(cause error) error {
	if cause == nil {
		return nil
	}
	return credentialError{cause}
}

// maskCredentialError logs the cause of a refusal, and gives the reply in its place. Any other error passes.
func (s *Authenticator) maskCredentialError(door string, err, reply error) error {
	cause, is := errors.AsType[credentialError](err)
	if !is {
		return err
	}
	if s.logLimiter.Allow(door, rejectionLogRateLimit) {
		s.log.Warn("a credential was refused", "door", door, "cause", cause.Error())
	}
	return reply
}

// IdentityConfig is the identity section of the active release, whichever replica activated that.
func (s *Authenticator) IdentityConfig(ctx context.Context) (*verify.Verifier, error) {
	err := s.releases.Sync(ctx)
	config := s.releases.Active().Identity
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.verifier == nil || s.verifier.Config != config {
		s.verifier = verify.NewVerifier(config)
	}
	return s.verifier, err
}

// CachedIdentityConfig is like IdentityConfig, but does not check the store for a newer release.
func (s *Authenticator) CachedIdentityConfig() *identity.Config {
	return s.releases.Active().Identity
}

func (s *Authenticator) verifyToken(ctx context.Context, use, raw string) (*verify.Token, error) {
	trusted, err := s.IdentityConfig(ctx)
	if err != nil {
		return nil, err
	}
	token, err := trusted.Verify(ctx, use, raw, time.Now())
	return token, rejectCredential(err)
}

// AuthenticateAgent finds the grant of a request, and why it is no longer good, if it is not.
func (s *Authenticator) AuthenticateAgent(ctx context.Context, shown verify.Credentials) (grant *kernel.Grant, lapsed []api.Reason, err error) {
	if err := s.slots.ShedLoad(ctx); err != nil {
		return nil, nil, err
	}
	if verify.IsJWT(shown.Token) {
		grant, lapsed, err = s.grantForProviderToken(ctx, shown)
	} else if grant, lapsed, err = s.GrantByToken(ctx, shown.Token); err == nil {
		err = s.checkAgentSVID(ctx, grant, shown)
		if err == nil {
			err = s.checkProofOfPossession(ctx, identity.AgentDoor, shown, grant.Key)
		}
	}
	if err != nil {
		return nil, nil, s.maskCredentialError(identity.AgentDoor, err, errUnauthenticated("an agent's"))
	}
	return grant, lapsed, nil
}

// AuthenticateOperator finds the person who makes a request.
func (s *Authenticator) AuthenticateOperator(ctx context.Context, shown verify.Credentials) (person *api.Person, err error) {
	if verify.IsJWT(shown.Token) {
		person, err = s.authenticateProviderOperator(ctx, shown)
	} else if person, err = s.service.Person(ctx, shown.Token); err == nil {
		err = s.checkProofOfPossession(ctx, identity.OperatorDoor, shown, "")
	}
	if err != nil {
		return nil, s.maskCredentialError(identity.OperatorDoor, err, errUnauthenticated("a person's"))
	}
	return person, nil
}

// AuthenticateWorker finds the worker that makes a request.
func (s *Authenticator) AuthenticateWorker(ctx context.Context, shown verify.Credentials) (worker *api.Worker, err error) {
	if verify.IsJWT(shown.Token) {
		shown.Token, shown.SVID = "", shown.Token
	}
	if shown.Token == "" && (shown.SVID != "" || len(shown.Certificates) > 0) {
		var id string
		id, worker, err = s.authenticateWorkload(ctx, identity.WorkerDoor, shown)
		if err == nil && worker == nil {
			err = rejectCredential(fmt.Errorf("%.200s is not enrolled as a worker", id))
		}
	} else {
		worker, err = s.service.Worker(ctx, shown.Token)
	}
	if err == nil {
		err = s.checkProofOfPossession(ctx, identity.WorkerDoor, shown, "")
	}
	if err != nil {
		return nil, s.maskCredentialError(identity.WorkerDoor, err, errUnauthenticated("a worker's"))
	}
	return worker, nil
}

// authenticateWorkload is the SPIFFE id that a request proves, and the worker with that id, if there is one.
func (s *Authenticator) authenticateWorkload(ctx context.Context, door string, shown verify.Credentials) (id string, worker *api.Worker, err error) {
	trusted, err := s.IdentityConfig(ctx)
	if err != nil {
		return "", nil, err
	}
	id, err = trusted.VerifySVID(door, shown, time.Now())
	if errors.Is(err, verify.ErrBundleUnreadable) {
		return "", nil, err // a worker that is refused gives up, and this may pass
	} else if err != nil {
		return "", nil, rejectCredential(err)
	}
	err = s.store.Read(ctx, func(tx *store.Tx) error { worker = tx.Worker(id); return nil })
	return id, worker, err
}

// authenticateAgentSVID is the SPIFFE id that a request proves at the agent door. A certificate has
// no audience, so it is enrolment that keeps a worker's from working here too.
func (s *Authenticator) authenticateAgentSVID(ctx context.Context, shown verify.Credentials) (string, error) {
	id, worker, err := s.authenticateWorkload(ctx, identity.AgentDoor, shown)
	if worker != nil {
		return "", rejectCredential(fmt.Errorf("%s is a worker, so it cannot be an agent", id))
	}
	return id, err
}

// checkAgentSVID asks for the SVID of a grant's agent, if that has a SPIFFE id.
func (s *Authenticator) checkAgentSVID(ctx context.Context, grant *kernel.Grant, shown verify.Credentials) error {
	if !strings.HasPrefix(grant.Agent, kernel.SPIFFE) {
		return nil
	}
	id, err := s.authenticateAgentSVID(ctx, shown)
	if err == nil && id != grant.Agent {
		return rejectCredential(fmt.Errorf("%s is for %s, and the SVID is that of %.200s", grant.ID, grant.Agent, id))
	}
	return err
}
