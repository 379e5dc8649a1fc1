package store

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// PutLastRead keeps a read that began at some time, unless it is nil or a later one is kept.
func (tx *txn) PutLastRead(r *kernel.LastRead, began time.Time) {
	if r != nil {
		tx.exec(`INSERT INTO last_reads (grant_id, resources, read_at, body) VALUES ($1, $2, $3, $4)
			ON CONFLICT (grant_id, resources) DO UPDATE SET read_at = $3, body = $4 WHERE last_reads.read_at <= $3`,
			r.Grant, tx.resourcesDigest(r.Resources), micros(began), canon.Encode(r))
	}
}

func (tx *txn) lastRead(grant string, resources []string) *kernel.LastRead {
	found := first(queryRows[kernel.LastRead](tx, `SELECT read_at, body FROM last_reads WHERE grant_id = $1 AND resources = $2`, grant, tx.resourcesDigest(resources)))
	if found.record == nil {
		return nil
	}
	for _, resource := range resources {
		found.record.Later = append(found.record.Later, queryColumn[api.State](tx, `SELECT DISTINCT i.state FROM places p JOIN intents i ON i.seq = p.intent
			WHERE p.fence = `+fenceSeqSQL+` AND p.since > $2 AND i.grant_id = $3 AND i.phase > 0`, tx.fenceKey(resource), found.seq, grant)...)
	}
	return found.record
}

func (tx *txn) resourcesDigest(resources []string) string {
	return tx.dataKey().Digest(canon.Digest("resources", resources))
}
