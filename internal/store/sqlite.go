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
	// MaxQueuedWrites is how many operations may wait for the writer.
	MaxQueuedWrites = 8192
	maxGroupCommit  = 256
	sqliteReaders   = 4
	// The writer keeps 16 MiB of pages, and lets the log grow to some 32 MiB, so that a page which many commits change is copied back once.
	// A log that one large transaction has swollen is cut back.
	writerSettings = `PRAGMA cache_size = -16384; PRAGMA temp_store = MEMORY; PRAGMA wal_autocheckpoint = 8000; PRAGMA journal_size_limit = 67108864`
)

// sqliteBackend has one writer, which commits all the operations that are waiting
// with one fsync. One that fails leaves nothing of itself.
type sqliteBackend struct {
	db                      *sql.DB
	reader, writer, reserve *pool
	clock                   func() time.Time
	last                    atomic.Int64

	closing sync.RWMutex
	closed  bool
	queue   chan *writeJob
	urgent  chan *writeJob // exclusive writes and the readiness check, which do not wait for the whole queue
	stopped chan struct{}
}

type writeJob struct {
	op        func(conn) error
	exclusive bool
	queued    time.Time
	err       error
	done      chan struct{}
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

// startSQLite serves a migrated database. With no readers of its own, views take turns with the writer.
func startSQLite(db *sql.DB, readers int32, clock func() time.Time) *sqliteBackend {
	newSQLitePool := func(size int32, settings string) *pool {
		return newPool(size, func(ctx context.Context) (conn, error) { return openSQLiteConn(ctx, db, settings) }, func() {})
	}
	e := &sqliteBackend{db: db, clock: clock, queue: make(chan *writeJob, MaxQueuedWrites), urgent: make(chan *writeJob, MaxQueuedWrites), stopped: make(chan struct{})}
	e.writer = newSQLitePool(1, writerSettings)
	e.reader, e.reserve = e.writer, e.writer
	if readers > 0 {
		e.reader, e.reserve = newSQLitePool(readers, ""), newSQLitePool(reservedConns, "")
	}
	go e.serve()
	return e
}

func (e *sqliteBackend) read(ctx context.Context, _ bool, op func(conn) error) error {
	if hasPriority(ctx) {
		return e.reserve.transact(ctx, "BEGIN", op)
	}
	return e.reader.transact(ctx, "BEGIN", op)
}

func (e *sqliteBackend) probe(write bool, op func(conn) error) error {
	if write {
		return e.write(context.Background(), true, op)()
	}
	return e.reserve.transact(context.Background(), "BEGIN", op)
}

func (e *sqliteBackend) write(ctx context.Context, exclusive bool, op func(conn) error) func() error {
	j := &writeJob{op: op, exclusive: exclusive, queued: time.Now(), done: make(chan struct{})}
	if err := e.enqueue(ctx, j); err != nil {
		return func() error { return err }
	}
	return func() error { <-j.done; return j.err }
}

// With one writer in one process, there is nobody to lock out or to tell.
func (e *sqliteBackend) lock(c conn, _ []string, now *int64) error { return e.now(c, now) }
func (e *sqliteBackend) broadcast([]string)                        {}

func (e *sqliteBackend) enqueue(ctx context.Context, j *writeJob) error {
	e.closing.RLock()
	defer e.closing.RUnlock()
	if e.closed || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), errClosed)
	}
	queue := e.queue
	if j.exclusive {
		queue = e.urgent
	}
	select {
	case queue <- j:
		return nil
	default:
		return ErrBusy
	}
}

// serve takes groups from either queue, with even chances, until both are closed and empty.
func (e *sqliteBackend) serve() {
	defer close(e.stopped)
	for open := true; open || len(e.queue)+len(e.urgent) > 0; {
		var j *writeJob
		select {
		case j, open = <-e.urgent:
			e.commitGroup(j, e.urgent)
		case j, open = <-e.queue:
			e.commitGroup(j, e.queue)
		}
	}
}

// commitGroup commits a job with those that wait behind it, and refuses those that have waited too long.
func (e *sqliteBackend) commitGroup(j *writeJob, queue chan *writeJob) {
	var group []*writeJob
	for j != nil {
		if time.Since(j.queued) > timeouts.acquire {
			j.err = ErrBusy
			close(j.done)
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
	err := e.writer.transact(context.Background(), "BEGIN IMMEDIATE", func(c conn) error { return runGroup(c.(*sqliteConn), group) })
	for _, j := range group {
		// Even a refusal is void if the group fails: it may rest on what is now undone.
		j.err = cmp.Or(err, j.err)
		close(j.done)
	}
}

// runGroup takes savepoints only once it has needed one, since each copies every page that its operation changes.
func runGroup(c *sqliteConn, group []*writeJob) error {
	if slices.ContainsFunc(group, func(j *writeJob) bool { return j.exclusive }) {
		return runWithSavepoints(c, group, nil)
	}
	for _, j := range group {
		before := c.writes
		j.err = j.op(c)
		if c.raw.GetAutocommit() {
			return lostTransactionError(j)
		} else if j.err != nil && c.writes > before {
			if err := c.raw.Exec("ROLLBACK; BEGIN IMMEDIATE"); err != nil {
				return err
			}
			return runWithSavepoints(c, group, j)
		}
	}
	return nil
}

// runWithSavepoints runs all but one that has failed, each under a savepoint.
func runWithSavepoints(c *sqliteConn, group []*writeJob, failed *writeJob) error {
	for _, j := range group {
		if j == failed {
			continue
		}
		if err := c.raw.Exec("SAVEPOINT op"); err != nil {
			return err
		}
		j.err = j.op(c)
		if j.err != nil && c.raw.Exec("ROLLBACK TO op") != nil {
			return lostTransactionError(j)
		}
		if err := c.raw.Exec("RELEASE op"); err != nil {
			return err
		}
	}
	return nil
}

// lostTransactionError is for a full disk, which may roll back the whole transaction. The next operation must not run outside of one.
func lostTransactionError(j *writeJob) error {
	return fmt.Errorf("%w: the transaction was lost: %s", errStorage, fmt.Sprint(j.err))
}

// now never repeats itself, so times order what one process does. It goes back
// only if the clock has been set back by more than a second, which [clockMonitor] then finds.
func (e *sqliteBackend) now(_ conn, now *int64) error {
	for {
		last := e.last.Load()
		*now = e.clock().UnixMicro()
		if last-*now < time.Second.Microseconds() {
			*now = max(*now, last+1)
		}
		if e.last.CompareAndSwap(last, *now) {
			return nil
		}
	}
}

// scrub empties the write-ahead log, which has the pages as they were before. Emptying it holds
// up every write for as long as it waits for a reader, so it hardly waits.
func (e *sqliteBackend) scrub(ctx context.Context) (done bool, err error) {
	c, err := e.db.Conn(ctx)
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

func (e *sqliteBackend) close() error {
	e.closing.Lock()
	defer e.closing.Unlock()
	if e.closed {
		return nil
	}
	e.closed = true
	close(e.queue)
	close(e.urgent)
	<-e.stopped
	e.reader.close()
	e.reserve.close()
	e.writer.close()
	return e.db.Close()
}
