package store

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// PutLastRead stores a grant's read of some resources, which began at the given time. It does nothing if r is nil or a
// later read is stored.
func (tx *WriteTx) PutLastRead(r *kernel.LastRead, began time.Time) {
	if r != nil {
		tx.exec(`INSERT INTO last_reads (grant_id, resources, read_at, body) VALUES ($1, $2, $3, $4)
			ON CONFLICT (grant_id, resources) DO UPDATE SET read_at = $3, body = $4 WHERE last_reads.read_at <= $3`,
			r.Grant, tx.resourcesDigest(r.Resources), micros(began), canon.Encode(r))
	}
}

// loadLastRead loads the grant's last read of the resources, with the states of its own changes to them since then.
func (tx *ReadTx) loadLastRead(q kernel.FactQuery, f *kernel.Facts) error {
	if q.LastRead == nil {
		return nil
	}
	row, err := first(queryRows[kernel.LastRead](tx, `SELECT read_at, body FROM last_reads WHERE grant_id = $1 AND resources = $2`,
		q.Grant, tx.resourcesDigest(q.LastRead)))
	if err != nil || row.record == nil {
		return err
	}
	f.LastRead = row.record
	readAt := row.seq
	for _, resource := range q.LastRead {
		states, err := queryColumn[api.State](tx, `SELECT DISTINCT i.state FROM places p JOIN intents i ON i.seq = p.intent
			WHERE p.fence = `+fenceSeqSQL+` AND p.since > $2 AND i.grant_id = $3 AND i.phase > 0`, tx.fenceKey(resource), readAt, q.Grant)
		if err != nil {
			return err
		}
		f.LastRead.Later = append(f.LastRead.Later, states...)
	}
	return nil
}

func (tx *ReadTx) resourcesDigest(resources []string) string {
	return tx.dataKey().Digest(canon.Digest("resources", resources))
}
