package store

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/ncruces/go-sqlite3"
)

// ErrUnavailable matches an error of the database or of the way to it, as opposed to one of the operation.
var ErrUnavailable = errors.New("the database is unavailable")

// outage is a cause of [ErrUnavailable], in words that anyone may see.
type outage string

func (o outage) Error() string        { return string(o) }
func (o outage) Is(target error) bool { return target == ErrUnavailable }

const (
	errUnreachable outage = "the database cannot be reached"
	errSilent      outage = "the database does not answer"
	errReadOnly    outage = "the database is read-only"
	errNoRoom      outage = "the database takes no more connections"
	errLockTimeout outage = "the database is locked"
	errStorage     outage = "the database cannot be written; its disk may be full"
	errNoStandby   outage = "the database's synchronous standby did not confirm a commit"
)

// classify adds the cause to a driver's error that means an outage, and leaves any other as it is.
func classify(err error) error {
	var code string
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		code = failure.Code
	}
	var cause outage
	switch {
	case err == nil, errors.Is(err, ErrUnavailable):
		return err
	case code == "25006", errors.Is(err, pgconn.ErrReadOnlyConnection), errors.Is(err, sqlite3.READONLY):
		cause = errReadOnly
	case code == "53300":
		cause = errNoRoom
	case code == "55P03", errors.Is(err, sqlite3.BUSY):
		cause = errLockTimeout
	case code == "53100", code == "58030", errors.Is(err, sqlite3.FULL), errors.Is(err, sqlite3.IOERR), errors.Is(err, sqlite3.CANTOPEN):
		cause = errStorage
	default:
		return err
	}
	return fmt.Errorf("%w: %w", cause, err)
}

// disconnected classifies an error that left no connection to PostgreSQL.
func disconnected(err error) error {
	err = classify(err)
	switch {
	case errors.Is(err, ErrUnavailable):
		return err
	case pgconn.Timeout(err):
		return fmt.Errorf("%w: %w", errSilent, err)
	}
	return fmt.Errorf("%w: %w", errUnreachable, err)
}
