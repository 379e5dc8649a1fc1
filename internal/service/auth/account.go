package auth

import (
	"context"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Account is the name under which a grant's requests are counted. No grant that an agent can mint buys it more:
// a child counts as its root, and the roots that one agent gets for one requestor by token exchange count as one.
func (s *Sentry) Account(ctx context.Context, grant *kernel.Grant) (string, error) {
	if s.Current().Identity.Ceiling == nil {
		return grant.Root(), nil
	}
	if len(grant.Ancestors) == 0 {
		return accountOfRoot(grant), nil
	}
	if name, known := s.accounts.Find(grant.Root()); known {
		return name, nil
	}
	name := grant.Root()
	err := s.Store.Glance(ctx, func(tx *store.Tx) error {
		if root := tx.Grant(grant.Root()); root != nil {
			name = accountOfRoot(root)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	return s.accounts.Get(grant.Root(), func() string { return name }), nil
}

func accountOfRoot(root *kernel.Grant) string {
	if root.Issuer != root.Requestor {
		return root.ID
	}
	return root.Agent + " for " + root.Requestor
}
