package auth

import (
	"context"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// RateLimitKey is the name under which a grant's requests are counted. No grant that an agent can mint buys it more:
// a child counts as its root, and the roots that one agent gets for one requestor by token exchange count as one.
func (s *Authenticator) RateLimitKey(ctx context.Context, grant *kernel.Grant) (string, error) {
	if s.releases.Active().Identity.Ceiling == nil {
		return grant.RootID(), nil
	}
	if len(grant.Ancestors) == 0 {
		return rootRateLimitKey(grant), nil
	}
	if name, known := s.rateLimitKeys.Find(grant.RootID()); known {
		return name, nil
	}
	name := grant.RootID()
	err := s.store.ReadNoSnapshot(ctx, func(tx *store.Tx) error {
		if root := tx.Grant(grant.RootID()); root != nil {
			name = rootRateLimitKey(root)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return s.rateLimitKeys.Get(grant.RootID(), func() string { return name }), nil
}

func rootRateLimitKey(root *kernel.Grant) string {
	if root.Issuer != root.Requestor {
		return root.ID
	}
	return root.Agent + " for " + root.Requestor
}
