package store

import (
	"context"
	"database/sql"
	"errors"

	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/internal/base/osfile"
)

// Exists reports whether where is a Doorsill database. It creates nothing, whereas [Open] would create its tables in
// any database.
func Exists(ctx context.Context, where string) (exists bool, err error) {
	if IsURL(where) {
		return existsOnPostgres(ctx, where)
	}
	db, err := sql.Open("sqlite3", osfile.SQLiteURI(where, "mode=rw", "_pragma=busy_timeout(10000)", "_pragma=fullfsync(ON)")) // closing it may checkpoint
	if err != nil {
		return false, err
	}
	defer func() { _ = db.Close() }()
	err = db.QueryRowContext(ctx, `SELECT count(*) > 0 FROM sqlite_schema WHERE name = 'keyings'`).Scan(&exists)
	if errors.Is(err, sqlite3.NOTADB) {
		return false, nil
	}
	return exists, err
}

func existsOnPostgres(ctx context.Context, url string) (exists bool, err error) {
	d, err := newDialer(url)
	if err != nil {
		return false, err
	}
	c, err := d.connect(ctx)
	if err != nil {
		return false, err
	}
	defer c.close()
	err = c.QueryRow(ctx, `SELECT to_regclass('keyings') IS NOT NULL`).Scan(&exists)
	return exists, err
}
