package store

import (
	"cmp"
	"math"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/kernel"
)

// seqRow is a decoded record with the number in the first column of its row.
type seqRow[T any] struct {
	seq    int64
	record *T
}

func newestFirst[T any](a, b seqRow[T]) int { return cmp.Compare(b.seq, a.seq) }

// queryRows runs a query for a number and a JSON body.
func queryRows[T any](tx *ReadTx, query string, args ...any) (rows []seqRow[T], err error) {
	var seq int64
	var body []byte
	err = tx.query(query, args, []any{&seq, &body}, func() { rows = append(rows, seqRow[T]{seq, decode[T](tx, body)}) })
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// queryPage is [queryRows] for one page. The query must ask for limit+1 rows.
func queryPage[T any](tx *ReadTx, limit int, query string, args ...any) (page []*T, next int64, err error) {
	rows, err := queryRows[T](tx, query, args...)
	page, next = cutPage(rows, limit)
	return page, next, err
}

// cutPage returns up to limit records. If there are more rows, it also returns the cursor of the next page.
func cutPage[T any](rows []seqRow[T], limit int) (page []*T, next int64) {
	if len(rows) > limit {
		rows, next = rows[:limit], rows[limit-1].seq
	}
	for _, r := range rows {
		page = append(page, r.record)
	}
	return page, next
}

// upperBound returns the exclusive bound of a page that is listed newest first.
func upperBound(cursor int64) int64 { return cmp.Or(cursor, math.MaxInt64) }

// maxPageMemory is the [ratelimit.MemoryCost] at which a page of intents for a person is cut short. A limit on their
// number is not enough, because agents choose how large an intent is.
const maxPageMemory = 24 << 20

// intentPageLoader loads the intents of one page, within [maxPageMemory].
type intentPageLoader struct {
	tx     *ReadTx
	memory int64
}

func (p *intentPageLoader) isFull() bool { return p.memory >= maxPageMemory }

// load is [queryRows], except that it decodes no more rows once the page is full.
func (p *intentPageLoader) load(query string, args ...any) (rows []seqRow[kernel.Intent], err error) {
	var seq int64
	var body []byte
	err = p.tx.query(query, args, []any{&seq, &body}, func() {
		if !p.isFull() {
			p.memory += ratelimit.MemoryCost(body)
			rows = append(rows, seqRow[kernel.Intent]{seq, decode[kernel.Intent](p.tx, body)})
		}
	})
	return rows, err
}
