// Package ids makes opaque, prefixed ids. Nothing may be read from one.
package ids

import (
	"encoding/base32"

	"github.com/google/uuid"
)

var alphabet = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// New is an id such as int_06f3…. Ids made close in time are close in an index.
func New(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return prefix + "_" + alphabet.EncodeToString(id[:])
}

// Key is an idempotency key. It is a random UUID, the form that targets take most widely.
func Key() string { return uuid.NewString() }
