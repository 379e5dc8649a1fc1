package auth

import (
	"cmp"
	"context"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/store"
)

// BootstrapAdmin gives person:admin the token that keep returns, if there is no admin
// yet or replace is set. Keep must put the token where it will be found.
func BootstrapAdmin(ctx context.Context, s *store.Store, replace bool, keep func() (token string, err error)) error {
	var exists bool
	if err := s.Read(ctx, func(tx *store.Tx) error { exists = tx.Person(kernel.Admin) != nil; return nil }); err != nil || exists && !replace {
		return err
	}
	token, err := keep()
	if err != nil {
		return err
	}
	return s.WriteExclusive(ctx, func(tx *store.Tx) error {
		if replace || tx.Person(kernel.Admin) == nil { // another replica may have been quicker
			enrolPerson(tx, kernel.InProcess, api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}, token)
		}
		return nil
	})
}

// enrolPerson ends the sessions that an earlier token led to.
func enrolPerson(tx *store.Tx, by string, p api.Person, token string) {
	tx.DeleteSessions(p.ID)
	savePerson(tx, by, p, token)
}

func savePerson(tx *store.Tx, by string, p api.Person, token string) {
	tx.PutPerson(p, hashToken(token))
	tx.Record(kernel.Event{Type: evidence.PersonEnrolled, Subject: p.ID, Data: canon.Object{"by": by, "roles": p.Roles}})
}

func checkNotBuiltInAdmin(id string) error {
	if id == kernel.Admin {
		return kernel.Invalidf("%s belongs to admin.token; to replace that, run doorsill admin-token", id)
	}
	return nil
}

// EnrolPerson gives a person these roles and a new token, in place of any earlier ones.
func (a *Service) EnrolPerson(ctx context.Context, by, p api.Person) (api.Credential, error) {
	err := cmp.Or(a.store.RequirePermission(ctx, by, kernel.PermEnrolPerson), kernel.ValidatePrincipal("id", p.ID, "person:"), checkNotBuiltInAdmin(p.ID))
	if strings.Contains(p.ID, identity.Separator) {
		err = cmp.Or(err, kernel.Invalidf("an id with %s is that of a provider's person, who is enrolled by signing in", identity.Separator))
	}
	for _, role := range p.Roles {
		if !identity.IsValidName(role) {
			err = cmp.Or(err, kernel.Invalidf("the role %.60q must be up to 200 ASCII characters without spaces", role))
		}
	}
	if err != nil {
		return api.Credential{}, err
	}
	made := api.Credential{ID: p.ID, Token: NewToken(PersonPrefix)}
	return made, a.store.WriteExclusive(ctx, func(tx *store.Tx) error { enrolPerson(tx, by.ID, p, made.Token); return nil })
}

// ListPeople lists everyone.
func (a *Service) ListPeople(ctx context.Context) (all []api.Person, err error) {
	err = a.store.Read(ctx, func(tx *store.Tx) error {
		for _, p := range tx.People() {
			all = append(all, *p)
		}
		return nil
	})
	return all, err
}
