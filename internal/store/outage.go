package store

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/ncruces/go-sqlite3"
)

// ErrUnavailable matches an error of the database or of the way to it, as opposed to one of the operation.
var ErrUnavailable = errors.New("the database is unavailable")

// outageError is a cause of [ErrUnavailable], in words that anyone may see.
type outageError string

func (o outageError) Error() string        { return string(o) }
func (o outageError) Is(target error) bool { return target == ErrUnavailable }

const (
	errUnreachable  outageError = "the database cannot be reached"
	errNoResponse   outageError = "the database does not answer"
	errReadOnly     outageError = "the database is read-only"
	errTooManyConns outageError = "the database takes no more connections"
	errLockTimeout  outageError = "the database is locked"
	errStorage      outageError = "the database cannot be written; its disk may be full"
	errNoStandby    outageError = "the database's synchronous standby did not confirm a commit"
)

// classify adds the cause to a driver's error that means an outage, and leaves any other as it is.
func classify(err error) error {
	var code string
	if failure, is := errors.AsType[*pgconn.PgError](err); is {
		code = failure.Code
	}
	var cause outageError
	switch {
	case err == nil, errors.Is(err, ErrUnavailable):
		return err
	case code == "25006", errors.Is(err, pgconn.ErrReadOnlyConnection), errors.Is(err, sqlite3.READONLY):
		cause = errReadOnly
	case code == "53300":
		cause = errTooManyConns
	case code == "55P03", errors.Is(err, sqlite3.BUSY):
		cause = errLockTimeout
	case code == "53100", code == "58030", errors.Is(err, sqlite3.FULL), errors.Is(err, sqlite3.IOERR), errors.Is(err, sqlite3.CANTOPEN):
		cause = errStorage
	default:
		return err
	}
	return fmt.Errorf("%w: %w", cause, err)
}

// classifyDisconnect classifies an error that left no connection to PostgreSQL.
func classifyDisconnect(err error) error {
	err = classify(err)
	switch {
	case errors.Is(err, ErrUnavailable):
		return err
	case pgconn.Timeout(err):
		return fmt.Errorf("%w: %w", errNoResponse, err)
	}
	return fmt.Errorf("%w: %w", errUnreachable, err)
}
