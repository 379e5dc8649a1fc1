package auth

import (
	"context"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// RateLimitKey returns the key under which a grant's requests are rate limited. An agent cannot
// raise its limit by creating grants: a child shares its root's key, and so do all the roots that
// one agent gets for one requestor by token exchange.
func (a *Authenticator) RateLimitKey(ctx context.Context, grant *kernel.Grant) (string, error) {
	rootID := grant.RootID()
	if a.CachedIdentityConfig().Ceiling == nil { // token exchange is off
		return rootID, nil
	}
	if len(grant.Ancestors) == 0 {
		return rootRateLimitKey(grant), nil
	}
	if key, cached := a.rateLimitKeys.Find(rootID); cached {
		return key, nil
	}
	key := rootID
	err := a.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) error {
		root, err := tx.Grant(rootID)
		if root != nil {
			key = rootRateLimitKey(root)
		}
		return err
	})
	if err != nil {
		return "", err
	}
	return a.rateLimitKeys.Get(rootID, func() string { return key }), nil
}

func rootRateLimitKey(root *kernel.Grant) string {
	if root.Issuer != root.Requestor { // not from a token exchange
		return root.ID
	}
	return root.Agent + " for " + root.Requestor
}
