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
	c, err := store.Get(ctx, a.store, func(tx *store.ReadTx) (tokenComparison, error) { return compareToken(tx, t) })
	if err != nil || !c.isNewest && !c.changesRoles {
		return c.roles, err
	}
	err = a.service.commitRevocation(ctx, func(tx *store.WriteTx) (revoked []*kernel.Grant, err error) {
		c, err = compareToken(tx.ReadTx, t)
		switch {
		case err != nil:
			return nil, err
		case c.changesRoles && len(c.roles) == 0:
			revoked, err = a.service.deletePerson(tx, t.Issuer(), t.Principal)
			if err != nil {
				return nil, err
			}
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
func compareToken(tx *store.ReadTx, t *verify.Token) (tokenComparison, error) {
	signIn, err := tx.SignIn(t.Principal)
	if err != nil {
		return tokenComparison{}, err
	}
	signIn = cmp.Or(signIn, &store.SignIn{})
	person, err := tx.Person(t.Principal)
	if err != nil {
		return tokenComparison{}, err
	}
	stored := cmp.Or(person, &api.Person{}).Roles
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
func personForProviderToken(tx *store.ReadTx, t *verify.Token) (*api.Person, error) {
	signIn, err := tx.SignIn(t.Principal)
	if err != nil || signIn == nil || !t.IssuedAt.After(signIn.RejectedUntil) {
		return nil, err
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
	stored, err := store.Get(ctx, a.store, func(tx *store.ReadTx) (*store.SignIn, error) { return tx.SignIn(t.FormerPrincipal) })
	if err != nil || stored == nil {
		return err
	}
	a.log.Warn("a person's id has changed; revoking the old id's approvals, sessions and grants", "from", t.FormerPrincipal, "to", t.Principal)
	return a.service.commitRevocation(ctx, func(tx *store.WriteTx) (revoked []*kernel.Grant, _ error) {
		former, err := tx.SignIn(t.FormerPrincipal)
		if err != nil || former == nil { // nil if another request did it first
			return nil, err
		}
		tx.LockAuthority(t.FormerPrincipal)
		tx.DeleteSignIn(t.FormerPrincipal)
		person, err := tx.Person(t.FormerPrincipal)
		if err != nil {
			return nil, err
		}
		if person != nil {
			revoked, err = a.service.deletePerson(tx, t.Issuer(), t.FormerPrincipal)
			if err != nil {
				return nil, err
			}
		} else { // someone who never had a role must not be recorded as removed
			roots, err := rootGrantsFor(tx.ReadTx, t.FormerPrincipal)
			if err != nil {
				return nil, err
			}
			revoked, err = revokeWithDescendants(tx, t.Issuer(), roots)
			if err != nil {
				return nil, err
			}
		}
		if isPerson(t.Principal) {
			current, err := tx.SignIn(t.Principal)
			if err != nil {
				return nil, err
			}
			signIn := *cmp.Or(current, &store.SignIn{NewestIssuedAt: time.Unix(0, 0)})
			signIn.RejectedUntil = latest(signIn.RejectedUntil, former.RejectedUntil, former.NewestIssuedAt.Add(-time.Microsecond))
			tx.PutSignIn(t.Principal, signIn)
		}
		return revoked, nil
	})
}
