package auth

import (
	"context"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/store"
)

// BootstrapAdmin enrols person:admin if there is no admin yet, or if replace is set. In that case
// it calls saveToken, which must store a token where the user will find it, and return it.
func BootstrapAdmin(ctx context.Context, db *store.Store, replace bool, saveToken func() (string, error)) error {
	admin, err := store.Get(ctx, db, func(tx *store.ReadTx) (*api.Person, error) { return tx.Person(kernel.Admin) })
	if err != nil || admin != nil && !replace {
		return err
	}
	token, err := saveToken()
	if err != nil {
		return err
	}
	return db.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		admin, err := tx.Person(kernel.Admin)
		if err != nil {
			return err
		}
		if replace || admin == nil { // another replica may have done it first
			enrolPerson(tx, kernel.InProcess, api.Person{ID: kernel.Admin, Roles: []string{kernel.AdminRole}}, token)
		}
		return nil
	})
}

// EnrolPerson sets a person's roles and returns a new token, replacing any earlier ones.
func (s *Service) EnrolPerson(ctx context.Context, by, p api.Person) (api.Credential, error) {
	if err := s.store.RequirePermission(ctx, by, kernel.PermEnrolPerson); err != nil {
		return api.Credential{}, err
	}
	if err := validatePerson(p); err != nil {
		return api.Credential{}, err
	}
	token := NewToken(PersonPrefix)
	err := s.store.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		enrolPerson(tx, by.ID, p, token)
		return nil
	})
	return api.Credential{ID: p.ID, Token: token}, err
}

// ListPeople returns everyone who is enrolled. Any authenticated person may see the list.
func (s *Service) ListPeople(ctx context.Context, _ api.Person) (list api.People, err error) {
	stored, err := store.Get(ctx, s.store, (*store.ReadTx).People)
	for _, p := range stored {
		list.People = append(list.People, *p)
	}
	return list, err
}

var errBuiltInAdmin = kernel.Invalidf("%s belongs to admin.token; to replace that, run doorsill admin-token", kernel.Admin)

func validatePerson(p api.Person) error {
	if err := kernel.ValidatePrincipal("id", p.ID, "person:"); err != nil {
		return err
	}
	if p.ID == kernel.Admin {
		return errBuiltInAdmin
	}
	if strings.Contains(p.ID, identity.Separator) {
		return kernel.Invalidf("ids that contain %s are reserved for people from an identity provider, who are enrolled by signing in",
			identity.Separator)
	}
	for _, role := range p.Roles {
		if !identity.IsValidName(role) {
			return kernel.Invalidf("the role %.60q must be up to 200 ASCII characters without spaces", role)
		}
	}
	return nil
}

// enrolPerson saves a person and ends the sessions that began with their earlier token.
func enrolPerson(tx *store.WriteTx, by string, p api.Person, token string) {
	tx.DeleteSessions(p.ID)
	savePerson(tx, by, p, token)
}

func savePerson(tx *store.WriteTx, by string, p api.Person, token string) {
	tx.PutPerson(p, hashToken(token))
	tx.Record(kernel.Event{Type: evidence.PersonEnrolled, Subject: p.ID, Data: canon.Object{"by": by, "roles": p.Roles}})
}

func isPerson(id string) bool { return strings.HasPrefix(id, "person:") }
