package store

import (
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/kernel"
)

// MaxPageMemory is the [pace.Weight] of intents after which a page for a person is cut short. Agents choose how large they are.
const MaxPageMemory = 24 << 20

// intentPage loads the intents of one page.
type intentPage struct {
	tx     *Tx
	weight int64
}

func (p *intentPage) full() bool { return p.weight >= MaxPageMemory }

// load is [numbered], except that it decodes no more rows once the page is full.
func (p *intentPage) load(query string, args ...any) (rows []row[kernel.Intent]) {
	var seq int64
	var body []byte
	p.tx.each(query, args, []any{&seq, &body}, func() {
		if !p.full() {
			p.weight += ratelimit.Weight(body)
			rows = append(rows, row[kernel.Intent]{seq, decode[kernel.Intent](p.tx, body)})
		}
	})
	return rows
}
