package auth

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/store"
)

// authenticateProviderOperator takes a provider's token at the operator door.
func (s *Authenticator) authenticateProviderOperator(ctx context.Context, shown verify.Credentials) (*api.Person, error) {
	token, err := s.verifyToken(ctx, identity.Operators, shown.Token)
	if err == nil {
		err = s.checkProofOfPossession(ctx, identity.OperatorDoor, shown, token.Key)
	}
	if err != nil {
		return nil, err
	}
	return s.signInWithRole(ctx, token)
}

// signInWithRole signs a person in. An account at the provider is not enough: they must have a role here.
func (s *Authenticator) signInWithRole(ctx context.Context, token *verify.Token) (*api.Person, error) {
	roles, err := s.syncRoles(ctx, token)
	if err == nil && len(roles) == 0 {
		err = kernel.Forbiddenf("%s has signed in, but has no role here", token.Principal)
	}
	return &api.Person{ID: token.Principal, Roles: roles}, err
}

// syncRoles brings the people table up to a token, and gives the roles that the token still holds. Most requests
// only read. An agent may bring the token, so even a change of roles blocks only the writes that rely on that person.
func (s *Authenticator) syncRoles(ctx context.Context, t *verify.Token) ([]string, error) {
	err := s.retireFormerPrincipal(ctx, t)
	if err != nil || !isPerson(t.Principal) {
		return nil, err
	}
	var c tokenComparison
	err = s.store.Read(ctx, func(tx *store.Tx) (err error) { c, err = compareToken(tx, t); return err })
	if err != nil || !c.newer && !c.changesRoles {
		return c.roles, err
	}
	err = s.service.commitRevocation(ctx, func(tx *store.Tx) (revoked []*kernel.Grant, err error) {
		c, err = compareToken(tx, t)
		switch {
		case err != nil:
			return nil, err
		case c.changesRoles && len(c.roles) == 0:
			revoked = s.service.deletePerson(tx, t.Issuer(), t.Principal)
		case c.changesRoles:
			tx.LockAuthority(t.Principal)
			savePerson(tx, t.Issuer(), api.Person{ID: t.Principal, Roles: c.roles}, NewToken(PersonPrefix)) // a token that nobody is told
		}
		if c.newer { // even with the same roles, or a token from in between could add some
			tx.PutSignIn(t.Principal, store.SignIn{NewestIssuedAt: t.IssuedAt, RejectedUntil: c.removedAt})
		}
		return revoked, nil
	})
	return c.roles, err
}

// tokenComparison is how a provider's token differs from what is stored of its person.
type tokenComparison struct {
	roles               []string
	newer, changesRoles bool
	removedAt           time.Time
}

// compareToken lets the newest token decide the roles. Any other has only those that the table has too.
func compareToken(tx *store.Tx, t *verify.Token) (tokenComparison, error) {
	seen := *cmp.Or(tx.SignIn(t.Principal), &store.SignIn{})
	held := cmp.Or(tx.Person(t.Principal), &api.Person{}).Roles
	if !t.IssuedAt.After(seen.RejectedUntil) {
		return tokenComparison{}, rejectCredential(fmt.Errorf("%s was removed after this token was issued", t.Principal))
	}
	c := tokenComparison{newer: t.IssuedAt.After(seen.NewestIssuedAt), removedAt: seen.RejectedUntil}
	c.roles = slices.DeleteFunc(slices.Clone(t.Roles), func(role string) bool { return !c.newer && !slices.Contains(held, role) })
	// Of two tokens from one second neither is known to be the newer, so a role must be in both.
	c.changesRoles = !t.IssuedAt.Before(seen.NewestIssuedAt) && !slices.Equal(c.roles, held)
	return c, nil
}

// invalidateProviderTokens refuses every token that a provider has issued to a person so far, and reports whether they ever signed in.
func invalidateProviderTokens(tx *store.Tx, id string) bool {
	seen := tx.SignIn(id)
	if seen != nil {
		seen.RejectedUntil = slices.MaxFunc([]time.Time{tx.Now(), seen.NewestIssuedAt}, time.Time.Compare)
		tx.PutSignIn(id, *seen)
	}
	return seen != nil
}
