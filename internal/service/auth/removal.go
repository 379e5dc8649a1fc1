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
	err = s.store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		enrolled, err := tx.Person(id)
		if err != nil {
			return err
		}
		hasSignedIn, err := invalidateProviderTokens(tx, id)
		if err != nil {
			return err
		}
		if enrolled == nil && !hasSignedIn {
			// A requestor can have grants without being enrolled.
			roots, err := rootGrantsFor(tx.ReadTx, id)
			if err != nil {
				return err
			}
			if !isPerson(id) || len(roots) == 0 {
				return kernel.NotFoundf("there is no person %.60q", id)
			}
		}
		removed = cmp.Or(enrolled, &api.Person{ID: id})
		revoked, err := s.deletePerson(tx, by.ID, id)
		if err != nil {
			return err
		}
		return stopWaitingIntents(tx, revoked)
	})
	return removed, err
}

// deletePerson deletes a person, and returns the grants that it revoked. The caller must stop
// their waiting intents. The grants cannot stay: their agents would then act for a requestor with
// no roles, whom no rule about a role restricts.
func (s *Service) deletePerson(tx *store.WriteTx, by, id string) ([]*kernel.Grant, error) {
	tx.LockAuthority(id)
	tx.DeletePerson(id)
	tx.DeleteSessions(id)
	roots, err := rootGrantsFor(tx.ReadTx, id)
	if err != nil {
		return nil, err
	}
	revoked, err := revokeWithDescendants(tx, by, roots)
	if err != nil {
		return nil, err
	}

	// Revoke their approvals, or enrolling them again would make those count again.
	open, err := tx.OpenIntents()
	if err != nil {
		return nil, err
	}
	for _, i := range open {
		if !slices.Contains(i.Approvers(), id) {
			continue
		}
		i, err = tx.Intent(i.ID)
		if err != nil {
			return nil, err
		}
		facts, err := tx.Facts(kernel.FactQuery{People: i.Approvers()})
		if err != nil {
			return nil, err
		}
		change, err := kernel.RevokeApproval(i, id, by, s.releases.Active(), facts)
		if err == nil { // otherwise it is too late to revoke
			tx.Apply(change)
		}
	}
	usable, err := tx.UsablePreApprovals()
	if err != nil {
		return nil, err
	}
	for _, preApproval := range usable {
		if preApproval.By == id {
			_, _ = tx.WithdrawPreApproval(preApproval, by) // cannot be refused while it is usable
		}
	}
	tx.Record(kernel.Event{Type: evidence.PersonRemoved, Subject: id, Data: canon.Object{"by": by}})
	return revoked, nil
}

func rootGrantsFor(tx *store.ReadTx, requestor string) ([]*kernel.Grant, error) {
	roots, err := tx.LiveRootGrants()
	return slices.DeleteFunc(roots, func(g *kernel.Grant) bool { return g.Requestor != requestor }), err
}

// invalidateProviderTokens rejects from now on every token that an identity provider has issued to
// a person so far. It reports whether the person has ever signed in with one.
func invalidateProviderTokens(tx *store.WriteTx, id string) (bool, error) {
	signIn, err := tx.SignIn(id)
	if err != nil || signIn == nil {
		return false, err
	}
	signIn.RejectedUntil = latest(tx.Now(), signIn.NewestIssuedAt)
	tx.PutSignIn(id, *signIn)
	return true, nil
}

// RevokeOrphanedGrants revokes the grants of people who have been removed. Version 0.1.0 left
// those grants in force.
func (s *Service) RevokeOrphanedGrants(ctx context.Context) error {
	orphans, err := store.Get(ctx, s.store, orphanedGrants)
	if err != nil || len(orphans) == 0 {
		return err
	}
	s.log.Warn("revoking the grants of people who have been removed", "root_grants", len(orphans))
	return s.store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		orphans, err := orphanedGrants(tx.ReadTx)
		if err != nil {
			return err
		}
		_, err = revokeAndStopIntents(tx, kernel.InProcess, orphans...)
		return err
	})
}

// orphanedGrants returns the root grants that were issued before their requestor's removal, unless
// that person has been enrolled again.
func orphanedGrants(tx *store.ReadTx) (orphans []*kernel.Grant, err error) {
	roots, err := tx.LiveRootGrants()
	if err != nil {
		return nil, err
	}
	removedAt := map[string]time.Time{}
	for _, g := range roots {
		at, cached := removedAt[g.Requestor]
		if !cached && isPerson(g.Requestor) {
			person, err := tx.Person(g.Requestor)
			if err == nil && person == nil {
				at, err = tx.RemovedAt(g.Requestor)
			}
			if err != nil {
				return nil, err
			}
		}
		removedAt[g.Requestor] = at
		if g.CreatedAt.Before(at) {
			orphans = append(orphans, g)
		}
	}
	return orphans, nil
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }
