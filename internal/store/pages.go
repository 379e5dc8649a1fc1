package store

import (
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/kernel"
)

// MaxPageMemory is the [pace.Weight] of intents after which a page for a person is cut short. Agents choose how large they are.
const MaxPageMemory = 24 << 20

// intentPageLoader loads the intents of one page.
type intentPageLoader struct {
	tx     *txn
	weight int64
}

func (p *intentPageLoader) isFull() bool { return p.weight >= MaxPageMemory }

// load is [queryRows], except that it decodes no more rows once the page is full.
func (p *intentPageLoader) load(query string, args ...any) (rows []seqRow[kernel.Intent]) {
	var seq int64
	var body []byte
	p.tx.query(query, args, []any{&seq, &body}, func() {
		if !p.isFull() {
			p.weight += ratelimit.MemoryCost(body)
			rows = append(rows, seqRow[kernel.Intent]{seq, decode[kernel.Intent](p.tx, body)})
		}
	})
	return rows
}
