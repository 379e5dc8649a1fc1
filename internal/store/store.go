// Package store keeps state and evidence, which commit together. It owns the
// SQL and the transactions. It holds no rule: it gathers the facts that the
// kernel wants and writes down what the kernel returns.
package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/pressly/goose/v3"

	"github.com/doorsill/doorsill/internal/ids"
)

// ErrBusy says that an operation was refused unstarted, because too many wait.
var ErrBusy = errors.New("the store has too much to do")

// Store is one database.
type Store struct {
	engine  engine
	source  string
	signals signals
	alarm   *Alarm
}

// engine runs transactions on one kind of database.
type engine interface {
	// view runs op on a snapshot.
	view(ctx context.Context, op func(*conn) error) error
	// write starts op, and returns the wait for its commit. Op may run more than once.
	write(ctx context.Context, op func(*conn) error) (wait func() error)
	// now is the database's time, in microseconds.
	now(*conn) (int64, error)
	close() error
}

//go:embed migrations
var migrations embed.FS

func migrate(ctx context.Context, dialect goose.Dialect, folder string, db *sql.DB, options ...goose.ProviderOption) error {
	files, _ := fs.Sub(migrations, "migrations/"+folder)
	provider, err := goose.NewProvider(dialect, db, files, append(options, goose.WithTableName("migrations"))...)
	if err == nil {
		_, err = provider.Up(ctx)
	}
	if err != nil {
		return err
	}
	has, known, err := provider.GetVersions(ctx)
	if has > known {
		return fmt.Errorf("it is in format %d, from a newer doorsill, and this one reads up to format %d; upgrade doorsill", has, known)
	}
	return err
}

// start names the installation, once.
func (s *Store) start(ctx context.Context) (*Store, error) {
	s.alarm = &Alarm{moved: make(chan struct{}, 1)}
	err := s.Write(ctx, func(tx *Tx) error {
		tx.exec(`INSERT INTO settings (name, value) VALUES ('source', $1) ON CONFLICT DO NOTHING`, "urn:doorsill:"+ids.New("site"))
		s.source = tx.setting("source")
		return nil
	})
	if err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close waits for the operations under way.
func (s *Store) Close() error { return s.engine.close() }

// View runs op on a snapshot. It must not write.
func (s *Store) View(ctx context.Context, op func(*Tx) error) error {
	return s.engine.view(ctx, func(c *conn) error { return (&Tx{store: s, conn: c}).run(op) })
}

// Write runs op in a transaction, and returns once that is on disk. Op makes no
// outside call, and may run more than once. If op fails, nothing of it is kept.
// Any other error leaves it open whether the commit happened.
func (s *Store) Write(ctx context.Context, op func(*Tx) error) error { return s.Begin(ctx, op)() }

// Begin is [Store.Write] for a caller with something to do meanwhile. It must call wait.
func (s *Store) Begin(ctx context.Context, op func(*Tx) error) (wait func() error) {
	var tx *Tx
	committed := s.engine.write(ctx, func(c *conn) error {
		tx = &Tx{store: s, conn: c, writes: true}
		return tx.run(op)
	})
	return func() error {
		if err := committed(); err != nil {
			return err
		}
		if s.signals.send(tx.signals); !tx.wakeAt.IsZero() {
			s.alarm.Set(tx.wakeAt.Sub(tx.now))
		}
		return nil
	}
}
