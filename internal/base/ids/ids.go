// Package ids generates ids with a type prefix. They are opaque: callers must not parse them.
package ids

import (
	"encoding/base32"

	"github.com/google/uuid"
)

var alphabet = base32.NewEncoding("0123456789abcdefghjkmnpqrstvwxyz").WithPadding(base32.NoPadding)

// New returns an id such as int_06f3…. Ids sort roughly by creation time, which keeps index writes close together.
func New(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return prefix + "_" + alphabet.EncodeToString(id[:])
}

// Key returns a new idempotency key. It is a random UUID, the format that most targets accept.
func Key() string { return uuid.NewString() }
