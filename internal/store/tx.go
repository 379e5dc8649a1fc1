package store

import (
	"cmp"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
)

// ReadTx is a transaction that can only read. It is valid only inside the function that it was passed to.
//
// A method that looks for one record returns nil and no error if there is none. If a method returns an error, its other
// results mean nothing and the caller must return the error. The first database error fails the whole transaction, as
// with [bufio.Writer]: every later read returns it, and so does [Store.Read] or [Store.Write].
//
// A method that returns a page takes a cursor, which is zero for the first page. It returns the cursor of the next page,
// which is zero after the last.
//
// Where a method says that it locks, it does so only as part of a [WriteTx], until that transaction ends.
type ReadTx struct {
	store *Store
	conn  conn
	err   error // the first database error

	inWrite    bool
	takesLocks bool // other writes run concurrently with this one
	heldLocks  []string

	newKey         datakey.Key // a data key that this transaction has created
	now            *int64      // nil until it is requested, and zero until the database has answered
	clock          clockSample
	rolloutVersion *string // nil until it is requested
	meters         map[string]*meterState
	logHashes      map[int64][]byte // the hashes column of the log, by position
	server         string           // identifies the PostgreSQL server that runs the transaction
}

// WriteTx is a transaction that can also write. Pass its ReadTx field to a function that only reads.
//
// A method that returns no error queues its statements, so that they share a round trip with the next read or with the
// commit. If one fails, that read or [Store.Write] returns the error. Later reads see the queued writes.
type WriteTx struct {
	*ReadTx

	// These take effect after the commit.
	signals          []string
	events           []kernel.Event
	wakeAt, wakeFrom time.Time // the alarm is set for their difference
	commit           Commit
}

func newReadTx(s *Store, c conn) *ReadTx {
	return &ReadTx{store: s, conn: c, meters: map[string]*meterState{}, logHashes: map[int64][]byte{}}
}

func newWriteTx(s *Store, c conn, takesLocks bool) *WriteTx {
	tx := &WriteTx{ReadTx: newReadTx(s, c)}
	tx.inWrite, tx.takesLocks = true, takesLocks
	return tx
}

// fail records an error as the transaction's, unless it already has one. It does nothing with nil.
func (tx *ReadTx) fail(err error) { tx.err = cmp.Or(tx.err, err) }

// result prefers the database's error to an operation's, which may be only its consequence.
func (tx *ReadTx) result(opErr error) error { return cmp.Or(tx.err, opErr) }

// Now returns the database's time. It is constant within the transaction, except that it advances when a lock is taken.
// If the database cannot be asked, Now returns this process's time instead, and the transaction has failed.
func (tx *ReadTx) Now() time.Time {
	tx.queueNow()
	if *tx.now == 0 {
		if err := tx.flush(); err != nil {
			return time.Now().UTC()
		}
	}
	tx.sampleClock()
	return time.UnixMicro(*tx.now).UTC()
}

// queueNow requests the time. Intents and grants that are read after it are adjusted for steps of the clock.
func (tx *ReadTx) queueNow() {
	if tx.now != nil {
		return
	}
	tx.now = new(int64)
	tx.startSample()
	if tx.err == nil {
		tx.err = tx.store.backend.now(tx.conn, tx.now)
	}
}

// exec queues a statement that returns no rows.
func (tx *WriteTx) exec(query string, args ...any) { tx.queueQuery(query, args, nil, nil) }

// insert adds rows, given as one flat list of values. Each statement stays prepared, so to keep them few, the number of
// rows in one is a power of two up to 64.
func (tx *WriteTx) insert(table, columns string, values []any) {
	width := strings.Count(columns, ",") + 1
	for len(values) > 0 {
		count := width << (bits.Len(uint(min(len(values)/width, 64))) - 1)
		placeholders := make([]string, count)
		for n := range placeholders {
			placeholders[n] = "$" + strconv.Itoa(n+1)
		}
		var tuples []string
		for tuple := range slices.Chunk(placeholders, width) {
			tuples = append(tuples, strings.Join(tuple, ", "))
		}
		tx.exec(`INSERT INTO `+table+` (`+columns+`) VALUES (`+strings.Join(tuples, "), (")+`)`, values[:count]...)
		values = values[count:]
	}
}

// queueQuery is [ReadTx.query] without waiting for the rows. They have arrived once a flush has returned nil.
func (tx *ReadTx) queueQuery(query string, args, dest []any, onRow func()) {
	if tx.err == nil {
		tx.fail(tx.conn.send(statement{query, args, dest, onRow}))
	}
}

// flush waits for every queued statement, and returns the transaction's error.
func (tx *ReadTx) flush() error {
	if tx.err == nil {
		tx.fail(tx.conn.flush())
	}
	return tx.err
}

// query scans each row into dest and then calls onRow, which may be nil.
func (tx *ReadTx) query(query string, args, dest []any, onRow func()) error {
	tx.queueQuery(query, args, dest, onRow)
	return tx.flush()
}

// queryColumn returns the first column of every row.
func queryColumn[T any](tx *ReadTx, query string, args ...any) (all []T, err error) {
	var value T
	if err := tx.query(query, args, []any{&value}, func() { all = append(all, value) }); err != nil {
		return nil, err
	}
	return all, nil
}

// queryValue returns the first column of the first row, or the zero value if there is no row.
func queryValue[T any](tx *ReadTx, query string, args ...any) (T, error) {
	return first(queryColumn[T](tx, query, args...))
}

// queueRecords queues a query for JSON bodies. Each is decoded and passed to keep.
func queueRecords[T any](tx *ReadTx, keep func(*T), query string, args ...any) {
	var body []byte
	tx.queueQuery(query, args, []any{&body}, func() { keep(decode[T](tx, body)) })
}

// queryRecords decodes the JSON body in each row.
func queryRecords[T any](tx *ReadTx, query string, args ...any) (all []*T, err error) {
	queueRecords(tx, func(record *T) { all = append(all, record) }, query, args...)
	if err := tx.flush(); err != nil {
		return nil, err
	}
	return all, nil
}

// queryRecord decodes the JSON body in the first row. It returns nil if there is no row.
func queryRecord[T any](tx *ReadTx, query string, args ...any) (*T, error) {
	return first(queryRecords[T](tx, query, args...))
}

func first[T any](values []T, err error) (value T, _ error) {
	if len(values) > 0 {
		value = values[0]
	}
	return value, err
}

// decode decrypts and decodes a body. It is for row callbacks: if it fails, the query returns the error.
func decode[T any](tx *ReadTx, body []byte) *T {
	record := new(T)
	plain, err := tx.decrypt(body)
	if err == nil {
		err = canon.Decode(plain, record)
	}
	tx.fail(err)
	tx.adjustForClockSteps(record)
	return record
}

// micros converts a time to its stored form. The zero time is NULL.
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

func boolToInt(set bool) int {
	if set {
		return 1
	}
	return 0
}
