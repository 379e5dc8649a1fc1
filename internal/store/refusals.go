package store

import (
	"context"
	"errors"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// The codes under which a refused request is recorded.
const (
	refusedForbidden api.Code = "forbidden"
	RefusedConflict  api.Code = "conflict"
)

var refusalCodes = map[kernel.DenialKind]api.Code{kernel.Forbidden: refusedForbidden, kernel.Conflict: RefusedConflict}

// RecordEvent commits an event that accompanies no other change.
func (s *Store) RecordEvent(ctx context.Context, e kernel.Event) error {
	return s.Write(ctx, func(tx *WriteTx) error {
		tx.Record(e)
		return nil
	})
}

// RecordRefusal records that a request was refused if err is a Forbidden or Conflict
// [kernel.Denial]. It returns err, which may be nil, unless recording fails. Call it outside the
// transaction that returned err, since that one is rolled back.
func (s *Store) RecordRefusal(ctx context.Context, subject, by, request string, err error) error {
	denial, ok := errors.AsType[*kernel.Denial](err)
	if !ok || refusalCodes[denial.Kind] == "" {
		return err
	}
	event := kernel.RequestRefusedEvent(subject, by, request, refusalCodes[denial.Kind])
	if recordErr := s.RecordEvent(ctx, event); recordErr != nil {
		return recordErr
	}
	return err
}

// RequirePermission calls [kernel.Authorize] for a permission that depends on roles alone, and
// records a refusal under the permission's name.
func (s *Store) RequirePermission(ctx context.Context, by api.Person, permission kernel.Permission) error {
	err := kernel.Authorize(by, permission, kernel.Resource{})
	return s.RecordRefusal(ctx, by.ID, by.ID, string(permission), err)
}
