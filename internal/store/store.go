// Package store keeps Doorsill's state and its record in SQLite or PostgreSQL, and commits the two together. It owns
// the SQL and the transactions. The rules are the kernel's: the store loads the facts that the kernel asks for
// ([ReadTx.Facts]) and stores the changes that it returns ([WriteTx.Apply]).
//
// Start with [Store.Read] and [Store.Write] in store.go, and [ReadTx] and [WriteTx] in tx.go. The files named sqlite*
// and postgres* are the two backends. Most other files hold the queries for one kind of data.
//
// Some tables and columns have other names than the code uses: "stories" holds search entries and "marks" their tags,
// "places" the intents at each fence, "advances" pre-approvals, "errands" worker reads, "passes" console sessions,
// "outlets" notification destinations, "keyings" identity schemes, "request_keys" idempotency records and "tallies"
// decision counts. A "standing" column is a status.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Store is one database. It is safe for concurrent use.
type Store struct {
	backend      backend
	origin       string
	signals      *signalHub
	alarm        *Alarm
	shared       bool
	interceptor  Interceptor
	observer     func(kernel.Event)
	notifyRouter func(*kernel.Intent) []string
	dataKey      *atomic.Value // holds a datakey.Key after Unlock
	clock        *clockMonitor // nil if the database's clock cannot step
	commits      *commitTracker
	readiness    *readiness
}

// backend runs transactions on one kind of database. Each op runs on the caller's goroutine.
type backend interface {
	// read runs op in a read transaction. Without snapshot, each flush may see a later state.
	read(ctx context.Context, snapshot bool, op func(conn) error) error
	// write runs op, possibly more than once, and commits. An exclusive write runs while no other write does.
	write(ctx context.Context, exclusive bool, op func(conn) error) error
	// probe runs a readiness check ahead of any queued work. Op may write only if write is set.
	probe(write bool, op func(conn) error) error
	// broadcast sends signals to other processes.
	broadcast(topics []string)
	// now sets its argument to the database's time, in microseconds, by the next flush.
	now(conn, *int64) error
	// scrub implements [Store.Scrub].
	scrub(context.Context) (done bool, err error)
	close() error
}

