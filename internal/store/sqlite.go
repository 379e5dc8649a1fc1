package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ncruces/go-sqlite3"
	_ "github.com/ncruces/go-sqlite3/driver" // registers sqlite3
	"github.com/pressly/goose/v3"
)

const (
	// MaxWaiting is how many operations may wait for the writer.
	MaxWaiting = 8192
	maxGroup   = 256
	readers    = 4
)

// sqlite has one writer, which commits all the operations that are waiting
// with one fsync, each under a savepoint of its own.
type sqlite struct {
	db             *sql.DB
	reader, writer *pool
	clock          func() time.Time
	last           atomic.Int64

	closing sync.RWMutex
	closed  bool
	queue   chan *job
	stopped chan struct{}
}

type job struct {
	op   func(*conn) error
	err  error
	done chan struct{}
}

func openSQLite(ctx context.Context, path string) (engine, error) {
	settings := url.Values{"_txlock": {"immediate"}, "_pragma": {"busy_timeout(10000)", "journal_mode(WAL)", "synchronous(FULL)", "secure_delete(ON)"}}
	db, err := sql.Open("sqlite3", "file:"+(&url.URL{Path: filepath.ToSlash(path)}).EscapedPath()+"?"+settings.Encode())
	if err != nil {
		return nil, err
	}
	if err := migrateSQLite(ctx, db); err != nil {
		return nil, errors.Join(fmt.Errorf("the database %s cannot be opened: %w", path, err), db.Close())
	}
	return startSQLite(db, readers, time.Now), nil
}

// startSQLite serves a migrated database. With no readers of its own, views take turns with the writer.
func startSQLite(db *sql.DB, readers int, clock func() time.Time) *sqlite {
	// SQLite numbers $2 by where it first stands, but ?2 by its number. And it
	// plans a statement anew whenever a bare LIMIT parameter is bound.
	spell := strings.NewReplacer("LIMIT $", "LIMIT 0 + ?", "$", "?").Replace
	e := &sqlite{db: db, clock: clock, writer: newPool(db, 1, spell), queue: make(chan *job, MaxWaiting), stopped: make(chan struct{})}
	if e.reader = e.writer; readers > 0 {
		e.reader = newPool(db, readers, spell)
	}
	go e.serve()
	return e
}

// migrateSQLite starts over if it may have lost a race with another process.
// SQLite has no lock that outlasts a transaction, and its switch to WAL waits for nobody.
func migrateSQLite(ctx context.Context, db *sql.DB) error {
	for tries := 1; ; tries++ {
		err := migrate(ctx, goose.DialectSQLite3, "sqlite", db)
		raced := errors.Is(err, sqlite3.BUSY) || errors.Is(err, sqlite3.ERROR) // as in "table already exists"
		if !raced || tries == 10 || !pause(ctx, time.Duration(tries)*20*time.Millisecond) {
			return err
		}
	}
}

func (e *sqlite) view(ctx context.Context, op func(*conn) error) error {
	return e.reader.transact(ctx, "BEGIN", op)
}

func (e *sqlite) write(ctx context.Context, _ bool, op func(*conn) error) func() error {
	j := &job{op: op, done: make(chan struct{})}
	if err := e.enqueue(ctx, j); err != nil {
		return func() error { return err }
	}
	return func() error { <-j.done; return j.err }
}

// With one writer in one process, there is nobody to lock out or to tell.
func (e *sqlite) lock(*conn, []string) error { return nil }
func (e *sqlite) broadcast([]string)         {}

func (e *sqlite) enqueue(ctx context.Context, j *job) error {
	e.closing.RLock()
	defer e.closing.RUnlock()
	if e.closed || ctx.Err() != nil {
		return cmp.Or(ctx.Err(), errClosed)
	}
	select {
	case e.queue <- j:
		return nil
	default:
		return ErrBusy
	}
}

func (e *sqlite) serve() {
	defer close(e.stopped)
	for j := range e.queue {
		group := []*job{j}
		for len(group) < maxGroup && len(e.queue) > 0 {
			group = append(group, <-e.queue)
		}
		err := e.writer.transact(context.Background(), "BEGIN IMMEDIATE", func(c *conn) error { return runGroup(c, group) })
		for _, j := range group {
			// Even a refusal is void if the group fails: it may rest on what is now undone.
			j.err = cmp.Or(err, j.err)
			close(j.done)
		}
	}
}

func runGroup(c *conn, group []*job) error {
	for _, j := range group {
		if err := c.exec("SAVEPOINT op"); err != nil {
			return err
		}
		// A full disk may roll back the whole transaction. The savepoint is then
		// gone, and the next operation must not run outside of one.
		if j.err = j.op(c); j.err != nil && c.exec("ROLLBACK TO op") != nil {
			return fmt.Errorf("the transaction was lost: %s", j.err.Error())
		}
		if err := c.exec("RELEASE op"); err != nil {
			return err
		}
	}
	return nil
}

// now never repeats itself or goes back, so times order what one process does.
func (e *sqlite) now(*conn) (int64, error) {
	for {
		last := e.last.Load()
		if now := max(e.clock().UnixMicro(), last+1); e.last.CompareAndSwap(last, now) {
			return now, nil
		}
	}
}

// scrub empties the write-ahead log, which has the pages as they were before. Emptying it holds
// up every write for as long as it waits for a reader, so it hardly waits.
func (e *sqlite) scrub(ctx context.Context) (done bool, err error) {
	c, err := e.db.Conn(ctx)
	if err != nil {
		return false, err
	}
	defer (&conn{Conn: c}).discard()
	var busy, frames, moved int
	if _, err = c.ExecContext(ctx, `PRAGMA busy_timeout = 50`); err == nil {
		err = c.QueryRowContext(ctx, `PRAGMA wal_checkpoint(TRUNCATE)`).Scan(&busy, &frames, &moved)
	}
	return err == nil && busy == 0, err
}

func (e *sqlite) close() error {
	e.closing.Lock()
	defer e.closing.Unlock()
	if e.closed {
		return nil
	}
	e.closed = true
	close(e.queue)
	<-e.stopped
	if e.reader != e.writer {
		e.reader.close()
	}
	e.writer.close()
	return e.db.Close()
}
