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

// RecordEvent records an event that goes with no change.
func (d *Releases) RecordEvent(ctx context.Context, e kernel.Event) error {
	return d.Store.Write(ctx, func(tx *store.Tx) error { tx.Record(e); return nil })
}

var refusalCodes = map[kernel.DenialKind]api.Code{kernel.Forbidden: "forbidden", kernel.Conflict: "conflict"}

// RecordRefusal passes on the error of a request, having recorded it if it says that the caller may not.
func (d *Releases) RecordRefusal(ctx context.Context, subject, by, request string, err error) error {
	if denial, is := errors.AsType[*kernel.Denial](err); is && refusalCodes[denial.Kind] != "" {
		return cmp.Or(d.RecordEvent(ctx, kernel.RequestRefusedEvent(subject, by, request, refusalCodes[denial.Kind])), err)
	}
	return err
}

// RequireAdmin refuses a request, on the record, unless an admin makes it.
func (d *Releases) RequireAdmin(ctx context.Context, by api.Person, request string) error {
	if slices.Contains(by.Roles, kernel.AdminRole) {
		return nil
	}
	return d.RecordRefusal(ctx, by.ID, by.ID, request, kernel.Deny(kernel.Forbidden, "this takes the role %s, which %s does not have", kernel.AdminRole, by.ID))
}
