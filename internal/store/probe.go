package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/osfile"
)

// Exists reports whether where is a Doorsill database. It makes nothing, whereas
// [Open] would put its tables into any database.
func Exists(ctx context.Context, where string) (is bool, err error) {
	if IsURL(where) {
		return existsOnPostgres(ctx, where)
	}
	db, err := sql.Open("sqlite3", osfile.SQLiteURI(where, "mode=rw", "_pragma=busy_timeout(10000)", "_pragma=fullfsync(ON)")) // closing it may checkpoint
	if err != nil {
		return false, err
	}
	defer func() { _ = db.Close() }()
	err = db.QueryRowContext(ctx, `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'keyings'`).Scan(&is)
	if errors.Is(err, sqlite3.NOTADB) {
		return false, nil
	}
	return is, err
}

func existsOnPostgres(ctx context.Context, url string) (is bool, err error) {
	d, err := newDialer(url)
	if err != nil {
		return false, err
	}
	c, err := d.connect(ctx)
	if err != nil {
		return false, err
	}
	defer c.close()
	err = c.QueryRow(ctx, `SELECT to_regclass('keyings') IS NOT NULL`).Scan(&is)
	return is, err
}

// LastEventTime is the time of the newest event.
func (tx *txn) LastEventTime() time.Time {
	e, _ := evidence.ParseEvent(first(queryColumn[[]byte](tx, `SELECT body FROM events ORDER BY seq DESC LIMIT 1`))) // there may be none
	return e.Time
}
