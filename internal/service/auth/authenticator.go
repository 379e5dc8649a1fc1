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

// rejectionLogRateLimit is how many rejected credentials are logged per second and door, in bursts
// of twice that. Anyone can cause a rejection, so it must not be able to flood the log.
const rejectionLogRateLimit = 100

// Authenticator identifies the caller of a request. It holds rate limits and key caches, so a
// server must use one for all its doors.
type Authenticator struct {
	service    *Service
	store      *store.Store
	releases   *active.Releases
	log        *slog.Logger
	slots      DBSlots
	consoleURL func() string

	logLimiter      ratelimit.Limiters               // by door
	exchangeLimiter ratelimit.Limiters               // by requestor
	rateLimitKeys   ratelimit.Recent[string, string] // by root grant
	pruneProofs     rate.Sometimes

	mu             sync.Mutex
	cachedVerifier *verify.Verifier // replaced when another release becomes active
}

// DBSlots limits how many agent requests use the database at once. The engine implements it.
type DBSlots interface {
	// ShedLoad returns an error if too many requests of the caller are already queued.
	ShedLoad(ctx context.Context) error
	// WithDBSlot waits for a free slot and runs step in it.
	WithDBSlot(ctx context.Context, step func() error) error
}

// NewAuthenticator returns an Authenticator. consoleURL returns the origin at which browsers reach
// the console.
func NewAuthenticator(service *Service, slots DBSlots, consoleURL func() string) *Authenticator {
	return &Authenticator{
		service:     service,
		store:       service.store,
		releases:    service.releases,
		log:         service.log,
		slots:       slots,
		consoleURL:  consoleURL,
		pruneProofs: rate.Sometimes{Interval: verify.ProofMaxAge},
	}
}

// AuthenticateAgent returns the grant of a request at the agent door. If the grant has expired or
// been revoked, inactive says why, and the caller must check it.
func (a *Authenticator) AuthenticateAgent(ctx context.Context, creds verify.Credentials) (grant *kernel.Grant, inactive []api.Reason, err error) {
	if err := a.slots.ShedLoad(ctx); err != nil {
		return nil, nil, err
	}
	authenticate := a.authenticateGrantToken
	if verify.IsJWT(creds.Token) {
		authenticate = a.grantForProviderToken
	}
	grant, inactive, err = authenticate(ctx, creds)
	if err != nil {
		return nil, nil, a.maskCredentialError(identity.AgentDoor, err, errNotAgent)
	}
	return grant, inactive, nil
}

func (a *Authenticator) authenticateGrantToken(ctx context.Context, creds verify.Credentials) (*kernel.Grant, []api.Reason, error) {
	grant, inactive, err := a.GrantByToken(ctx, creds.Token)
	if err != nil {
		return nil, nil, err
	}
	if err := a.checkAgentSVID(ctx, grant, creds); err != nil {
		return nil, nil, err
	}
	return grant, inactive, a.checkProofOfPossession(ctx, identity.AgentDoor, creds, grant.Key)
}

// GrantByToken calls [Service.GrantByToken] in one of the caller's database slots. It does not
// check the grant's DPoP key or SVID.
func (a *Authenticator) GrantByToken(ctx context.Context, token string) (grant *kernel.Grant, inactive []api.Reason, err error) {
	err = a.slots.WithDBSlot(ctx, func() (err error) {
		grant, inactive, err = a.service.GrantByToken(ctx, token)
		return err
	})
	return grant, inactive, err
}

// AuthenticateOperator returns the person who makes a request at the operator door.
func (a *Authenticator) AuthenticateOperator(ctx context.Context, creds verify.Credentials) (*api.Person, error) {
	person, err := a.findOperator(ctx, creds)
	if err != nil {
		return nil, a.maskCredentialError(identity.OperatorDoor, err, errNotPerson)
	}
	return person, nil
}

func (a *Authenticator) findOperator(ctx context.Context, creds verify.Credentials) (*api.Person, error) {
	if !verify.IsJWT(creds.Token) {
		person, err := a.service.Person(ctx, creds.Token)
		if err != nil {
			return nil, err
		}
		return person, a.checkProofOfPossession(ctx, identity.OperatorDoor, creds, "")
	}
	token, err := a.verifyToken(ctx, identity.Operators, creds.Token)
	if err != nil {
		return nil, err
	}
	if err := a.checkProofOfPossession(ctx, identity.OperatorDoor, creds, token.Key); err != nil {
		return nil, err
	}
	return a.signInWithRole(ctx, token)
}

