package auth

import (
	"cmp"
	"context"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/identity"
	"github.com/doorsill/doorsill/internal/store"
)

// Bootstrap gives person:admin the token that keep returns, if there is no admin
// yet or replace is set. Keep must put the token where it will be found.
func Bootstrap(ctx context.Context, s *store.Store, replace bool, keep func() (token string, err error)) error {
	var exists bool
	if err := s.View(ctx, func(tx *store.Tx) error { exists = tx.Person(kernel.Admin) != nil; return nil }); err != nil || exists && !replace {
		return err
	}
	token, err := keep()
	if err != nil {
		return err
	}
	return s.Exclusive(ctx, func(tx *store.Tx) error {
		if replace || tx.Person(kernel.Admin) == nil { // another replica may have been quicker
			enrol(tx, kernel.InProcess, api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}, token)
		}
		return nil
	})
}

// enrol ends the sessions that an earlier token led to.
func enrol(tx *store.Tx, by string, p api.Person, token string) {
	tx.DeletePasses(p.ID)
	keep(tx, by, p, token)
}

func keep(tx *store.Tx, by string, p api.Person, token string) {
	tx.PutPerson(p, hash(token))
	tx.Record(kernel.Event{Type: evidence.PersonEnrolled, Subject: p.ID, Data: canon.Object{"by": by, "roles": p.Roles}})
}

func notAdmin(id string) error {
	if id == kernel.Admin {
		return kernel.Deny(kernel.Invalid, "%s belongs to admin.token; to replace that, run doorsill admin-token", id)
	}
	return nil
}

// Enrol gives a person these roles and a new token, in place of any earlier ones.
func (a Authority) Enrol(ctx context.Context, by, p api.Person) (api.Credential, error) {
	err := cmp.Or(a.RequireAdmin(ctx, by, "enrol-person"), kernel.Named("id", p.ID, "person:"), notAdmin(p.ID))
	if strings.Contains(p.ID, identity.Separator) {
		err = cmp.Or(err, kernel.Deny(kernel.Invalid, "an id with %s is that of a provider's person, who is enrolled by signing in", identity.Separator))
	}
	for _, role := range p.Roles {
		if !identity.IsName(role) {
			err = cmp.Or(err, kernel.Deny(kernel.Invalid, "the role %.60q must be up to 200 ASCII characters without spaces", role))
		}
	}
	if err != nil {
		return api.Credential{}, err
	}
	made := api.Credential{ID: p.ID, Token: NewToken(PersonPrefix)}
	return made, a.Store.Exclusive(ctx, func(tx *store.Tx) error { enrol(tx, by.ID, p, made.Token); return nil })
}

// People lists everyone.
func (a Authority) People(ctx context.Context) (all []api.Person, err error) {
	err = a.Store.View(ctx, func(tx *store.Tx) error {
		for _, p := range tx.People() {
			all = append(all, *p)
		}
		return nil
	})
	return all, err
}
