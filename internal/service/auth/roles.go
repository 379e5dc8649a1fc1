package auth

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

// signInWithRole signs in the person of a provider's token. An account at the provider is not
// enough: it must map to at least one role.
func (a *Authenticator) signInWithRole(ctx context.Context, t *verify.Token) (*api.Person, error) {
	roles, err := a.syncRoles(ctx, t)
	if err != nil {
		return nil, err
	}
	if len(roles) == 0 {
		return nil, kernel.Forbiddenf("%s has signed in, but has no role here", t.Principal)
	}
	return &api.Person{ID: t.Principal, Roles: roles}, nil
}

// syncRoles updates a person's stored roles from a provider's token, and returns the roles that
// the token is still valid for. A person whose newest token has no roles is removed.
//
// Most calls only read. Agents can cause the write, so it locks that one person and not the store.
func (a *Authenticator) syncRoles(ctx context.Context, t *verify.Token) ([]string, error) {
	if err := a.retireFormerPrincipal(ctx, t); err != nil {
		return nil, err
	}
	if !isPerson(t.Principal) {
		return nil, nil
	}
	var c tokenComparison
	err := a.store.Read(ctx, func(tx *store.Tx) (err error) {
		c, err = compareToken(tx, t)
		return err
	})
	if err != nil || !c.isNewest && !c.changesRoles {
		return c.roles, err
	}
	err = a.service.commitRevocation(ctx, func(tx *store.Tx) (revoked []*kernel.Grant, err error) {
		c, err = compareToken(tx, t)
		switch {
		case err != nil:
			return nil, err
		case c.changesRoles && len(c.roles) == 0:
			revoked = a.service.deletePerson(tx, t.Issuer(), t.Principal)
		case c.changesRoles:
			tx.LockAuthority(t.Principal)
			unusedToken := NewToken(PersonPrefix) // the store needs one, but it is never handed out
			savePerson(tx, t.Issuer(), api.Person{ID: t.Principal, Roles: c.roles}, unusedToken)
		}
		// Save the time even if the roles are the same, or a token issued in between could add some.
		if c.isNewest {
			tx.PutSignIn(t.Principal, store.SignIn{NewestIssuedAt: t.IssuedAt, RejectedUntil: c.rejectedUntil})
		}
		return revoked, nil
	})
	return c.roles, err
}

// tokenComparison says how a provider's token differs from what is stored about its person.
type tokenComparison struct {
	roles         []string
	isNewest      bool
	changesRoles  bool
	rejectedUntil time.Time
}

// compareToken lets the newest token decide a person's roles. Any other token keeps only those of
// its roles that are also stored.
func compareToken(tx *store.Tx, t *verify.Token) (tokenComparison, error) {
	signIn := cmp.Or(tx.SignIn(t.Principal), &store.SignIn{})
	stored := cmp.Or(tx.Person(t.Principal), &api.Person{}).Roles
	if !t.IssuedAt.After(signIn.RejectedUntil) {
		return tokenComparison{}, errRemovedSinceIssue(t)
	}
	c := tokenComparison{
		roles:         slices.Clone(t.Roles),
		isNewest:      t.IssuedAt.After(signIn.NewestIssuedAt),
		rejectedUntil: signIn.RejectedUntil,
	}
	if !c.isNewest {
		c.roles = slices.DeleteFunc(c.roles, func(role string) bool { return !slices.Contains(stored, role) })
	}
	// Two tokens from the same second cannot be ordered, so only the roles in both are kept.
	c.changesRoles = !t.IssuedAt.Before(signIn.NewestIssuedAt) && !slices.Equal(c.roles, stored)
	return c, nil
}

func errRemovedSinceIssue(t *verify.Token) error {
	return rejectf("%s was removed after this token was issued", t.Principal)
}

// personForProviderToken returns the person of a token whose roles have been synced, or nil if
// they have been removed since it was issued.
func personForProviderToken(tx *store.Tx, t *verify.Token) *api.Person {
	if signIn := tx.SignIn(t.Principal); signIn == nil || !t.IssuedAt.After(signIn.RejectedUntil) {
		return nil
	}
	return tx.Person(t.Principal)
}

// retireFormerPrincipal removes the id under which version 0.1.0 stored a token's subject, since
// one human could otherwise act as two people. Tokens that were rejected or outdated under the old
// id are rejected under the new one.
func (a *Authenticator) retireFormerPrincipal(ctx context.Context, t *verify.Token) error {
	if t.FormerPrincipal == "" {
		return nil
	}
	var isStored bool
	err := a.store.Read(ctx, func(tx *store.Tx) error {
		isStored = tx.SignIn(t.FormerPrincipal) != nil
		return nil
	})
	if err != nil || !isStored {
		return err
	}
	a.log.Warn("a person's id has changed; revoking the old id's approvals, sessions and grants", "from", t.FormerPrincipal, "to", t.Principal)
	return a.service.commitRevocation(ctx, func(tx *store.Tx) (revoked []*kernel.Grant, _ error) {
		former := tx.SignIn(t.FormerPrincipal)
		if former == nil { // another request did it first
			return nil, nil
		}
		tx.LockAuthority(t.FormerPrincipal)
		tx.DeleteSignIn(t.FormerPrincipal)
		if tx.Person(t.FormerPrincipal) != nil {
			revoked = a.service.deletePerson(tx, t.Issuer(), t.FormerPrincipal)
		} else { // someone who never had a role must not be recorded as removed
			revoked = revokeWithDescendants(tx, t.Issuer(), rootGrantsFor(tx, t.FormerPrincipal))
		}
		if isPerson(t.Principal) {
			signIn := *cmp.Or(tx.SignIn(t.Principal), &store.SignIn{NewestIssuedAt: time.Unix(0, 0)})
			signIn.RejectedUntil = latest(signIn.RejectedUntil, former.RejectedUntil, former.NewestIssuedAt.Add(-time.Microsecond))
			tx.PutSignIn(t.Principal, signIn)
		}
		return revoked, nil
	})
}
