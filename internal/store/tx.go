package store

import (
	"cmp"
	"fmt"
	"math/bits"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
)

// txn is one transaction. Its methods return no errors: after the first failure
// they do nothing and give zero values, and the transaction fails whatever its
// operation made of those. So nothing may be done with a value until the
// transaction has returned without an error.
type txn struct {
	store            *Store
	conn             conn
	writes           bool
	takesLocks       bool // other writes run beside it
	heldLocks        []string
	newKey           datakey.Key // the data key that it has made
	err              error
	now              *int64  // nil until it is asked for, and zero until the database has said
	rolloutVersion   *string // that of the rollout, once it has been asked for
	clock            clockSample
	meters           map[string]*meterState
	signals          []string
	events           []kernel.Event
	wakeAt, wakeFrom time.Time
	server           string // the identity of the PostgreSQL server that a write runs on
	commit           Commit
}

func (tx *txn) run(op func(*txn) error) error {
	return tx.guard(func(tx *txn) error {
		err := op(tx)
		if err == nil && tx.writes {
			tx.flushMeters()
		}
		return err
	})
}

// guard turns a panic into an error, and puts the database's own error first.
func (tx *txn) guard(op func(*txn) error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
		err = cmp.Or(tx.err, err)
	}()
	return op(tx)
}

// Now is the database's time. It stands still within the transaction.
func (tx *txn) Now() time.Time {
	tx.queueNow()
	if *tx.now == 0 {
		tx.flush()
	}
	tx.sampleClock()
	return time.UnixMicro(*tx.now).UTC()
}

func (tx *txn) queueNow() {
	if tx.now == nil {
		tx.now = new(int64)
		tx.startSample()
		if tx.err == nil {
			tx.err = tx.store.backend.now(tx.conn, tx.now)
		}
	}
}

// lock waits for other writes on these keys. An operation takes its locks in
// one order: its request key or errand; its run; an intent's consequence, fences and
// links, all at once; its case; and, as it commits, meters by name.
func (tx *txn) lock(keys ...string) {
	if !tx.takesLocks || tx.err != nil {
		return
	}
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return key == "" || slices.Contains(tx.heldLocks, key) })
	if len(keys) > 0 {
		// Time has passed, and whoever held the lock must not seem to come after us.
		tx.heldLocks, tx.now = append(tx.heldLocks, keys...), new(int64)
		tx.startSample()
		tx.err = tx.store.backend.lock(tx.conn, keys, tx.now)
	}
}

// exec has a statement run by the next read, or with the commit.
func (tx *txn) exec(query string, args ...any) { tx.queueQuery(query, args, nil, nil) }

// insert adds rows, whose values stand one after another. Its statements come in a few sizes only, since each stays prepared.
func (tx *txn) insert(table, columns string, values []any) {
	for width := strings.Count(columns, ",") + 1; len(values) > 0; {
		count := width << (bits.Len(uint(min(len(values)/width, 64))) - 1)
		marks := make([]string, count)
		for n := range marks {
			marks[n] = "$" + strconv.Itoa(n+1)
		}
		var tuples []string
		for tuple := range slices.Chunk(marks, width) {
			tuples = append(tuples, strings.Join(tuple, ", "))
		}
		tx.exec(`INSERT INTO `+table+` (`+columns+`) VALUES (`+strings.Join(tuples, "), (")+`)`, values[:count]...)
		values = values[count:]
	}
}

// queueQuery is [txn.query] for rows that are not needed until the next read or flush has returned.
func (tx *txn) queueQuery(query string, args, into []any, row func()) {
	if tx.err == nil {
		err := tx.conn.send(statement{query, args, into, row})
		tx.err = cmp.Or(tx.err, err)
	}
}

func (tx *txn) flush() {
	if tx.err == nil {
		err := tx.conn.flush()
		tx.err = cmp.Or(tx.err, err)
	}
}

// query scans every row into the same places, and calls row after each, unless that is nil.
func (tx *txn) query(query string, args, into []any, row func()) {
	tx.queueQuery(query, args, into, row)
	tx.flush()
}

// queueRecords has keep called with the body of each row, as [txn.queueQuery] does.
func queueRecords[T any](tx *txn, keep func(*T), query string, args ...any) {
	var body []byte
	tx.queueQuery(query, args, []any{&body}, func() { keep(decode[T](tx, body)) })
}

// queryColumn is the first column of every row.
func queryColumn[T any](tx *txn, query string, args ...any) (all []T) {
	var value T
	tx.query(query, args, []any{&value}, func() { all = append(all, value) })
	return all
}

// first is the first of some values, or the zero value.
func first[T any](values []T) (value T) {
	if len(values) > 0 {
		value = values[0]
	}
	return value
}

// queryRecords decodes the body that each row holds.
func queryRecords[T any](tx *txn, query string, args ...any) (all []*T) {
	queueRecords(tx, func(record *T) { all = append(all, record) }, query, args...)
	tx.flush()
	return all
}

func decode[T any](tx *txn, body []byte) *T {
	record := new(T)
	plain, err := tx.decrypt(body)
	if err == nil {
		err = canon.Decode(plain, record)
	}
	tx.err = cmp.Or(tx.err, err)
	tx.adjustForClockSteps(record)
	return record
}

func (tx *txn) setting(name string) string {
	return first(queryColumn[string](tx, `SELECT value FROM settings WHERE name = $1`, name))
}

func (tx *txn) putSetting(name, value string) {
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
