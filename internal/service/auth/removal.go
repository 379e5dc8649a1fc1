package auth

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// RemovePerson revokes a person's token, their sessions, the approvals that they gave, and every
// grant that acts for them.
func (s *Service) RemovePerson(ctx context.Context, by api.Person, id string) (removed *api.Person, err error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermRemovePerson); err != nil {
		return nil, err
	}
	if id == kernel.Admin {
		return nil, errBuiltInAdmin
	}
	err = s.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		enrolled := tx.Person(id)
		hasSignedIn := invalidateProviderTokens(tx, id)
		// A requestor can have grants without being enrolled.
		if enrolled == nil && !hasSignedIn && (!isPerson(id) || len(rootGrantsFor(tx, id)) == 0) {
			return kernel.NotFoundf("there is no person %.60q", id)
		}
		removed = cmp.Or(enrolled, &api.Person{ID: id})
		revoked := s.deletePerson(tx, by.ID, id)
		stopWaitingIntents(tx, revoked)
		return nil
	})
	return removed, err
}

// deletePerson deletes a person, and returns the grants that it revoked. The caller must stop
// their waiting intents. The grants cannot stay: their agents would then act for a requestor with
// no roles, whom no rule about a role restricts.
func (s *Service) deletePerson(tx *store.Tx, by, id string) []*kernel.Grant {
	tx.LockAuthority(id)
	tx.DeletePerson(id)
	tx.DeleteSessions(id)
	revoked := revokeWithDescendants(tx, by, rootGrantsFor(tx, id))

	// Revoke their approvals, or enrolling them again would make those count again.
	for _, i := range tx.OpenIntents() {
		if !slices.Contains(i.Approvers(), id) {
			continue
		}
		i = tx.Intent(i.ID)
		facts := tx.Facts(kernel.FactQuery{People: i.Approvers()})
		change, err := kernel.RevokeApproval(i, id, by, s.releases.Active(), facts)
		if err == nil { // otherwise it is too late to revoke
			tx.Apply(change)
		}
	}
	for _, preApproval := range tx.UsablePreApprovals() {
		if preApproval.By == id {
			_, _ = tx.WithdrawPreApproval(preApproval, by) // cannot be refused while it is usable
		}
	}
	tx.Record(kernel.Event{Type: evidence.PersonRemoved, Subject: id, Data: canon.Object{"by": by}})
	return revoked
}

func rootGrantsFor(tx *store.Tx, requestor string) []*kernel.Grant {
	return slices.DeleteFunc(tx.LiveRootGrants(), func(g *kernel.Grant) bool { return g.Requestor != requestor })
}

// invalidateProviderTokens rejects from now on every token that an identity provider has issued to
// a person so far. It reports whether the person has ever signed in with one.
func invalidateProviderTokens(tx *store.Tx, id string) bool {
	signIn := tx.SignIn(id)
	if signIn == nil {
		return false
	}
	signIn.RejectedUntil = latest(tx.Now(), signIn.NewestIssuedAt)
	tx.PutSignIn(id, *signIn)
	return true
}

// RevokeOrphanedGrants revokes the grants of people who have been removed. Version 0.1.0 left
// those grants in force.
func (s *Service) RevokeOrphanedGrants(ctx context.Context) error {
	var orphans []*kernel.Grant
	err := s.store.Read(ctx, func(tx *store.Tx) error {
		orphans = orphanedGrants(tx)
		return nil
	})
	if err != nil || len(orphans) == 0 {
		return err
	}
	s.log.Warn("revoking the grants of people who have been removed", "root_grants", len(orphans))
	return s.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		revokeAndStopIntents(tx, kernel.InProcess, orphanedGrants(tx)...)
		return nil
	})
}

// orphanedGrants returns the root grants that were issued before their requestor's removal, unless
// that person has been enrolled again.
func orphanedGrants(tx *store.Tx) (orphans []*kernel.Grant) {
	removedAt := map[string]time.Time{}
	for _, g := range tx.LiveRootGrants() {
		at, cached := removedAt[g.Requestor]
		if !cached && isPerson(g.Requestor) && tx.Person(g.Requestor) == nil {
			at = tx.RemovedAt(g.Requestor)
		}
		removedAt[g.Requestor] = at
		if g.CreatedAt.Before(at) {
			orphans = append(orphans, g)
		}
	}
	return orphans
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
