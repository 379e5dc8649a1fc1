package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/sqlitefile"
)

// Exists reports whether where is a Doorsill database. It makes nothing, whereas
// [Open] would put its tables into any database.
func Exists(ctx context.Context, where string) (is bool, err error) {
	driver, query := "pgx", `SELECT to_regclass('keyings') IS NOT NULL`
	if !IsURL(where) {
		driver, query = "sqlite3", `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'keyings'`
		where = sqlitefile.URI(where, "mode=rw", "_pragma=busy_timeout(10000)")
	} else if _, err := pgx.ParseConfig(where); err != nil {
		return false, errURL
	}
	db, err := sql.Open(driver, where)
	if err != nil {
		return false, err
	}
	defer func() { _ = db.Close() }()
	if err = db.QueryRowContext(ctx, query).Scan(&is); errors.Is(err, sqlite3.NOTADB) {
		return false, nil
	}
	return is, err
}

// LastRecorded is the time of the newest event.
func (tx *Tx) LastRecorded() time.Time {
	e, _ := evidence.ParseEvent(first(column[[]byte](tx, `SELECT body FROM events ORDER BY seq DESC LIMIT 1`))) // there may be none
	return e.Time
}
