package auth

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/glob"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

// ExchangeRateLimit is how many grants per second one requestor may get for provider tokens, in
// bursts of twice that.
const ExchangeRateLimit = 50

var errGrantExists = errors.New("the token already has a grant")

// grantForProviderToken authenticates an agent that sends a provider's token directly. Each such
// token maps to one grant, which is created on first use.
func (a *Authenticator) grantForProviderToken(ctx context.Context, creds verify.Credentials) (grant *kernel.Grant, inactive []api.Reason, err error) {
	token, err := a.verifyToken(ctx, identity.Requestors, creds.Token)
	if err != nil {
		return nil, nil, err
	}
	client, err := token.Client()
	if err != nil {
		return nil, nil, credentialError{err}
	}
	if err := token.CheckMayAct(client); err != nil {
		return nil, nil, credentialError{err}
	}
	if err := a.checkProofOfPossession(ctx, identity.AgentDoor, creds, token.Key); err != nil {
		return nil, nil, err
	}
	if _, err := a.syncRoles(ctx, token); err != nil {
		return nil, nil, err
	}

	digest := token.Digest()
	findGrant := func(tx *store.ReadTx) (err error) {
		grant, err = tx.GrantByToken(digest)
		if err != nil || grant == nil {
			return err
		}
		inactive = grant.CheckActive(tx.Now())
		if inactive != nil && grant.RevokedAt.IsZero() {
			// The grant has expired. Only a 401 makes an MCP client fetch a new token.
			return rejectf("%s", inactive[0].Message)
		}
		return nil
	}
	err = a.slots.WithDBSlot(ctx, func() error { return a.store.Read(ctx, findGrant) })
	if err != nil || grant != nil {
		return grant, inactive, err
	}
	terms := api.NewGrant{Terms: api.Terms{Agent: client.Agent}, Key: token.Key}
	err = a.createProviderGrant(ctx, token, digest, terms)
	if err != nil && !errors.Is(err, errGrantExists) {
		return nil, nil, err
	}
	err = a.store.Read(ctx, findGrant)
	return grant, inactive, err
}

// createProviderGrant creates a root grant for the requestor of a provider's token. tokenHash is
// the hash of a new token for an exchange, or the provider token's own digest for direct use.
func (a *Authenticator) createProviderGrant(ctx context.Context, token *verify.Token, tokenHash string, terms api.NewGrant) error {
	if !a.exchangeLimiter.Allow(token.Principal, ExchangeRateLimit) {
		return kernel.TooManyRequestsf("one requestor may get %d grants a second", ExchangeRateLimit)
	}
	build := func(tx *store.WriteTx, terms api.NewGrant) (*kernel.Grant, error) {
		direct, err := tx.LockGrantByToken(token.Digest())
		if err != nil {
			return nil, err
		}
		if direct != nil && tokenHash == token.Digest() {
			return nil, errGrantExists
		}
		if direct != nil && !direct.RevokedAt.IsZero() {
			return nil, rejectf("the token's own grant %s has been revoked", direct.ID)
		}
		if err := a.checkNotRemoved(tx.ReadTx, token); err != nil {
			return nil, err
		}
		return narrowCeiling(a.releases.Active(), token, terms, tx.Now())
	}
	spec := grantSpec{kind: policy.Exchanged, issuer: token.Principal, terms: terms, build: build}
	_, err := a.service.createGrantWithHash(ctx, spec, tokenHash)
	return err
}

// checkNotRemoved must run in the transaction that creates the grant, since the person may have
// been removed after their roles were synced. If the release uses roles, a removed person needs
// one to come back, because having none could let them do more than before.
func (a *Authenticator) checkNotRemoved(tx *store.ReadTx, t *verify.Token) error {
	signIn, err := tx.SignIn(t.Principal)
	if err != nil {
		return err
	}
	if signIn != nil && !t.IssuedAt.After(signIn.RejectedUntil) {
		return errRemovedSinceIssue(t)
	}
	if !isPerson(t.Principal) || !t.MapsRoles() || !a.releases.Active().UsesRoles() {
		return nil
	}
	if person, err := tx.Person(t.Principal); err != nil || person != nil {
		return err
	}
	removedAt, err := tx.RemovedAt(t.Principal)
	if err == nil && removedAt.IsZero() && t.FormerPrincipal != "" {
		removedAt, err = tx.RemovedAt(t.FormerPrincipal)
	}
	if err != nil || removedAt.IsZero() {
		return err
	}
	return kernel.Forbiddenf("%s has been removed, and gets no grant until the provider gives them a role again", t.Principal)
}

// narrowCeiling returns a root grant within the release's identity.exchange limits. It treats the
// limits as a parent grant, so that the rules for delegation apply, and then detaches the child.
func narrowCeiling(r *release.Release, token *verify.Token, terms api.NewGrant, now time.Time) (*kernel.Grant, error) {
	if r.Identity.Ceiling == nil || !now.Before(token.Expiry) {
		return nil, rejectf("the token expired, or token exchange was turned off, during the request")
	}
	limits := *r.Identity.Ceiling
	limits.Requestor = token.Principal
	limits.Depth = new(*limits.Depth + 1) // this step does not count as a delegation
	ceiling, err := kernel.NewRootGrant(limits, now)
	if err != nil {
		return nil, err
	}
	g, err := kernel.NewChildGrant(ceiling, terms, now)
	if err != nil {
		return nil, err
	}

	// Reject unknown actions here. For a misspelled action in a root grant, the kernel would
	// suggest any action of the release, and so reveal those above the ceiling.
	offered := kernel.Catalogue(r, ceiling)
	patterns := terms.Actions
	for _, c := range terms.Constraints {
		patterns = slices.Concat(patterns, c.Actions)
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(offered, func(name string) bool { return glob.Match(pattern, name) }) {
			return nil, kernel.Invalidf("there is no action %.100q", pattern)
		}
	}
	g.Ancestors = nil
	if g.ExpiresAt.After(token.Expiry) {
		g.ExpiresAt = token.Expiry.UTC()
	}
	return g, nil
}
