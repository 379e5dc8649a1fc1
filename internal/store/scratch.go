package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Memory is a store in memory, for a simulated world. Its time is the clock's.
type Memory struct{ *Store }

// OpenMemory makes an empty one.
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

// Clear forgets everything, the time included. That is much quicker than making another.
func (s Memory) Clear(ctx context.Context) error {
	return s.txWrite(ctx, func(tx *txn) error {
		for _, table := range queryColumn[string](tx, `SELECT name FROM sqlite_schema WHERE type = 'table'`) {
			tx.exec(`DELETE FROM ` + table)
		}
		s.backend.(*sqliteBackend).last.Store(0)
		return nil
	})
}
