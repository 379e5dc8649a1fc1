package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/osfile"
)

const (
	// maxQueuedWrites is how many writes may wait for the writer. Any more fail with [ErrBusy].
	maxQueuedWrites = 8192
	maxGroupCommit  = 256
	sqliteReaders   = 4
	// The writer caches 16 MiB of pages. It lets the write-ahead log grow to about 32 MiB, so that a page which many
	// commits change is copied to the database once. A log that a large transaction has grown beyond 64 MiB is
	// truncated.
	writerSettings = `PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864`
)

// sqliteBackend has one writer, which commits all the waiting writes as a group, with one fsync. A write that fails is
// rolled back without affecting the others.
type sqliteBackend struct {
	db                      *sql.DB
	reader, writer, reserve *pool
	clock                   func() time.Time
	lastTime                atomic.Int64

	closing sync.RWMutex
	closed  bool
	queue   chan *writeJob
	urgent  chan *writeJob // exclusive writes and the readiness check, which do not wait for the whole queue
	stopped chan struct{}
}

// writeJob is one write. Its caller runs the operation each time that the writer lends it the connection. A panic in the
// operation therefore unwinds the caller's goroutine, and the writer carries on with the rest of the group.
type writeJob struct {
	exclusive bool
	queued    time.Time
	// lend is closed once err is final. It has a buffer, so that lending to a caller that is gone does not block.
	lend chan conn
	// result is closed when the caller is gone.
	result chan error
	err    error
}

// run has the caller run the operation, and sets err to the result.
func (j *writeJob) run(c conn) {
	j.lend <- c
	err, ok := <-j.result
	if !ok {
		err = errors.New("the operation panicked")
	}
	j.err = err
}

func openSQLite(ctx context.Context, path string) (backend, error) {
	db, err := sql.Open("sqlite3", osfile.SQLiteURI(path, "_txlock=immediate",
		"_pragma=busy_timeout(10000)", "_pragma=journal_mode(WAL)", "_pragma=synchronous(FULL)", "_pragma=secure_delete(ON)",
		"_pragma=fullfsync(ON)")) // on macOS a plain fsync leaves commits and checkpoints in the drive's cache
	if err != nil {
		return nil, err
	}
	if err := migrateSQLite(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("the database %s cannot be opened: %w", path, err), db.Close())
	}
	return startSQLite(db, sqliteReaders, time.Now), nil
}

// startSQLite starts the writer of a migrated database. If readers is zero, reads share the writer's connection.
func startSQLite(db *sql.DB, readers int32, clock func() time.Time) *sqliteBackend {
	newSQLitePool := func(size int32, settings string) *pool {
		return newPool(size, func(ctx context.Context) (conn, error) { return openSQLiteConn(ctx, db, settings) }, func() {})
	}
	b := &sqliteBackend{
		db: db, clock: clock, stopped: make(chan struct{}),
		queue: make(chan *writeJob, maxQueuedWrites), urgent: make(chan *writeJob, maxQueuedWrites),
	}
	b.writer = newSQLitePool(1, writerSettings)
	b.reader, b.reserve = b.writer, b.writer
	if readers > 0 {
		b.reader, b.reserve = newSQLitePool(readers, ""), newSQLitePool(reservedConns, "")
	}
	go b.serve()
	return b
}

func (b *sqliteBackend) read(ctx context.Context, _ bool, op func(conn) error) error {
	if hasPriority(ctx) {
		return b.reserve.transact(ctx, "BEGIN", op)
	}
	return b.reader.transact(ctx, "BEGIN", op)
}

func (b *sqliteBackend) probe(write bool, op func(conn) error) error {
	if write {
		return b.write(context.Background(), true, op)
	}
	return b.reserve.transact(context.Background(), "BEGIN", op)
}

func (b *sqliteBackend) write(ctx context.Context, exclusive bool, op func(conn) error) error {
	j := &writeJob{exclusive: exclusive, queued: time.Now(), lend: make(chan conn, 1), result: make(chan error)}
	if err := b.enqueue(ctx, j); err != nil {
		return err
	}
	defer close(j.result)
	for c := range j.lend {
		j.result <- op(c)
	}
	return j.err
}

// broadcast does nothing, because only one server uses a SQLite database.
func (b *sqliteBackend) broadcast([]string) {}

func (b *sqliteBackend) enqueue(ctx context.Context, j *writeJob) error {
	b.closing.RLock()
	defer b.closing.RUnlock()
	if b.closed || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), errClosed)
	}
	queue := b.queue
	if j.exclusive {
		queue = b.urgent
	}
	select {
	case queue <- j:
		return nil
	default:
		return ErrBusy
	}
}

