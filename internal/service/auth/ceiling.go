package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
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

// ExchangeRateLimit is how many grants a second one requestor may get for a provider's tokens, in bursts of twice that.
const ExchangeRateLimit = 50

var errGrantExists = errors.New("the token has its grant already")

// grantForProviderToken finds the one grant that a provider's token stands for, and makes it on first sight.
func (s *Authenticator) grantForProviderToken(ctx context.Context, shown verify.Credentials) (grant *kernel.Grant, lapsed []api.Reason, err error) {
	token, err := s.verifyToken(ctx, identity.Requestors, shown.Token)
	if err != nil {
		return nil, nil, err
	}
	client, err := token.Client()
	err = rejectCredential(cmp.Or(err, token.CheckMayAct(client)))
	if err == nil {
		err = s.checkProofOfPossession(ctx, identity.AgentDoor, shown, token.Key)
	}
	if err == nil {
		_, err = s.syncRoles(ctx, token)
	}
	if err != nil {
		return nil, nil, err
	}
	digest := token.Digest()
	look := func(tx *store.Tx) error {
		grant = tx.GrantByToken(digest)
		if grant != nil {
			lapsed = grant.CheckActive(tx.Now())
		}
		if lapsed != nil && grant.RevokedAt.IsZero() { // only a 401 sends an MCP client for a new token
			return rejectCredential(errors.New(lapsed[0].Message))
		}
		return nil
	}
	if err := s.slots.WithDBSlot(ctx, func() error { return s.store.Read(ctx, look) }); err != nil || grant != nil {
		return grant, lapsed, err
	}
	asked := api.NewGrant{Terms: api.Terms{Agent: client.Agent}, Key: token.Key}
	err = s.createProviderGrant(ctx, token, digest, asked)
	if err == nil || errors.Is(err, errGrantExists) {
		err = s.store.Read(ctx, look)
	}
	return grant, lapsed, err
}

// createProviderGrant makes a grant for a provider's token, to be found by a hash.
func (s *Authenticator) createProviderGrant(ctx context.Context, token *verify.Token, hash string, asked api.NewGrant) error {
	if !s.exchangeLimiter.Allow(token.Principal, ExchangeRateLimit) {
		return kernel.TooManyRequestsf("one requestor may get %d grants a second", ExchangeRateLimit)
	}
	_, err := s.service.createGrantWithHash(ctx, hash, policy.Exchanged, token.Principal, asked, func(tx *store.Tx, asked api.NewGrant) (*kernel.Grant, error) {
		switch own := tx.LockGrantByToken(token.Digest()); {
		case own != nil && hash == token.Digest():
			return nil, errGrantExists
		case own != nil && !own.RevokedAt.IsZero():
			return nil, rejectCredential(fmt.Errorf("%s, which the token stands for, has been revoked", own.ID))
		}
		if err := s.checkNotRemoved(tx, token); err != nil {
			return nil, err
		}
		return narrowCeiling(s.releases.Active(), token, asked, tx.Now())
	})
	return err
}

// narrowCeiling narrows the ceiling as if it were a grant, and makes a root of what comes out.
func narrowCeiling(r *release.Release, token *verify.Token, asked api.NewGrant, now time.Time) (*kernel.Grant, error) {
	if r.Identity.Ceiling == nil || !now.Before(token.Expiry) {
		return nil, rejectCredential(errors.New("the token expired, or exchange was turned off, while it was looked at"))
	}
	terms := *r.Identity.Ceiling
	terms.Requestor, terms.Depth = token.Principal, new(*terms.Depth+1) // this step is not a delegation
	ceiling, err := kernel.NewRootGrant(terms, now)
	if err != nil {
		return nil, err
	}
	g, err := kernel.NewChildGrant(ceiling, asked, now)
	if err != nil {
		return nil, err
	}
	// For a misspelling in a root grant the kernel would suggest any action, even one above the ceiling.
	offers, patterns := kernel.Catalogue(r, ceiling), asked.Actions
	for _, c := range asked.Constraints {
		patterns = slices.Concat(patterns, c.Actions)
	}
	for _, pattern := range patterns {
		if !slices.ContainsFunc(offers, func(name string) bool { return glob.Match(pattern, name) }) {
			return nil, kernel.Invalidf("there is no action %.100q", pattern)
		}
	}
	g.Ancestors = nil
	if g.ExpiresAt.After(token.Expiry) {
		g.ExpiresAt = token.Expiry.UTC()
	}
	return g, nil
}
