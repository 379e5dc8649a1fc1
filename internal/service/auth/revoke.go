package auth

import (
	"context"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// RevokeGrant ends a grant for an admin or its requestor, with its descendants and every intent that still waits under them.
func (a *Service) RevokeGrant(ctx context.Context, by api.Person, id string) (api.Grant, error) {
	grant, err := a.loadGrantToRevoke(ctx, id, func(g *kernel.Grant) error {
		return kernel.Authorize(by, kernel.PermRevokeGrant, kernel.OwnedBy(g.Requestor))
	})
	if err == nil && grant.RevokedAt.IsZero() {
		err = a.store.WriteExclusive(ctx, func(tx *store.Tx) error {
			grant = tx.Grant(id)
			if grant != nil && grant.RevokedAt.IsZero() {
				revokeAndStopIntents(tx, by.ID, grant)
			}
			return nil
		})
	}
	if err != nil {
		return api.Grant{}, a.store.RecordRefusal(ctx, id, by.ID, "revoke-grant", err)
	}
	return grant.Grant, nil
}

// RevokeOwnGrant is [Service.RevokeGrant] for an agent's own grant, or one that descends from it.
// An agent can do this as often as it likes, so it blocks only the writes under that grant.
func (a *Service) RevokeOwnGrant(ctx context.Context, by *kernel.Grant, id string) (api.Grant, error) {
	grant, err := a.loadGrantToRevoke(ctx, id, func(g *kernel.Grant) error {
		if !g.DescendsFrom(by.ID) {
			return errGrantNotFound(id)
		}
		return nil
	})
	if err == nil && grant.RevokedAt.IsZero() {
		err = a.commitRevocation(ctx, func(tx *store.Tx) ([]*kernel.Grant, error) {
			tx.ShareAuthority(by.Requestor) // whose removal revokes these grants too
			tx.LockGrantTree(by.RootID())
			tx.LockAuthority(id)
			grant = tx.Grant(id)
			if grant == nil || !grant.RevokedAt.IsZero() {
				return nil, nil
			}
			return revokeWithDescendants(tx, by.Agent, []*kernel.Grant{grant}), nil
		})
	}
	if err != nil {
		return api.Grant{}, err
	}
	return grant.Grant, nil
}

// loadGrantToRevoke finds a grant, if the caller may revoke it. Who may never changes.
func (a *Service) loadGrantToRevoke(ctx context.Context, id string, may func(*kernel.Grant) error) (grant *kernel.Grant, err error) {
	err = a.store.Read(ctx, func(tx *store.Tx) error {
		grant = tx.Grant(id)
		if grant == nil {
			return errGrantNotFound(id)
		}
		return may(grant)
	})
	return grant, err
}

func errGrantNotFound(id string) error {
	return kernel.NotFoundf("there is no grant %.60q", id)
}

// revokeAndStopIntents revokes some grants and their descendants, stops their waiting intents, and counts the grants. The transaction must be exclusive.
func revokeAndStopIntents(tx *store.Tx, by string, grants ...*kernel.Grant) int {
	revoked := revokeWithDescendants(tx, by, grants)
	stopWaitingIntents(tx, revoked)
	return len(revoked)
}

// revokeWithDescendants revokes some grants and their descendants, and gives them all.
// The caller must have locked out the writes that use them or delegate from them.
func revokeWithDescendants(tx *store.Tx, by string, grants []*kernel.Grant) []*kernel.Grant {
	named, searched := map[string]bool{}, map[string]bool{}
	for _, g := range grants {
		named[g.ID] = true
	}
	skipped := func(g *kernel.Grant) bool {
		return named[g.ID] || !slices.ContainsFunc(g.Ancestors, func(h api.Holder) bool { return named[h.Grant] })
	}
	all := slices.Clone(grants)
	for _, g := range grants {
		if root := g.RootID(); !searched[root] {
			searched[root] = true
			all = append(all, slices.DeleteFunc(tx.GrantTree(root), skipped)...)
		}
	}
	for _, g := range all {
		g.RevokedAt = tx.Now()
		tx.UpdateGrant(g)
		tx.Record(kernel.Event{Type: evidence.GrantRevoked, Subject: g.ID, Data: canon.Object{"by": by}})
	}
	return all
}

// stopWaitingIntents stops the intents that wait under revoked grants. The transaction must be exclusive.
func stopWaitingIntents(tx *store.Tx, revoked []*kernel.Grant) {
	for _, g := range revoked {
		for _, i := range tx.WaitingIntents(g.ID) {
			tx.Apply(kernel.StopIfRevoked(i, g, tx.Now()))
		}
	}
}

// commitRevocation commits a write that revokes grants, and then stops each of their waiting intents in a write of
// its own: a gate locks its intent before its grant, so one write for both could deadlock. An intent that
// a crash leaves waiting cannot pass the gate.
func (a *Service) commitRevocation(ctx context.Context, op func(*store.Tx) ([]*kernel.Grant, error)) error {
	var waiting map[string]*kernel.Grant // by intent
	err := a.store.Write(ctx, func(tx *store.Tx) error {
		revoked, err := op(tx)
		waiting = map[string]*kernel.Grant{}
		for _, g := range revoked {
			for _, i := range tx.WaitingIntents(g.ID) {
				waiting[i.ID] = g
			}
		}
		return err
	})
	if err != nil {
		return err
	}
	for _, id := range canon.Keys(waiting) {
		err := a.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			if i := tx.Intent(id); i != nil { // or else a failover has lost it
				tx.Apply(kernel.StopIfRevoked(i, waiting[id], tx.Now()))
			}
			return nil
		})
		if err != nil {
			a.log.Warn("a grant is revoked, and its waiting intents are left for the gate to stop", "grant", waiting[id].ID, "error", err)
			break
		}
	}
	return nil
}