// serve commits groups from either queue, with equal chances, until both are closed and empty.
func (b *sqliteBackend) serve() {
	defer close(b.stopped)
	for open := true; open || len(b.queue)+len(b.urgent) > 0; {
		var j *writeJob
		select {
		case j, open = <-b.urgent:
			b.commitGroup(j, b.urgent)
		case j, open = <-b.queue:
			b.commitGroup(j, b.queue)
		}
	}
}

// commitGroup commits a job with those that are queued behind it. Jobs that have waited too long fail with [ErrBusy].
func (b *sqliteBackend) commitGroup(j *writeJob, queue chan *writeJob) {
	var group []*writeJob
	for j != nil {
		if time.Since(j.queued) > timeouts.acquire {
			j.err = ErrBusy
			close(j.lend)
		} else {
			group = append(group, j)
		}
		j = nil
		if len(group) < maxGroupCommit && len(queue) > 0 {
			j = <-queue
		}
	}
	if len(group) == 0 {
		return
	}
	err := b.writer.transact(context.Background(), "BEGIN IMMEDIATE", func(c conn) error { return runGroup(c.(*sqliteConn), group) })
	for _, j := range group {
		// If the group fails, even a job's own error is replaced, because it may depend on writes that were rolled back.
		j.err = cmp.Or(err, j.err)
		close(j.lend)
	}
}

// runGroup runs the jobs without savepoints if it can, because a savepoint copies every page that its job changes. If a
// job fails after writing, the group is rolled back and run again with savepoints.
func runGroup(c *sqliteConn, group []*writeJob) error {
	if slices.ContainsFunc(group, func(j *writeJob) bool { return j.exclusive }) {
		return runWithSavepoints(c, group, nil)
	}
	for _, j := range group {
		before := c.writes
		j.run(c)
		if c.raw.GetAutocommit() {
			return lostTransactionError(j)
		}
		if j.err != nil && c.writes > before {
			if err := c.raw.Exec("ROLLBACK; BEGIN IMMEDIATE"); err != nil {
				return err
			}
			return runWithSavepoints(c, group, j)
		}
	}
	return nil
}

// runWithSavepoints runs each job under a savepoint, except the one that has already failed.
func runWithSavepoints(c *sqliteConn, group []*writeJob, failed *writeJob) error {
	for _, j := range group {
		if j == failed {
			continue
		}
		if err := c.raw.Exec("SAVEPOINT op"); err != nil {
			return err
		}
		j.run(c)
		if j.err != nil {
			if err := c.raw.Exec("ROLLBACK TO op"); err != nil {
				return lostTransactionError(j)
			}
		}
		if err := c.raw.Exec("RELEASE op"); err != nil {
			return err
		}
	}
	return nil
}

// lostTransactionError fails a group whose whole transaction SQLite has rolled back, as it may when the disk is full.
// The next job must not run outside a transaction.
func lostTransactionError(j *writeJob) error {
	return fmt.Errorf("%w: the transaction was lost: %s", errStorage, fmt.Sprint(j.err))
}

// now never returns the same time twice, so times order what one process does. It goes backward only if the clock has
// been set back by more than a second, which [clockMonitor] then detects.
func (b *sqliteBackend) now(_ conn, now *int64) error {
	for {
		last := b.lastTime.Load()
		*now = b.clock().UnixMicro()
		if last-*now < time.Second.Microseconds() {
			*now = max(*now, last+1)
		}
		if b.lastTime.CompareAndSwap(last, *now) {
			return nil
		}
	}
}

// scrub truncates the write-ahead log, which has old versions of pages. Truncating blocks every write while it waits
// for a reader, so it waits only briefly.
func (b *sqliteBackend) scrub(ctx context.Context) (done bool, err error) {
	c, err := b.db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer discard(c)
	var busy, frames, moved int
	_, err = c.ExecContext(ctx, `PRAGMA busy_timeout = 50`)
	if err == nil {
		err = c.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	}
	return err == nil && busy == 0, err
}

func (b *sqliteBackend) close() error {
	b.closing.Lock()
	defer b.closing.Unlock()
	if b.closed {
		return nil
	}
	b.closed = true
	close(b.queue)
	close(b.urgent)
	<-b.stopped
	b.reader.close()
	b.reserve.close()
	b.writer.close()
	return b.db.Close()
}
