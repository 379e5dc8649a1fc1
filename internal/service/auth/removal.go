package auth

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

// RemovePerson ends a person's token, the approvals that they gave, and every grant that acts for them.
func (a *Service) RemovePerson(ctx context.Context, by api.Person, id string) (removed *api.Person, err error) {
	if err := cmp.Or(a.store.RequirePermission(ctx, by, kernel.PermRemovePerson), checkNotBuiltInAdmin(id)); err != nil {
		return nil, err
	}
	err = a.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		enrolled := tx.Person(id)
		signedIn := invalidateProviderTokens(tx, id)
		// A requestor need not be enrolled.
		if enrolled == nil && !signedIn && (!isPerson(id) || len(rootGrantsFor(tx, id)) == 0) {
			return kernel.NotFoundf("there is no person %.60q", id)
		}
		removed = cmp.Or(enrolled, &api.Person{ID: id})
		a.removePersonAndStopIntents(tx, by.ID, id)
		return nil
	})
	return removed, err
}

func isPerson(id string) bool { return strings.HasPrefix(id, "person:") }

// removePersonAndStopIntents needs an exclusive transaction.
func (a *Service) removePersonAndStopIntents(tx *store.Tx, by, id string) {
	stopWaitingIntents(tx, a.deletePerson(tx, by, id))
}

// deletePerson gives the grants that it has revoked, whose waiting intents the caller must stop. The grants must go
// with the person: their agents would otherwise act for a requestor with no roles, whom no rule on a role restricts.
func (a *Service) deletePerson(tx *store.Tx, by, id string) []*kernel.Grant {
	tx.LockAuthority(id)
	tx.DeletePerson(id)
	tx.DeleteSessions(id)
	revoked := revokeWithDescendants(tx, by, rootGrantsFor(tx, id))
	for _, i := range tx.OpenIntents() { // or enrolling them again would bring their approvals back
		if !slices.Contains(i.Approvers(), id) {
			continue
		}
		i = tx.Intent(i.ID)
		change, closed := kernel.RevokeApproval(i, id, by, a.releases.Active(), tx.Facts(kernel.FactQuery{People: i.Approvers()}))
		if closed == nil {
			tx.Apply(change)
		}
	}
	for _, advance := range tx.UsablePreApprovals() {
		if advance.By == id {
			_, _ = tx.WithdrawPreApproval(advance, by) // it is usable
		}
	}
	tx.Record(kernel.Event{Type: evidence.PersonRemoved, Subject: id, Data: canon.Object{"by": by}})
	return revoked
}

func rootGrantsFor(tx *store.Tx, requestor string) []*kernel.Grant {
	return slices.DeleteFunc(tx.LiveRootGrants(), func(g *kernel.Grant) bool { return g.Requestor != requestor })
}

// RevokeOrphanedGrants revokes the grants that outlived their requestor's removal, as they did under 0.1.0.
func (a *Service) RevokeOrphanedGrants(ctx context.Context) error {
	var orphans []*kernel.Grant
	err := a.store.Read(ctx, func(tx *store.Tx) error { orphans = orphanedGrants(tx); return nil })
	if err != nil || len(orphans) == 0 {
		return err
	}
	a.log.Warn("revoking the grants of people who have been removed", "root_grants", len(orphans))
	return a.store.WriteExclusive(ctx, func(tx *store.Tx) error {
		revokeAndStopIntents(tx, kernel.InProcess, orphanedGrants(tx)...)
		return nil
	})
}

// orphanedGrants leaves out those of a person who is enrolled again, and those issued since the removal.
func orphanedGrants(tx *store.Tx) (orphans []*kernel.Grant) {
	removedAt := map[string]time.Time{}
	for _, g := range tx.LiveRootGrants() {
		at, known := removedAt[g.Requestor]
		if !known && isPerson(g.Requestor) && tx.Person(g.Requestor) == nil {
			at = tx.RemovedAt(g.Requestor)
		}
		removedAt[g.Requestor] = at
		if g.CreatedAt.Before(at) {
			orphans = append(orphans, g)
		}
	}
	return orphans
}

// checkNotRemoved runs in the transaction that mints a grant for a provider's token, since a removal may follow the
// sign-in. Where roles decide anything, a removed person needs one to come back: with none, they could be allowed more.
func (s *Authenticator) checkNotRemoved(tx *store.Tx, t *verify.Token) error {
	if seen := tx.SignIn(t.Principal); seen != nil && !t.IssuedAt.After(seen.RejectedUntil) {
		return rejectCredential(fmt.Errorf("%s was removed after this token was issued", t.Principal))
	}
	if !isPerson(t.Principal) || !t.MapsRoles() || !s.releases.Active().UsesRoles() || tx.Person(t.Principal) != nil {
		return nil
	}
	if !tx.RemovedAt(t.Principal).IsZero() || t.FormerPrincipal != "" && !tx.RemovedAt(t.FormerPrincipal).IsZero() {
		return kernel.Forbiddenf("%s has been removed, and gets no grant until the provider gives them a role again", t.Principal)
	}
	return nil
}

// retireFormerPrincipal removes the person that 0.1.0 took a token's holder for, or one human could act as two.
// Tokens that were refused or outdated under that id are refused under the present one.
func (s *Authenticator) retireFormerPrincipal(ctx context.Context, t *verify.Token) error {
	if t.FormerPrincipal == "" {
		return nil
	}
	var former *store.SignIn
	err := s.store.Read(ctx, func(tx *store.Tx) error { former = tx.SignIn(t.FormerPrincipal); return nil })
	if err != nil || former == nil {
		return err
	}
	s.log.Warn("a person's id has changed; the old id's approvals, sessions and grants end", "from", t.FormerPrincipal, "to", t.Principal)
	return s.service.commitRevocation(ctx, func(tx *store.Tx) (revoked []*kernel.Grant, _ error) {
		former := tx.SignIn(t.FormerPrincipal)
		if former == nil { // another request was quicker
			return nil, nil
		}
		tx.LockAuthority(t.FormerPrincipal)
		tx.DeleteSignIn(t.FormerPrincipal)
		if tx.Person(t.FormerPrincipal) != nil {
			revoked = s.service.deletePerson(tx, t.Issuer(), t.FormerPrincipal)
		} else { // one who never had a role must not count as removed
			revoked = revokeWithDescendants(tx, t.Issuer(), rootGrantsFor(tx, t.FormerPrincipal))
		}
		if isPerson(t.Principal) {
			seen := *cmp.Or(tx.SignIn(t.Principal), &store.SignIn{NewestIssuedAt: time.Unix(0, 0)})
			seen.RejectedUntil = slices.MaxFunc([]time.Time{seen.RejectedUntil, former.RejectedUntil, former.NewestIssuedAt.Add(-time.Microsecond)}, time.Time.Compare)
			tx.PutSignIn(t.Principal, seen)
		}
		return revoked, nil
	})
}
