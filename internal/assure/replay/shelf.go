package replay

import (
	"cmp"
	"fmt"

	"github.com/ncruces/go-sqlite3"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// shelf holds on disk whatever grows with the record. It is a temporary database, which is gone
// when it is closed. After a failure its methods do nothing and give zero values.
type shelf struct {
	db         *sqlite3.Conn
	statements map[string]*sqlite3.Stmt
	// kept has what was used lately, as it is on disk.
	kept map[string]any
	err  error
}

const (
	tables = `PRAGMA journal_mode = OFF; PRAGMA cache_size = -16384; BEGIN;
		CREATE TABLE things (key TEXT UNIQUE, body BLOB);
		CREATE TABLE lists (key TEXT, item TEXT);
		CREATE TABLE charges (meter TEXT, at INTEGER, branch INTEGER, recorded INTEGER)`
	// The indexes wait until they are needed, since most replays only ever add to these tables.
	indexLists   = `CREATE INDEX IF NOT EXISTS by_key ON lists (key)`
	indexCharges = `CREATE INDEX IF NOT EXISTS by_meter ON charges (meter, at)`

	// Limits on what is kept in memory too.
	mostKept, largestKept = 1024, 16 << 10
)

func openShelf() (*shelf, error) {
	db, err := sqlite3.Open("")
	if err != nil {
		return nil, err
	}
	s := &shelf{db: db, statements: map[string]*sqlite3.Stmt{}, kept: map[string]any{}}
	s.fail(db.Exec(tables))
	return s, nil
}

func (s *shelf) fail(err error) {
	if err != nil && s.err == nil {
		s.err = fmt.Errorf("the replay's temporary file: %w", err)
	}
}

func (s *shelf) close() error {
	for _, statement := range s.statements {
		_ = statement.Close() // it repeats the statement's last error
	}
	return cmp.Or(s.err, s.db.Close())
}

// each runs a statement, and gives each row to row until that says no more. That may run any other statement.
func (s *shelf) each(query string, row func(*sqlite3.Stmt) bool, args ...any) {
	statement := s.statements[query]
	if statement == nil && s.err == nil {
		var err error
		statement, _, err = s.db.Prepare(query)
		s.statements[query] = statement
		s.fail(err)
	}
	if s.err != nil {
		return
	}
	for n, arg := range args {
		switch arg := arg.(type) {
		case string:
			s.fail(statement.BindText(n+1, arg))
		case []byte:
			s.fail(statement.BindBlob(n+1, arg))
		case int64:
			s.fail(statement.BindInt64(n+1, arg))
		}
	}
	for statement.Step() && row(statement) {
	}
	s.fail(cmp.Or(statement.Err(), statement.Reset()))
}

func (s *shelf) exec(query string, args ...any) { s.each(query, nil, args...) }

func (s *shelf) put(key string, thing any) {
	delete(s.kept, key)
	s.exec(`INSERT INTO things VALUES (?1, ?2) ON CONFLICT (key) DO UPDATE SET body = ?2`, key, canon.Encode(thing))
}

// get is the thing under a key, or nil. Whoever changes it must put it back.
func get[T any](s *shelf, key string) *T {
	thing, kept := s.kept[key].(*T)
	if kept {
		return thing
	}
	s.each(`SELECT body FROM things WHERE key = ?`, func(row *sqlite3.Stmt) bool {
		body := row.ColumnRawBlob(0)
		s.fail(canon.Decode(body, &thing))
		if len(s.kept) == mostKept {
			clear(s.kept)
		}
		if len(body) <= largestKept {
			s.kept[key] = thing
		}
		return false
	}, key)
	return thing
}

func (s *shelf) add(list, item string) { s.exec(`INSERT INTO lists VALUES (?, ?)`, list, item) }

// newest gives a list's items from its end, and oldest from its start. Neither may be nested in itself.
func (s *shelf) newest(list string) func(func(string) bool) {
	return s.items(`SELECT item FROM lists WHERE key = ? ORDER BY rowid DESC`, list)
}

func (s *shelf) oldest(list string) func(func(string) bool) {
	return s.items(`SELECT item FROM lists WHERE key = ? ORDER BY rowid`, list)
}

func (s *shelf) items(query, list string) func(func(string) bool) {
	return func(yield func(string) bool) {
		s.index(indexLists)
		s.each(query, func(row *sqlite3.Stmt) bool { return yield(row.ColumnText(0)) }, list)
	}
}

func (s *shelf) index(create string) {
	if s.statements[create] == nil {
		s.exec(create)
	}
}
