package store

import (
	"cmp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// IdempotencyRecord is the decision that a request with an Idempotency-Key got.
type IdempotencyRecord struct {
	// Request is the digest of the request.
	Request  string       `json:"request"`
	Decision api.Decision `json:"decision"`
	Intent   string       `json:"intent,omitempty"`
}

// IdempotencyRecord returns the record of a grant's idempotency key, or nil if the key is unused. It locks the key.
func (tx *ReadTx) IdempotencyRecord(grant, key string) (*IdempotencyRecord, error) {
	tx.lock(grant + " " + key)
	plain := hashName("key", key)
	erased := tx.dataKey().Digest(plain)
	return queryRecord[IdempotencyRecord](tx, `SELECT body FROM request_keys WHERE grant_id = $1 AND key IN ($2, $3)`, grant, plain, erased)
}

// PutIdempotencyRecord stores or replaces the record of a grant's idempotency key.
func (tx *WriteTx) PutIdempotencyRecord(grant, key string, r IdempotencyRecord) {
	tx.exec(`INSERT INTO request_keys (grant_id, key, body, subject) VALUES ($1, $2, $3, $4) ON CONFLICT (grant_id, key) DO UPDATE SET body = $3`,
		grant, hashName("key", key), canon.Encode(r), cmp.Or(r.Intent, r.Decision.Candidate))
}

// eraseIdempotencyRecords erases the stored decisions of the requests that led to an intent or a candidate.
func (tx *WriteTx) eraseIdempotencyRecords(subject string) error {
	type rowKey struct{ grant, key string }
	var row rowKey
	var body []byte
	records := map[rowKey]*IdempotencyRecord{}
	err := tx.query(`SELECT grant_id, key, body FROM request_keys WHERE subject = $1`, []any{subject}, []any{&row.grant, &row.key, &body}, func() {
		records[row] = decode[IdempotencyRecord](tx.ReadTx, body)
	})
	if err != nil {
		return err
	}
	for row, r := range records {
		r.Decision = kernel.EraseDecision(r.Decision)
		tx.exec(`UPDATE request_keys SET key = $3, body = $4 WHERE grant_id = $1 AND key = $2`,
			row.grant, row.key, tx.dataKey().Digest(row.key), tx.encrypt(r, IdempotencyRecord{Decision: r.Decision, Intent: r.Intent}))
	}
	return nil
}
