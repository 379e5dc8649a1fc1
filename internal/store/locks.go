package store

import (
	"context"
	"errors"
	"hash/fnv"
	"slices"

	"github.com/jackc/pgx/v5/pgconn"
)

// Every write to PostgreSQL holds the write lock: shared, unless the write is exclusive.
// An advisory lock of two numbers is apart from all locks of one.
const (
	writeLock     = `1685024626`
	lockShared    = `SELECT pg_advisory_xact_lock_shared(` + writeLock + `, 0)`
	lockExclusive = `SELECT pg_advisory_xact_lock(` + writeLock + `, 0)`
)

// A write waits for locks in turns of timeouts.lock. Between two turns, the writes that queued behind it go on.
const (
	maxDeadlocks          = 8
	sharedLockAttempts    = 5
	exclusiveLockAttempts = 15
	// preemptAfter is the turn after which an exclusive write ends the ordinary writes that it waits for.
	preemptAfter = 3
)

// terminateHoldersSQL ends the sessions that hold the write lock and have left the server waiting for them for $1
// seconds. The server's own timeouts miss one that was cut off in the middle of a message. With $2 it also ends
// every ordinary write that is not committing. A role may do this to its own sessions. Such a write is rolled back,
// or has committed, before its locks are free, and its replica takes the outcome as unknown.
const terminateHoldersSQL = `SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
	WHERE locktype = 'advisory' AND classid = ` + writeLock + ` AND objsubid = 2 AND granted AND datname = current_database()
	AND (wait_event_type = 'Client' AND abs(date_part('epoch', clock_timestamp() - state_change)) > $1
		OR $2 AND mode = 'ShareLock' AND query <> 'COMMIT')`

// writeLocked runs op under the write lock. It starts over only after errors with which the server has rolled back.
func writeLocked(ctx context.Context, c conn, exclusive bool, op func(conn) error) error {
	lock, maxTurns := lockShared, sharedLockAttempts
	if exclusive {
		lock, maxTurns = lockExclusive, exclusiveLockAttempts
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
	for turns, deadlocks := 1, 1; ; {
		// Each statement must see what was committed while we waited for a lock.
		err := transact(c, "BEGIN ISOLATION LEVEL READ COMMITTED", locked)
		switch {
		case isRetryableConflict(err) && deadlocks < maxDeadlocks:
			deadlocks++
		case errors.Is(err, errLockTimeout) && turns < maxTurns:
			terminateBlockers(c, exclusive && turns >= preemptAfter)
			turns++
		default:
			return err
		}
		if c.isBroken() || ctx.Err() != nil && errors.Is(err, errLockTimeout) {
			return err
		}
	}
}

// terminateBlockers ignores a failure, such as a session of another role: the write then only goes on waiting.
func terminateBlockers(c conn, preempt bool) {
	_ = transact(c, "", func(c conn) error {
		return c.send(statement{query: terminateHoldersSQL, args: []any{timeouts.stalled.Seconds(), preempt}})
	})
}

// isRetryableConflict reports whether a write lost a deadlock, or the room in a meter, to another.
func isRetryableConflict(err error) bool {
	failure, is := errors.AsType[*pgconn.PgError](err)
	return is && (failure.Code == "40P01" || failure.Code == "23502" && failure.TableName == "meters")
}

func (e *postgresBackend) lock(c conn, keys []string, now *int64) error {
	numbers := make([]int64, len(keys))
	for n, key := range keys {
		hash := fnv.New64a()
		hash.Write([]byte(key))
		numbers[n] = int64(hash.Sum64())
	}
	slices.Sort(numbers)
	return c.send(statement{query: clockSQL + ` FROM (SELECT count(pg_advisory_xact_lock(key)) FROM unnest($1::bigint[]) AS key) AS locked`, args: []any{numbers}, dest: []any{now}})
}
