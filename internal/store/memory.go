package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Memory is a store in memory, for scenarios and simulations.
type Memory struct{ *Store }

// OpenMemory creates an empty store whose time comes from clock.
func OpenMemory(ctx context.Context, clock func() time.Time) (Memory, error) {
	db, err := sql.Open("sqlite3", "file::memory:")
	if err != nil {
		return Memory{}, err
	}
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	if err := migrateSQLite(ctx, db); err != nil {
		return Memory{}, errors.Join(err, db.Close())
	}
	s := newStore()
	s.backend, s.origin = startSQLite(db, 0, clock), "urn:doorsill:simulated"
	return Memory{s}, nil
}

// Clear deletes everything, and lets the time start again. That is much faster than opening another store.
func (s Memory) Clear(ctx context.Context) error {
	return s.Write(ctx, func(tx *WriteTx) error {
		tables, err := queryColumn[string](tx.ReadTx, `SELECT name FROM sqlite_schema WHERE type = 'table'`)
		for _, table := range tables {
			tx.exec(`DELETE FROM ` + table)
		}
		s.backend.(*sqliteBackend).lastTime.Store(0)
		return err
	})
}
