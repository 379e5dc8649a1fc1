// Package store keeps state and evidence, which commit together. It owns the
// SQL and the transactions. It holds no rule: it gathers the facts that the
// kernel wants and writes down what the kernel returns.
package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"

	"github.com/doorsill/doorsill/internal/base/ids"
)

// ErrBusy says that an operation was refused unstarted, because too many wait.
var ErrBusy = errors.New("the store has too much to do")

// Store is one database.
type Store struct {
	backend      backend
	origin       string
	signals      *signalHub
	alarm        *Alarm
	shared       bool
	interceptor  Interceptor
	observer     func(kernel.Event)
	notifyRouter func(*kernel.Intent) []string
	dataKey      *atomic.Value // the data key
	clock        *clockMonitor // nil if its clock cannot step
	commits      *commitTracker
	readiness    *readiness
}

// backend runs transactions on one kind of database.
type backend interface {
	// read runs op on a snapshot. Unless it is to be whole, each flush may have its own.
	read(ctx context.Context, whole bool, op func(conn) error) error
	// write starts op, and returns the wait for its commit. Op may run more
	// than once. An exclusive one runs while no other write does.
	write(ctx context.Context, exclusive bool, op func(conn) error) (wait func() error)
	// probe runs op ahead of whatever waits. Op may write only if that is asked for.
	probe(write bool, op func(conn) error) error
	// lock keeps other writes from these keys until the transaction ends. It then does as now does.
	lock(c conn, keys []string, now *int64) error
	// broadcast passes signals on to other processes.
	broadcast(topics []string)
	// now sets the database's time, in microseconds, by the next flush.
	now(conn, *int64) error
	// scrub overwrites what it can of the copies that it keeps of deleted data.
	scrub(context.Context) (done bool, err error)
	close() error
}

// Open opens the PostgreSQL database at a postgres:// URL, or else the SQLite
// database in a file. It makes or migrates the tables as needed.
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
	err = s.txWriteExclusive(ctx, func(tx *txn) error {
		if tx.setting(movedSetting) != "" {
			return fmt.Errorf("the database %s has moved to PostgreSQL; give its URL with --database", where)
		}
		tx.exec(`INSERT INTO settings (name, value) VALUES ('source', $1) ON CONFLICT DO NOTHING`, "urn:doorsill:"+ids.New("site"))
		s.origin = tx.setting("source")
		tx.initClock()
		tx.exec(`DELETE FROM gaps WHERE NOT EXISTS (SELECT 1 FROM events WHERE seq = gaps.event)`) // no write is under way that could fill them
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func newStore() *Store {
	return &Store{dataKey: new(atomic.Value), commits: newCommitTracker(), readiness: &readiness{}, signals: &signalHub{}, alarm: &Alarm{changed: make(chan struct{}, 1)}, observer: func(kernel.Event) {}}
}

// IsURL reports whether where names a PostgreSQL database.
func IsURL(where string) bool {
	return strings.HasPrefix(where, "postgres://") || strings.HasPrefix(where, "postgresql://")
}

// IsShared reports whether other processes may be serving from the same database.
func (s *Store) IsShared() bool { return s.shared }

// Interceptor stands between a caller and each transaction, which run carries out.
// The caller gets what wait returns.
type Interceptor func(ctx context.Context, write bool, run func() error) (wait func() error)

// WithInterceptor is the same store, with every transaction going through around.
func (s *Store) WithInterceptor(around Interceptor) *Store {
	through := *s
	through.interceptor = around
	return &through
}

// Close waits for the operations under way.
func (s *Store) Close() error { return s.backend.close() }

// Read runs op on a snapshot. It must not write.
func (s *Store) txRead(ctx context.Context, op func(*txn) error) error { return s.read(ctx, true, op) }

// ReadNoSnapshot is [Store.Read] for an op that reads one thing, or whose reads need not agree. It spares PostgreSQL a round trip.
func (s *Store) txReadNoSnapshot(ctx context.Context, op func(*txn) error) error {
	return s.read(ctx, false, op)
}

func (s *Store) read(ctx context.Context, whole bool, op func(*txn) error) error {
	run := func() error {
		return classify(s.backend.read(ctx, whole, func(c conn) error { return (&txn{store: s, conn: c}).run(op) }))
	}
	if s.interceptor != nil {
		return s.interceptor(ctx, false, run)()
	}
	return run()
}

// Write runs op in a transaction, and returns once that is on disk. Op makes no
// outside call, and may run more than once. If op fails, nothing of it is kept.
// Any other error leaves it open whether the commit happened.
func (s *Store) txWrite(ctx context.Context, op func(*txn) error) error {
	return s.begin(ctx, false, op)()
}

// WriteExclusive is [Store.Write] while no other write runs, on any replica. It is for
// what every decision and gate rests on: once a revocation or a halt has
// returned, none that did not see it is still to commit. It does not queue behind ordinary
// writes, and on PostgreSQL it ends those that keep it waiting for some seconds.
func (s *Store) txWriteExclusive(ctx context.Context, op func(*txn) error) error {
	return s.begin(ctx, true, op)()
}

// WriteAsync is [Store.Write] for a caller with something to do meanwhile. It must call wait.
func (s *Store) txWriteAsync(ctx context.Context, op func(*txn) error) (wait func() error) {
	return s.begin(ctx, false, op)
}

// WriteAfter begins a write after some time, unless end is called first. If it has begun, end waits for it.
func (s *Store) txWriteAfter(ctx context.Context, after time.Duration, op func(*txn) error) (end func() (begun bool, err error)) {
	result := make(chan error, 1)
	var withdraw func() bool
	if s.interceptor == nil {
		withdraw = time.AfterFunc(after, func() { result <- s.txWrite(ctx, op) }).Stop
	} else { // which keeps its own time: what it does not run at once has lingered to the end
		var ran bool
		if wait := s.txWriteAsync(ctx, func(tx *txn) error { ran = true; return op(tx) }); ran {
			result <- wait()
		}
		withdraw = func() bool { return !ran }
	}
	return func() (bool, error) {
		if withdraw() {
			return false, nil
		}
		return true, <-result
	}
}

func (s *Store) begin(ctx context.Context, exclusive bool, op func(*txn) error) func() error {
	if s.interceptor != nil {
		return s.interceptor(ctx, true, func() error { return s.tracked(ctx, exclusive, op)() })
	}
	return s.tracked(ctx, exclusive, op)
}

func (s *Store) commit(ctx context.Context, exclusive bool, op func(*txn) error) func() error {
	var tx *txn
	committed := s.backend.write(ctx, exclusive, func(c conn) error {
		tx = &txn{store: s, conn: c, writes: true, takesLocks: s.shared && !exclusive}
		return tx.run(op)
	})
	return func() error {
		err := classify(committed())
		if errors.Is(err, ErrUnavailable) {
			s.readiness.writeFailed.Store(true)
		}
		if err != nil {
			return err
		}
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
}
