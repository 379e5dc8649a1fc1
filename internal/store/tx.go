package store

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"runtime/debug"
	"slices"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"

	"github.com/doorsill/doorsill/internal/canon"
)

// Tx is one transaction. Its methods return no errors: after the first failure
// they do nothing and give zero values, and the transaction fails whatever its
// operation made of those. So nothing may be done with a value until the
// transaction has returned without an error.
type Tx struct {
	store            *Store
	conn             *conn
	writes           bool
	locks            bool // other writes run beside it
	held             []string
	err              error
	now              time.Time
	signals          []string
	events           []kernel.Event
	wakeAt, wakeFrom time.Time
}

func (tx *Tx) run(op func(*Tx) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		err = cmp.Or(tx.err, err)
	}()
	return op(tx)
}

// Now is the database's time. It stands still within the transaction.
func (tx *Tx) Now() time.Time {
	if tx.now.IsZero() && tx.err == nil {
		var micros int64
		micros, tx.err = tx.store.engine.now(tx.conn)
		tx.now = time.UnixMicro(micros).UTC()
	}
	return tx.now
}

// lock waits for other writes on these keys. An operation takes its locks in
// one order: its request key or errand; its run; an intent's consequence, fences and
// links, all at once; its case; then meters by name.
func (tx *Tx) lock(keys ...string) {
	if !tx.locks || tx.err != nil {
		return
	}
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == "" || slices.Contains(tx.held, key) })
	if len(keys) > 0 {
		// Time has passed, and whoever held the lock must not seem to come after us.
		tx.err, tx.held, tx.now = tx.store.engine.lock(tx.conn, keys), append(tx.held, keys...), time.Time{}
	}
}

func (tx *Tx) exec(query string, args ...any) {
	if tx.err == nil {
		tx.err = tx.conn.exec(query, args...)
	}
}

// each scans every row into the same places, and calls row after each.
func (tx *Tx) each(query string, args []any, into []any, row func()) {
	if tx.err == nil {
		tx.err = tx.conn.each(query, args, into, row)
	}
}

// column is the first column of every row.
func column[T any](tx *Tx, query string, args ...any) (all []T) {
	var value T
	tx.each(query, args, []any{&value}, func() { all = append(all, value) })
	return all
}

// first is the first of some values, or the zero value.
func first[T any](values []T) (value T) {
	if len(values) > 0 {
		value = values[0]
	}
	return value
}

// records decodes the body that each row holds.
func records[T any](tx *Tx, query string, args ...any) (all []*T) {
	for _, body := range column[[]byte](tx, query, args...) {
		all = append(all, decode[T](tx, body))
	}
	return all
}

func decode[T any](tx *Tx, body []byte) *T {
	record := new(T)
	tx.err = cmp.Or(tx.err, canon.Decode(body, record))
	return record
}

func (tx *Tx) setting(name string) string {
	return first(column[string](tx, `SELECT value FROM settings WHERE name = $1`, name))
}

func (tx *Tx) set(name, value string) {
	tx.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
}

// micros is a time as it is stored, with NULL for zero.
func micros(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMicro()
}

func nullable(text string) any {
	if text == "" {
		return nil
	}
	return text
}

// conn is one connection, with its prepared statements.
type conn struct {
	*sql.Conn
	ctx        context.Context
	spell      func(query string) string
	statements map[string]*sql.Stmt
}

func (c *conn) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = c.statements[query]; statement == nil {
		if statement, err = c.PrepareContext(c.ctx, c.spell(query)); err == nil {
			c.statements[query] = statement
		}
	}
	return statement, err
}

func (c *conn) exec(query string, args ...any) error {
	statement, err := c.prepare(query)
	if err == nil {
		_, err = statement.ExecContext(c.ctx, args...)
	}
	return err
}

func (c *conn) each(query string, args, into []any, row func()) error {
	statement, err := c.prepare(query)
	if err != nil {
		return err
	}
	rows, err := statement.QueryContext(c.ctx, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		row()
	}
	return rows.Err()
}

// discard closes the connection for good, whatever state it is in.
func (c *conn) discard() {
	for _, statement := range c.statements {
		_ = statement.Close()
	}
	_ = c.Raw(func(any) error { return driver.ErrBadConn })
}
