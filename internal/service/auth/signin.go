package auth

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/identity"
	"github.com/doorsill/doorsill/internal/store"
)

// operator takes a provider's token at the operator door.
func (s *Sentry) operator(ctx context.Context, shown identity.Shown) (*api.Person, error) {
	token, err := s.verify(ctx, identity.Operators, shown.Token)
	if err == nil {
		err = s.possesses(ctx, identity.OperatorDoor, shown, token.Key)
	}
	if err != nil {
		return nil, err
	}
	return s.withRole(ctx, token)
}

// withRole signs a person in. An account at the provider is not enough: they must have a role here.
func (s *Sentry) withRole(ctx context.Context, token *identity.Token) (*api.Person, error) {
	roles, err := s.signIn(ctx, token)
	if err == nil && len(roles) == 0 {
		err = kernel.Deny(kernel.Forbidden, "%s has signed in, but has no role here", token.Principal)
	}
	return &api.Person{ID: token.Principal, Roles: roles}, err
}

// signIn brings the people table up to a token, and gives the roles that the token still holds. Most requests
// only read. An agent may bring the token, so even a change of roles blocks only the writes that rely on that person.
func (s *Sentry) signIn(ctx context.Context, t *identity.Token) ([]string, error) {
	err := s.retireFormerID(ctx, t)
	if err != nil || !isPerson(t.Principal) {
		return nil, err
	}
	var c tokenComparison
	err = s.Store.View(ctx, func(tx *store.Tx) (err error) { c, err = compareToken(tx, t); return err })
	if err != nil || !c.newer && !c.changesRoles {
		return c.roles, err
	}
	err = s.writeRevoking(ctx, func(tx *store.Tx) (revoked []*kernel.Grant, err error) {
		c, err = compareToken(tx, t)
		switch {
		case err != nil:
			return nil, err
		case c.changesRoles && len(c.roles) == 0:
			revoked = s.removePerson(tx, t.Issuer(), t.Principal)
		case c.changesRoles:
			tx.LockAuthority(t.Principal)
			keep(tx, t.Issuer(), api.Person{ID: t.Principal, Roles: c.roles}, NewToken(PersonPrefix)) // a token that nobody is told
		}
		if c.newer { // even with the same roles, or a token from in between could add some
			tx.PutSignIn(t.Principal, store.SignIn{Newest: t.IssuedAt, Barred: c.barred})
		}
		return revoked, nil
	})
	return c.roles, err
}

// tokenComparison is how a provider's token differs from what is stored of its person.
type tokenComparison struct {
	roles               []string
	newer, changesRoles bool
	barred              time.Time
}

// compareToken lets the newest token decide the roles. Any other has only those that the table has too.
func compareToken(tx *store.Tx, t *identity.Token) (tokenComparison, error) {
	seen := *cmp.Or(tx.SignIn(t.Principal), &store.SignIn{})
	held := cmp.Or(tx.Person(t.Principal), &api.Person{}).Roles
	if !t.IssuedAt.After(seen.Barred) {
		return tokenComparison{}, refuse(fmt.Errorf("%s was removed after this token was issued", t.Principal))
	}
	c := tokenComparison{newer: t.IssuedAt.After(seen.Newest), barred: seen.Barred}
	c.roles = slices.DeleteFunc(slices.Clone(t.Roles), func(role string) bool { return !c.newer && !slices.Contains(held, role) })
	// Of two tokens from one second neither is known to be the newer, so a role must be in both.
	c.changesRoles = !t.IssuedAt.Before(seen.Newest) && !slices.Equal(c.roles, held)
	return c, nil
}

// bar refuses every token that a provider has issued to a person so far, and reports whether they ever signed in.
func bar(tx *store.Tx, id string) bool {
	seen := tx.SignIn(id)
	if seen != nil {
		seen.Barred = slices.MaxFunc([]time.Time{tx.Now(), seen.Newest}, time.Time.Compare)
		tx.PutSignIn(id, *seen)
	}
	return seen != nil
}
