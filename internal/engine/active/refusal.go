package active

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// Note records an event that goes with no change.
func (d *Deployment) Note(ctx context.Context, e kernel.Event) error {
	return d.Store.Write(ctx, func(tx *store.Tx) error { tx.Record(e); return nil })
}

var refusals = map[kernel.DenialKind]api.Code{kernel.Forbidden: "forbidden", kernel.Conflict: "conflict"}

// Refusing passes on the error of a request, having recorded it if it says that the caller may not.
func (d *Deployment) Refusing(ctx context.Context, subject, by, request string, err error) error {
	if denial, is := errors.AsType[*kernel.Denial](err); is && refusals[denial.Kind] != "" {
		return cmp.Or(d.Note(ctx, kernel.Refused(subject, by, request, refusals[denial.Kind])), err)
	}
	return err
}

// RequireAdmin refuses a request, on the record, unless an admin makes it.
func (d *Deployment) RequireAdmin(ctx context.Context, by api.Person, request string) error {
	if slices.Contains(by.Roles, kernel.AdminRole) {
		return nil
	}
	return d.Refusing(ctx, by.ID, by.ID, request, kernel.Deny(kernel.Forbidden, "this takes the role %s, which %s does not have", kernel.AdminRole, by.ID))
}
