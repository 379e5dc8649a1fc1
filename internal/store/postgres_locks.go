package store

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// Every write to PostgreSQL holds the write lock, in shared mode unless the write is exclusive. Its key is a pair of
// numbers, so it cannot collide with the locks whose key is one number.
const (
	writeLock     = `1685024626`
	lockShared    = `SELECT pg_advisory_xact_lock_shared(` + writeLock + `, 0)`
	lockExclusive = `SELECT pg_advisory_xact_lock(` + writeLock + `, 0)`
)

// Each attempt at a write waits up to timeouts.lock for a lock. Between two attempts, the writes that queued behind it
// can proceed.
const (
	maxDeadlocks          = 8
	sharedLockAttempts    = 5
	exclusiveLockAttempts = 15
	// preemptAfter is the attempt after which an exclusive write aborts the ordinary writes that block it.
	preemptAfter = 3
)

// terminateHoldersSQL terminates the sessions that hold the write lock and have kept the server waiting for $1 seconds.
// The server's own timeouts miss a client that was cut off in the middle of a message. If $2 is true, it also
// terminates every ordinary write that is not committing. A role needs no privilege to do this to its own sessions.
// Such a write has rolled back or committed before its locks are released, and its replica treats the outcome as
// unknown.
const terminateHoldersSQL = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
	WHERE locktype = 'advisory' AND classid = ` + writeLock + ` AND objsubid = 2 AND granted AND datname = current_database()
	AND (wait_event_type = 'Client' AND abs(date_part('epoch', clock_timestamp() - state_change)) > $1
		OR $2 AND mode = 'ShareLock' AND query <> 'COMMIT')`

// writeLocked runs op under the write lock. It retries only after errors that prove that the server has rolled back.
func writeLocked(ctx context.Context, c conn, exclusive bool, op func(conn) error) error {
	lock, maxAttempts := lockShared, sharedLockAttempts
	if exclusive {
		lock, maxAttempts = lockExclusive, exclusiveLockAttempts
	}
	locked := func(c conn) error {
		err := c.send(statement{query: lock})
		if exclusive && err == nil {
			err = c.flush()
		}
		if err != nil {
			return err
		}
		return op(c)
	}
	for attempts, deadlocks := 1, 1; ; {
		// Each statement must see what was committed while we waited for a lock.
		err := transact(c, "BEGIN ISOLATION LEVEL READ COMMITTED", locked)
		switch {
		case isRetryableConflict(err) && deadlocks < maxDeadlocks:
			deadlocks++
		case errors.Is(err, errLockTimeout) && attempts < maxAttempts:
			terminateBlockers(c, exclusive && attempts >= preemptAfter)
			attempts++
		default:
			return err
		}
		if c.isBroken() || ctx.Err() != nil && errors.Is(err, errLockTimeout) {
			return err
		}
	}
}

// terminateBlockers ignores a failure, as for a session of another role. The write then just keeps waiting.
func terminateBlockers(c conn, preempt bool) {
	_ = transact(c, "", func(c conn) error {
		return c.send(statement{query: terminateHoldersSQL, args: []any{timeouts.stalled.Seconds(), preempt}})
	})
}

// isRetryableConflict reports whether a write lost a deadlock, or found that another had taken the room in a meter (see
// [WriteTx.flushMeters]).
func isRetryableConflict(err error) bool {
	pgErr, ok := errors.AsType[*pgconn.PgError](err)
	return ok && (pgErr.Code == "40P01" || pgErr.Code == "23502" && pgErr.TableName == "meters")
}
