package review

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// GrantNode is a grant with its children.
type GrantNode struct {
	api.Grant
	Children []*GrantNode
	// Live is true if the grant is neither revoked nor expired. Revocable is true if this person may revoke it.
	Live, Revocable bool
}

// Grants returns one page of the grants that a person may read, as trees, and the cursor of the next page. Each
// grant's ancestors are included. The newest trees come first.
func (s *Service) Grants(ctx context.Context, p api.Person, liveOnly bool, cursor int64) (roots []*GrantNode, next int64, err error) {
	err = s.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		var grants []*kernel.Grant
		grants, next, err = tx.Grants(liveOnly, cursor, 4*PageSize)
		if err != nil {
			return err
		}
		nodes := map[string]*GrantNode{}
		var add func(*kernel.Grant) error
		add = func(g *kernel.Grant) error {
			if nodes[g.ID] != nil {
				return nil
			}
			node := &GrantNode{Grant: g.Grant, Live: g.CheckActive(tx.Now()) == nil}
			nodes[g.ID] = node
			node.Revocable = node.Live && kernel.Can(p, kernel.PermRevokeGrant, kernel.OwnedBy(g.Requestor))
			siblings := &roots
			if len(g.Ancestors) > 0 {
				parent, err := tx.Grant(g.Ancestors[0].Grant)
				if err != nil {
					return err
				}
				if err := add(parent); err != nil {
					return err
				}
				siblings = &nodes[parent.ID].Children
			}
			*siblings = append(*siblings, node)
			return nil
		}
		for _, g := range grants {
			if kernel.Can(p, kernel.PermReadGrant, kernel.OwnedBy(g.Requestor)) {
				if err := add(g); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return roots, next, err
}
