package store

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Halts returns the halts that are in force, ordered by connector.
func (tx *ReadTx) Halts() (all []api.Halt, err error) {
	tx.queueHalts(&all)
	err = tx.flush()
	return all, err
}

func (tx *ReadTx) queueHalts(all *[]api.Halt) {
	queueRecords(tx, func(h *api.Halt) { *all = append(*all, *h) }, `SELECT body FROM halts ORDER BY connector`)
}

// PutHalt stores a halt, replacing any on the same connector. Call it in an exclusive write, so that no gate misses it.
func (tx *WriteTx) PutHalt(h api.Halt) {
	tx.exec(`INSERT INTO halts (connector, body) VALUES ($1, $2) ON CONFLICT (connector) DO UPDATE SET body = $2`, h.Connector, canon.Encode(h))
}

// DeleteHalt lifts a halt. Call [WriteTx.RequeueAll] too, or the intents that it held back keep waiting.
func (tx *WriteTx) DeleteHalt(connector string) {
	tx.exec(`DELETE FROM halts WHERE connector = $1`, connector)
}