// Open opens the PostgreSQL database at a postgres:// URL, or else the SQLite database at a path. It creates or
// migrates the tables as needed. Call [Store.Unlock] before reading or writing anything that may be encrypted.
func Open(ctx context.Context, where string) (*Store, error) {
	s := newStore()
	s.clock = newClockMonitor(time.Now)
	var err error
	s.shared = IsURL(where)
	if s.shared {
		s.backend, err = openPostgres(ctx, where, s.signals)
	} else {
		s.backend, err = openSQLite(ctx, where)
	}
	if err != nil {
		return nil, err
	}
	err = s.WriteExclusive(ctx, func(tx *WriteTx) error {
		moved, err := tx.setting(movedSetting)
		if err != nil {
			return err
		}
		if moved != "" {
			return fmt.Errorf("the database %s has moved to PostgreSQL; give its URL with --database", where)
		}
		tx.exec(`INSERT INTO settings (name, value) VALUES ('source', $1) ON CONFLICT DO NOTHING`, "urn:doorsill:"+ids.New("site"))
		s.origin, err = tx.setting("source")
		if err != nil {
			return err
		}
		// No other write is running, so a gap whose event is missing will never be filled.
		tx.exec(`DELETE FROM gaps WHERE NOT EXISTS (SELECT 1 FROM events WHERE seq = gaps.event)`)
		return tx.initClock()
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func newStore() *Store {
	return &Store{
		dataKey: new(atomic.Value), commits: newCommitTracker(), readiness: &readiness{}, signals: &signalHub{},
		alarm: &Alarm{changed: make(chan struct{}, 1)}, observer: func(kernel.Event) {},
	}
}

// IsURL reports whether where names a PostgreSQL database.
func IsURL(where string) bool {
	return strings.HasPrefix(where, "postgres://") || strings.HasPrefix(where, "postgresql://")
}

// IsShared reports whether the database is PostgreSQL, so that other replicas may be using it.
func (s *Store) IsShared() bool { return s.shared }

// Origin returns the name of this installation, which its events and checkpoints carry.
func (s *Store) Origin() string { return s.origin }

// Interceptor wraps each transaction, so that a simulation can delay it, drop it or lose its result. It calls run to
// carry the transaction out, and its result goes to the caller of the store.
type Interceptor func(ctx context.Context, write bool, run func() error) error

// WithInterceptor returns a view of the same store whose transactions all go through intercept.
func (s *Store) WithInterceptor(intercept Interceptor) *Store {
	view := *s
	view.interceptor = intercept
	return &view
}

func (s *Store) intercept(ctx context.Context, write bool, run func() error) error {
	if s.interceptor == nil {
		return run()
	}
	return s.interceptor(ctx, write, run)
}

// Close waits for running transactions and closes the database.
func (s *Store) Close() error { return s.backend.close() }

// Read runs op on a consistent snapshot. Use what op has read only if Read returns nil. Op runs a second time if its
// connection turns out to be dead.
func (s *Store) Read(ctx context.Context, op func(*ReadTx) error) error { return s.read(ctx, true, op) }

// ReadNoSnapshot is [Store.Read] for an op that reads one thing, or whose reads need not be consistent with each other.
// It saves a round trip to PostgreSQL.
func (s *Store) ReadNoSnapshot(ctx context.Context, op func(*ReadTx) error) error {
	return s.read(ctx, false, op)
}

// Get is [Store.Read] for an op that returns one value. With an error it returns the zero value.
func Get[T any](ctx context.Context, s *Store, op func(*ReadTx) (T, error)) (T, error) {
	var value, zero T
	err := s.Read(ctx, func(tx *ReadTx) (err error) {
		value, err = op(tx)
		return err
	})
	if err != nil {
		return zero, err
	}
	return value, nil
}

func (s *Store) read(ctx context.Context, snapshot bool, op func(*ReadTx) error) error {
	return s.intercept(ctx, false, func() error {
		return classify(s.backend.read(ctx, snapshot, func(c conn) error {
			tx := newReadTx(s, c)
			return tx.result(op(tx))
		}))
	})
}

// Write runs op in a transaction, and returns nil once that is on disk. Op may run more than once, so it must make no
// outside call and must reset any results that it keeps. If op returns an error, nothing is stored. After any other
// error the caller cannot tell whether the commit happened. Cancelling ctx does not interrupt a write that has started.
func (s *Store) Write(ctx context.Context, op func(*WriteTx) error) error {
	return s.intercept(ctx, true, func() error { return s.writeChecked(ctx, writeOrdinary, op) })
}

// WriteExclusive is [Store.Write] while no other write runs, on any replica. Use it to change what every decision and
// gate depends on: once a revocation or a halt has returned, no write that missed it can still commit. It does not
// queue behind ordinary writes, and on PostgreSQL it aborts those that keep it waiting for several seconds.
func (s *Store) WriteExclusive(ctx context.Context, op func(*WriteTx) error) error {
	return s.intercept(ctx, true, func() error { return s.writeChecked(ctx, writeExclusive, op) })
}

type writeMode int

const (
	// writeOrdinary may pass the gate, so it runs only on a PostgreSQL server that has been checked for lost commits.
	writeOrdinary writeMode = iota
	// writeExclusive passes no gate and runs on any server, so that a halt or a revocation never waits for that check.
	writeExclusive
	// writeUnverified is the check itself.
	writeUnverified
)

// write commits op. It then notifies the commit tracker, the observer, the watchers and the alarm.
func (s *Store) write(ctx context.Context, mode writeMode, op func(*WriteTx) error) error {
	acksBefore := s.commits.ackCount()
	var tx *WriteTx
	err := classify(s.backend.write(ctx, mode == writeExclusive, func(c conn) error {
		tx = newWriteTx(s, c, s.shared && mode != writeExclusive)
		if err := tx.runOnVerifiedServer(mode, op); err != nil {
			return err
		}
		tx.flushMeters()
		return tx.err
	}))
	if errors.Is(err, errUnavailable) {
		s.readiness.writeFailed.Store(true)
	}
	if err != nil {
		return err
	}
	s.commits.record(tx, acksBefore)
	for _, e := range tx.events {
		s.observer(e)
	}
	s.signals.send(tx.signals)
	s.backend.broadcast(tx.signals)
	if !tx.wakeAt.IsZero() {
		s.alarm.Set(tx.wakeAt.Sub(tx.wakeFrom))
	}
	return nil
}
