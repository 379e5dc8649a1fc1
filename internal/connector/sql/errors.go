package sql

import (
	"errors"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/connector/http"
)

// refusal is an error that proves that a transaction was not committed, and never will be.
type refusal struct{ state, text string }

func (r refusal) Error() string { return r.text }

// These are the SQLSTATEs that the connector reports itself. The names follow PostgreSQL's.
const (
	success         = "00000"
	dataException   = "22" // a class
	outOfRange      = "22003"
	badEncoding     = "22021"
	badParameter    = "22023"
	syntaxError     = "42601"
	duplicateColumn = "42701"
	limitExceeded   = "54000"
	noDataFound     = "P0002"
	tooManyRows     = "P0003"
	assertFailure   = "P0004"
)

func hasAnyPrefix(state string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(state, prefix) })
}

// isServerFailure reports whether a SQLSTATE is a failure of the database rather than the statement: of a connection,
// resources, operator intervention, the system, or internal.
func isServerFailure(state string) bool { return hasAnyPrefix(state, "08", "53", "57", "58", "XX") }

// isRetryable reports whether the same statement may succeed later: after a server failure, a serialization failure, a
// deadlock or a lock timeout.
func isRetryable(state string) bool {
	return isServerFailure(state) || hasAnyPrefix(state, "40001", "40P01", "55P03")
}

// safeError replaces a network or context error with a description that contains no address. It returns nil for nil.
func safeError(err error) error {
	if err == nil {
		return nil
	}
	return errors.New(http.Describe(err))
}