// AuthenticateWorker returns the worker that makes a request at the worker door.
func (a *Authenticator) AuthenticateWorker(ctx context.Context, creds verify.Credentials) (*api.Worker, error) {
	worker, err := a.findWorker(ctx, creds)
	if err == nil {
		err = a.checkProofOfPossession(ctx, identity.WorkerDoor, creds, "")
	}
	if err != nil {
		return nil, a.maskCredentialError(identity.WorkerDoor, err, errNotWorker)
	}
	return worker, nil
}

func (a *Authenticator) findWorker(ctx context.Context, creds verify.Credentials) (*api.Worker, error) {
	if verify.IsJWT(creds.Token) { // a JWT SVID, sent as the bearer token
		creds.SVID = creds.Token
	} else if creds.Token != "" || creds.SVID == "" && len(creds.Certificates) == 0 {
		return a.service.Worker(ctx, creds.Token)
	}
	id, worker, err := a.authenticateWorkload(ctx, identity.WorkerDoor, creds)
	if err == nil && worker == nil {
		return nil, rejectf("%.200s is not enrolled as a worker", id)
	}
	return worker, err
}

// authenticateWorkload returns the SPIFFE id that a request proves, and the worker with that id if
// there is one.
func (a *Authenticator) authenticateWorkload(ctx context.Context, door string, creds verify.Credentials) (id string, worker *api.Worker, err error) {
	verifier, err := a.verifier(ctx)
	if err != nil {
		return "", nil, err
	}
	id, err = verifier.VerifySVID(door, creds, time.Now())
	if errors.Is(err, verify.ErrBundleUnreadable) {
		return "", nil, err // probably temporary, and a rejected worker would not retry
	}
	if err != nil {
		return "", nil, credentialError{err}
	}
	worker, err = store.Get(ctx, a.store, func(tx *store.ReadTx) (*api.Worker, error) { return tx.Worker(id) })
	return id, worker, err
}

// authenticateAgentSVID returns the SPIFFE id that a request proves at the agent door. A
// certificate has no audience, so only enrolment distinguishes a worker's from an agent's.
func (a *Authenticator) authenticateAgentSVID(ctx context.Context, creds verify.Credentials) (string, error) {
	id, worker, err := a.authenticateWorkload(ctx, identity.AgentDoor, creds)
	if worker != nil {
		return "", rejectf("%s is a worker, so it cannot be an agent", id)
	}
	return id, err
}

// checkAgentSVID requires the SVID of a grant's agent, if that agent has a SPIFFE id.
func (a *Authenticator) checkAgentSVID(ctx context.Context, grant *kernel.Grant, creds verify.Credentials) error {
	if !strings.HasPrefix(grant.Agent, identity.SPIFFE) {
		return nil
	}
	id, err := a.authenticateAgentSVID(ctx, creds)
	if err == nil && id != grant.Agent {
		return rejectf("%s is for %s, but the SVID belongs to %.200s", grant.ID, grant.Agent, id)
	}
	return err
}

// IdentityConfig returns the identity section of the active release, after checking whether
// another replica has activated a new one. The result is usable even with an error.
func (a *Authenticator) IdentityConfig(ctx context.Context) (*identity.Config, error) {
	err := a.releases.Sync(ctx)
	return a.CachedIdentityConfig(), err
}

// CachedIdentityConfig is like IdentityConfig, but does not check the store for a newer release.
func (a *Authenticator) CachedIdentityConfig() *identity.Config { return a.releases.Active().Identity }

// verifier returns the verifier for the active release.
func (a *Authenticator) verifier(ctx context.Context) (*verify.Verifier, error) {
	if err := a.releases.Sync(ctx); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if config := a.CachedIdentityConfig(); a.cachedVerifier == nil || a.cachedVerifier.Config != config {
		a.cachedVerifier = verify.NewVerifier(config)
	}
	return a.cachedVerifier, nil
}

func (a *Authenticator) verifyToken(ctx context.Context, use, raw string) (*verify.Token, error) {
	verifier, err := a.verifier(ctx)
	if err != nil {
		return nil, err
	}
	token, err := verifier.Verify(ctx, use, raw, time.Now())
	if err != nil {
		return nil, credentialError{err}
	}
	return token, nil
}

// credentialError is the cause for rejecting a credential. It is logged and never sent to the
// caller: every exported method passes its error through maskCredentialError.
type credentialError struct{ error }

func rejectf(format string, args ...any) error { return credentialError{fmt.Errorf(format, args...)} }

// maskCredentialError logs a [credentialError] and returns reply in its place. It returns any
// other error unchanged.
func (a *Authenticator) maskCredentialError(door string, err, reply error) error {
	cause, ok := errors.AsType[credentialError](err)
	if !ok {
		return err
	}
	if a.logLimiter.Allow(door, rejectionLogRateLimit) {
		a.log.Warn("a credential was refused", "door", door, "cause", cause.Error())
	}
	return reply
}
