package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"reflect"
	"strings"
	"time"

	"github.com/ncruces/go-sqlite3"
	sqlitedriver "github.com/ncruces/go-sqlite3/driver"
)

// sqliteConn is a connection to SQLite, on which a statement runs as soon as it is sent. It bypasses database/sql,
// whose overhead for a small statement is more than SQLite's own work.
type sqliteConn struct {
	sqlConn    *sql.Conn
	raw        *sqlite3.Conn
	statements map[string]*sqlite3.Stmt
	// writes counts the statements that may have changed something.
	writes int
}

func openSQLiteConn(ctx context.Context, db *sql.DB, settings string) (conn, error) {
	sqlConn, err := db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	c := &sqliteConn{sqlConn: sqlConn, statements: map[string]*sqlite3.Stmt{}}
	if err := sqlConn.Raw(func(d any) error { c.raw = d.(sqlitedriver.Conn).Raw(); return c.raw.Exec(settings) }); err != nil {
		c.close()
		return nil, err
	}
	return c, nil
}

// toSQLiteSyntax rewrites the parameters of a query. SQLite numbers $2 by where it first occurs, but ?2 by its number.
// It also plans a statement again whenever a bare LIMIT parameter is bound, which "0 +" prevents.
var toSQLiteSyntax = strings.NewReplacer("LIMIT $", "LIMIT 0 + ?", "$", "?").Replace

func (c *sqliteConn) send(s statement) (err error) {
	defer func() {
		p := recover()
		if failure, ok := p.(error); ok && failure.Error() == "sqlite3: out of memory" { // the library panics with this
			err = failure
		} else if p != nil {
			panic(p)
		}
	}()
	prepared := c.statements[s.query]
	if prepared == nil {
		if prepared, _, err = c.raw.PrepareFlags(toSQLiteSyntax(s.query), sqlite3.PREPARE_PERSISTENT); err != nil {
			return err
		}
		c.statements[s.query] = prepared
	}
	if !prepared.ReadOnly() {
		c.writes++
	}
	defer func() { err = cmp.Or(err, prepared.Reset(), prepared.ClearBindings()) }()
	for n, arg := range s.args {
		if err := bind(prepared, n+1, arg); err != nil {
			return err
		}
	}
	for prepared.Step() {
		for n, dest := range s.dest {
			scan(prepared, n, dest)
		}
		if s.onRow != nil {
			s.onRow()
		}
	}
	return prepared.Err()
}

func bind(s *sqlite3.Stmt, n int, arg any) error {
	switch v := reflect.ValueOf(arg); v.Kind() {
	case reflect.Invalid:
		return s.BindNull(n)
	case reflect.Bool:
		return s.BindBool(n, v.Bool())
	case reflect.Int, reflect.Int64:
		return s.BindInt64(n, v.Int())
	case reflect.String:
		return s.BindText(n, v.String())
	case reflect.Slice:
		return s.BindBlob(n, v.Bytes())
	}
	return fmt.Errorf("a %T cannot be stored", arg)
}

func scan(s *sqlite3.Stmt, n int, dest any) {
	switch v := reflect.ValueOf(dest).Elem(); v.Kind() {
	case reflect.Bool:
		v.SetBool(s.ColumnBool(n))
	case reflect.Int, reflect.Int64:
		v.SetInt(s.ColumnInt64(n))
	case reflect.String:
		v.SetString(s.ColumnText(n))
	case reflect.Slice:
		v.SetBytes(s.ColumnBlob(n, nil))
	default:
		switch value := dest.(*any); s.ColumnType(n) {
		case sqlite3.INTEGER:
			*value = s.ColumnInt64(n)
		case sqlite3.TEXT:
			*value = s.ColumnText(n)
		case sqlite3.BLOB:
			*value = s.ColumnBlob(n, []byte{})
		default:
			*value = nil
		}
	}
}

func (c *sqliteConn) begin(query string) error { return c.send(statement{query: query}) }
func (c *sqliteConn) commit() error            { return c.send(statement{query: "COMMIT"}) }
func (c *sqliteConn) flush() error             { return nil }
func (c *sqliteConn) allowSlow(time.Duration)  {}
func (c *sqliteConn) ping()                    {}
func (c *sqliteConn) hasResponded() bool       { return true }

// isBroken is called between transactions, when one can still be open only if its rollback failed.
func (c *sqliteConn) isBroken() bool { return !c.raw.GetAutocommit() }

func (c *sqliteConn) rollback() {
	if !c.raw.GetAutocommit() {
		_ = c.raw.Exec("ROLLBACK")
	}
}

func (c *sqliteConn) close() {
	for _, s := range c.statements {
		_ = s.Close()
	}
	discard(c.sqlConn)
}

// discard closes a connection, whatever its state, so that database/sql does not reuse it.
func discard(c *sql.Conn) { _ = c.Raw(func(any) error { return driver.ErrBadConn }) }
