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
	err = s.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		grant = tx.Grant(id)
		if grant == nil { // lost in a failover
			return errGrantNotFound(id)
		}
		if grant.RevokedAt.IsZero() {
			revokeAndStopIntents(tx, by.ID, grant)
		}
		return nil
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
	err = s.commitRevocation(ctx, func(tx *store.Tx) ([]*kernel.Grant, error) {
		tx.ShareAuthority(by.Requestor) // removing the requestor revokes these grants too
		tx.LockGrantTree(by.RootID())
		tx.LockAuthority(id)
		grant = tx.Grant(id)
		if grant == nil { // lost in a failover
			return nil, errGrantNotFound(id)
		}
		if !grant.RevokedAt.IsZero() {
			return nil, nil
		}
		return revokeWithDescendants(tx, by.Agent, []*kernel.Grant{grant}), nil
	})
	if err != nil {
		return api.Grant{}, err
	}
	return grant.Grant, nil
}

// ReapplyRevocation repeats a revocation or removal that the database has lost. The transaction
// must be exclusive.
func (s *Service) ReapplyRevocation(tx *store.Tx, r store.Revocation) {
	switch r.Type {
	case evidence.GrantRevoked:
		if g := tx.Grant(r.Subject); g != nil && g.RevokedAt.IsZero() {
			revokeAndStopIntents(tx, kernel.InProcess, g)
		}
	case evidence.PersonRemoved:
		invalidateProviderTokens(tx, r.Subject)
		revoked := s.deletePerson(tx, kernel.InProcess, r.Subject)
		stopWaitingIntents(tx, revoked)
	case evidence.WorkerRemoved:
		deleteWorker(tx, kernel.InProcess, r.Subject)
	}
}

// revokeAndStopIntents revokes grants and their descendants, stops their waiting intents, and
// returns the number of grants revoked. The transaction must be exclusive.
func revokeAndStopIntents(tx *store.Tx, by string, grants ...*kernel.Grant) int {
	revoked := revokeWithDescendants(tx, by, grants)
	stopWaitingIntents(tx, revoked)
	return len(revoked)
}

// revokeWithDescendants revokes grants and their descendants, and returns all of them. The caller
// must hold locks that exclude writes which use those grants or delegate from them.
func revokeWithDescendants(tx *store.Tx, by string, grants []*kernel.Grant) []*kernel.Grant {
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
		for _, relative := range tx.GrantTree(g.RootID()) {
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
	return revoked
}

// stopWaitingIntents stops the intents that wait under revoked grants. The transaction must be
// exclusive; otherwise use [Service.commitRevocation].
func stopWaitingIntents(tx *store.Tx, revoked []*kernel.Grant) {
	for _, g := range revoked {
		for _, i := range tx.WaitingIntents(g.ID) {
			tx.Apply(kernel.StopIfRevoked(i, g, tx.Now()))
		}
	}
}

// commitRevocation runs revoke in an ordinary write transaction, and then stops each intent that
// waits under the grants it returns, in a transaction of its own. The gate locks an intent before
// its grant, so doing both in one transaction could deadlock. An intent that a crash leaves
// waiting still cannot pass the gate.
func (s *Service) commitRevocation(ctx context.Context, revoke func(*store.Tx) ([]*kernel.Grant, error)) error {
	var grantOf map[string]*kernel.Grant // by the id of a waiting intent
	err := s.store.Write(ctx, func(tx *store.Tx) error {
		revoked, err := revoke(tx)
		if err != nil {
			return err
		}
		grantOf = map[string]*kernel.Grant{}
		for _, g := range revoked {
			for _, i := range tx.WaitingIntents(g.ID) {
				grantOf[i.ID] = g
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	for _, id := range canon.Keys(grantOf) {
		err := s.store.Write(context.WithoutCancel(ctx), func(tx *store.Tx) error {
			if i := tx.Intent(id); i != nil { // nil if lost in a failover
				tx.Apply(kernel.StopIfRevoked(i, grantOf[id], tx.Now()))
			}
			return nil
		})
		if err != nil {
			s.log.Warn("cannot stop the waiting intents of a revoked grant; the gate will stop them", "grant", grantOf[id].ID, "error", err)
			break
		}
	}
	return nil
}
