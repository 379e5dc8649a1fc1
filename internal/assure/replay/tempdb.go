package replay

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// tempDB is a temporary SQLite database, deleted on close, for all the state that grows with the record. It stores JSON
// values by key, append-only lists, and budget charges. After an error, its methods do nothing and return zero values,
// so callers must check err.
type tempDB struct {
	conn       *sqlite3.Conn
	statements map[string]*sqlite3.Stmt
	// cache holds recently read values.
	cache map[string]any
	err   error
}

const (
	tables = `PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; BEGIN;
		CREATE TABLE objects (key TEXT UNIQUE, body BLOB);
		CREATE TABLE lists (key TEXT, item TEXT);
		CREATE TABLE charges (meter TEXT, at INTEGER, branch INTEGER, recorded INTEGER)`
	// The indexes are created on first use, because most replays only insert into these tables.
	indexLists   = `CREATE INDEX IF NOT EXISTS by_key ON lists (key)`
	indexCharges = `CREATE INDEX IF NOT EXISTS by_meter ON charges (meter, at)`

	// The most entries in the cache, and the size in bytes of the largest.
	maxCached, maxCachedBytes = 1024, 16 << 10
)

func openTempDB() (*tempDB, error) {
	conn, err := sqlite3.Open("")
	if err != nil {
		return nil, err
	}
	db := &tempDB{conn: conn, statements: map[string]*sqlite3.Stmt{}, cache: map[string]any{}}
	db.fail(conn.Exec(tables))
	return db, nil
}

func (db *tempDB) fail(err error) {
	if err != nil && db.err == nil {
		db.err = fmt.Errorf("the replay's temporary file: %w", err)
	}
}

func (db *tempDB) close() error {
	for _, statement := range db.statements {
		_ = statement.Close() // this only repeats the statement's last error
	}
	closeErr := db.conn.Close()
	return cmp.Or(db.err, closeErr)
}

// each runs a query, and calls row for each result until it returns false. Row may run any query except the same one.
func (db *tempDB) each(query string, row func(*sqlite3.Stmt) bool, args ...any) {
	statement := db.statements[query]
	if statement == nil && db.err == nil {
		var err error
		statement, _, err = db.conn.Prepare(query)
		db.statements[query] = statement
		db.fail(err)
	}
	if db.err != nil {
		return
	}
	for n, arg := range args {
		switch arg := arg.(type) {
		case string:
			db.fail(statement.BindText(n+1, arg))
		case []byte:
			db.fail(statement.BindBlob(n+1, arg))
		case int64:
			db.fail(statement.BindInt64(n+1, arg))
		}
	}
	for statement.Step() && row(statement) {
	}
	db.fail(statement.Err())
	db.fail(statement.Reset())
}

func (db *tempDB) exec(query string, args ...any) { db.each(query, nil, args...) }

func (db *tempDB) put(key string, value any) {
	delete(db.cache, key)
	db.exec(`INSERT INTO objects VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET body = ?2`, key, canon.Encode(value))
}

// get returns the value stored under a key, or nil. The value may be shared with the cache, so a caller that modifies
// it must put it back.
func get[T any](db *tempDB, key string) *T {
	value, cached := db.cache[key].(*T)
	if cached {
		return value
	}
	db.each(`SELECT body FROM objects WHERE key = ?`, func(row *sqlite3.Stmt) bool {
		body := row.ColumnRawBlob(0)
		db.fail(canon.Decode(body, &value))
		if len(db.cache) == maxCached {
			clear(db.cache)
		}
		if len(body) <= maxCachedBytes {
			db.cache[key] = value
		}
		return false
	}, key)
	return value
}

func (db *tempDB) add(list, item string) { db.exec(`INSERT INTO lists VALUES (?, ?)`, list, item) }

// newest yields a list's items from last to first, and oldest from first to last. Neither may be called inside a loop
// over itself, because the two loops would share one prepared statement.
func (db *tempDB) newest(list string) iter.Seq[string] {
	return db.items(`SELECT item FROM lists WHERE key = ? ORDER BY rowid DESC`, list)
}

func (db *tempDB) oldest(list string) iter.Seq[string] {
	return db.items(`SELECT item FROM lists WHERE key = ? ORDER BY rowid`, list)
}

func (db *tempDB) items(query, list string) iter.Seq[string] {
	return func(yield func(string) bool) {
		db.index(indexLists)
		db.each(query, func(row *sqlite3.Stmt) bool { return yield(row.ColumnText(0)) }, list)
	}
}

func (db *tempDB) index(create string) {
	if db.statements[create] == nil {
		db.exec(create)
	}
}
