package store

import (
	"context"
	"database/sql"
	"errors"
	"time"
)

// Scratch is a store in memory, for a simulated world. Its time is the clock's.
type Scratch struct{ *Store }

// OpenScratch makes an empty one.
func OpenScratch(ctx context.Context, clock func() time.Time) (Scratch, error) {
	db, err := sql.Open("sqlite3", "file::memory:")
	if err != nil {
		return Scratch{}, err
	}
	db.SetMaxOpenConns(1) // each connection would have a database of its own
	if err := migrateSQLite(ctx, db); err != nil {
		return Scratch{}, errors.Join(err, db.Close())
	}
	s := newStore()
	s.engine, s.source = startSQLite(db, 0, clock), "urn:doorsill:simulated"
	return Scratch{s}, nil
}

// Clear forgets everything, the time included. That is much quicker than making another.
func (s Scratch) Clear(ctx context.Context) error {
	return s.Write(ctx, func(tx *Tx) error {
		for _, table := range column[string](tx, `SELECT name FROM sqlite_schema WHERE type = 'table'`) {
			tx.exec(`DELETE FROM ` + table)
		}
		s.engine.(*sqlite).last.Store(0)
		return nil
	})
}
