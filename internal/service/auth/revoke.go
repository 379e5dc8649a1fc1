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

// RevokeGrant revokes a grant and its descendants, and stops the intents that still wait under
// them. Revoking a grant again changes nothing.
func (s *Service) RevokeGrant(ctx context.Context, by api.Person, id string) (api.Grant, error) {
	// A grant's requestor never changes, so the permission can be checked outside the write.
	grant, err := s.loadGrant(ctx, id)
	if err != nil {
		return api.Grant{}, err
	}
	if err := kernel.Authorize(by, kernel.PermRevokeGrant, kernel.OwnedBy(grant.Requestor)); err != nil {
		return api.Grant{}, s.store.RecordRefusal(ctx, id, by.ID, string(kernel.PermRevokeGrant), err)
	}
	if !grant.RevokedAt.IsZero() {
		return grant.Grant, nil
	}
	err = s.store.WriteExclusive(ctx, func(tx *store.WriteTx) (err error) {
		grant, err = requireGrant(tx.ReadTx, id)
		if err == nil && grant.RevokedAt.IsZero() {
			_, err = revokeAndStopIntents(tx, by.ID, grant)
		}
		return err
	})
	if err != nil {
		return api.Grant{}, err
	}
	return grant.Grant, nil
}

// RevokeOwnGrant is [Service.RevokeGrant] for an agent's own grant or one of its descendants.
// Agents can call it as often as they like, so it locks only that grant tree and not the store.
func (s *Service) RevokeOwnGrant(ctx context.Context, by *kernel.Grant, id string) (api.Grant, error) {
	grant, err := s.loadGrant(ctx, id)
	if err != nil {
		return api.Grant{}, err
	}
	if !grant.DescendsFrom(by.ID) {
		return api.Grant{}, errGrantNotFound(id)
	}
	if !grant.RevokedAt.IsZero() {
		return grant.Grant, nil
	}
	err = s.commitRevocation(ctx, func(tx *store.WriteTx) ([]*kernel.Grant, error) {
		tx.ShareAuthority(by.Requestor) // removing the requestor revokes these grants too
		tx.LockGrantTree(by.RootID())
		tx.LockAuthority(id)
		var err error
		grant, err = requireGrant(tx.ReadTx, id)
		if err != nil || !grant.RevokedAt.IsZero() {
			return nil, err
		}
		return revokeWithDescendants(tx, by.Agent, []*kernel.Grant{grant})
	})
	if err != nil {
		return api.Grant{}, err
	}
	return grant.Grant, nil
}

// ReapplyRevocation repeats a revocation or removal that the database has lost. The transaction
// must be exclusive.
func (s *Service) ReapplyRevocation(tx *store.WriteTx, r store.Revocation) error {
	switch r.Type {
	case evidence.GrantRevoked:
		g, err := tx.Grant(r.Subject)
		if err == nil && g != nil && g.RevokedAt.IsZero() {
			_, err = revokeAndStopIntents(tx, kernel.InProcess, g)
		}
		return err
	case evidence.PersonRemoved:
		if _, err := invalidateProviderTokens(tx, r.Subject); err != nil {
			return err
		}
		revoked, err := s.deletePerson(tx, kernel.InProcess, r.Subject)
		if err != nil {
			return err
		}
		return stopWaitingIntents(tx, revoked)
	case evidence.WorkerRemoved:
		deleteWorker(tx, kernel.InProcess, r.Subject)
	}
	return nil
}

// revokeAndStopIntents revokes grants and their descendants, stops their waiting intents, and
// returns the number of grants revoked. The transaction must be exclusive.
func revokeAndStopIntents(tx *store.WriteTx, by string, grants ...*kernel.Grant) (int, error) {
	revoked, err := revokeWithDescendants(tx, by, grants)
	if err != nil {
		return 0, err
	}
	return len(revoked), stopWaitingIntents(tx, revoked)
}

// revokeWithDescendants revokes grants and their descendants, and returns all of them. The caller
// must hold locks that exclude writes which use those grants or delegate from them.
func revokeWithDescendants(tx *store.WriteTx, by string, grants []*kernel.Grant) ([]*kernel.Grant, error) {
	named := map[string]bool{}
	for _, g := range grants {
		named[g.ID] = true
	}
	isNamed := func(ancestor api.Holder) bool { return named[ancestor.Grant] }

	revoked := slices.Clone(grants)
	searchedRoots := map[string]bool{}
	for _, g := range grants {
		if searchedRoots[g.RootID()] {
			continue
		}
		searchedRoots[g.RootID()] = true
		tree, err := tx.GrantTree(g.RootID())
		if err != nil {
			return nil, err
		}
		for _, relative := range tree {
			if !named[relative.ID] && slices.ContainsFunc(relative.Ancestors, isNamed) {
				revoked = append(revoked, relative)
			}
		}
	}
	for _, g := range revoked {
		g.RevokedAt = tx.Now()
		tx.UpdateGrant(g)
		tx.Record(kernel.Event{Type: evidence.GrantRevoked, Subject: g.ID, Data: canon.Object{"by": by}})
	}
	return revoked, nil
}

// stopWaitingIntents stops the intents that wait under revoked grants. The transaction must be
// exclusive; otherwise use [Service.commitRevocation].
func stopWaitingIntents(tx *store.WriteTx, revoked []*kernel.Grant) error {
	for _, g := range revoked {
		waiting, err := tx.WaitingIntents(g.ID)
		if err != nil {
			return err
		}
		for _, i := range waiting {
			tx.Apply(kernel.StopIfRevoked(i, g, tx.Now()))
		}
	}
	return nil
}

// commitRevocation runs revoke in an ordinary write transaction, and then stops each intent that
// waits under the grants it returns, in a transaction of its own. The gate locks an intent before
// its grant, so doing both in one transaction could deadlock. An intent that a crash leaves
// waiting still cannot pass the gate.
func (s *Service) commitRevocation(ctx context.Context, revoke func(*store.WriteTx) ([]*kernel.Grant, error)) error {
	var grantOf map[string]*kernel.Grant // by the id of a waiting intent
	err := s.store.Write(ctx, func(tx *store.WriteTx) error {
		revoked, err := revoke(tx)
		if err != nil {
			return err
		}
		grantOf = map[string]*kernel.Grant{}
		for _, g := range revoked {
			waiting, err := tx.WaitingIntents(g.ID)
			if err != nil {
				return err
			}
			for _, i := range waiting {
				grantOf[i.ID] = g
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range canon.Keys(grantOf) {
		err := s.store.Write(context.WithoutCancel(ctx), func(tx *store.WriteTx) error {
			i, err := tx.Intent(id)
			if err == nil && i != nil { // nil if lost in a failover
				tx.Apply(kernel.StopIfRevoked(i, grantOf[id], tx.Now()))
			}
			return err
		})
		if err != nil {
			s.log.Warn("cannot stop the waiting intents of a revoked grant; the gate will stop them", "grant", grantOf[id].ID, "error", err)
			break
		}
	}
	return nil
}
