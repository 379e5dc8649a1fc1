package store

import (
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/ncruces/go-sqlite3"
)

// ErrBusy means that an operation changed nothing and may be retried, usually because too many others were waiting.
var ErrBusy = errors.New("the store has too much to do")

var errClosed = errors.New("the store is closed")

// errUnavailable matches a failure of the database or of the connection to it, as opposed to an error in the operation.
var errUnavailable = errors.New("the database is unavailable")

// outageError is a cause of [errUnavailable]. Its text has no details, so it may be shown to anyone.
type outageError string

func (o outageError) Error() string        { return string(o) }
func (o outageError) Is(target error) bool { return target == errUnavailable }

const (
	errUnreachable  outageError = "the database cannot be reached"
	errNoResponse   outageError = "the database does not answer"
	errReadOnly     outageError = "the database is read-only"
	errTooManyConns outageError = "the database takes no more connections"
	errLockTimeout  outageError = "the database is locked"
	errStorage      outageError = "the database cannot be written; its disk may be full"
	errNoStandby    outageError = "the database's synchronous standby did not confirm a commit"
)

// classify wraps a driver's error that means an outage in its [outageError]. It returns any other error unchanged.
func classify(err error) error {
	var code string
	if pgErr, ok := errors.AsType[*pgconn.PgError](err); ok {
		code = pgErr.Code
	}
	var cause outageError
	switch {
	case err == nil, errors.Is(err, errUnavailable):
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
	case errors.Is(err, errUnavailable):
		return err
	case pgconn.Timeout(err):
		return fmt.Errorf("%w: %w", errNoResponse, err)
	}
	return fmt.Errorf("%w: %w", errUnreachable, err)
}
