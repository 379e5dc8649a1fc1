package store

import (
	"context"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Erase takes a story's content out of every table, and says how many events had any.
// Its intent, if it has one, is given as it is to be kept.
func (tx *txn) Erase(story string, erased *kernel.Intent) (events int) {
	tx.rekeyDigests(story, erased)
	tx.exec(`UPDATE stories SET erased = 1 WHERE id = $1`, story)
	return len(queryColumn[int64](tx, `UPDATE events SET salt = NULL, content = NULL WHERE subject = $1 AND content IS NOT NULL RETURNING seq`, story))
}

// rekeyDigests rewrites what stays of an erased story, so that none of its digests confirms a guess without
// the data key. Until then they stay plain, and losing that key makes no duplicate go unnoticed.
func (tx *txn) rekeyDigests(story string, erased *kernel.Intent) {
	key := tx.dataKey()
	if erased != nil {
		tx.exec(`UPDATE intents SET consequence = $2, body = $3 WHERE id = $1`, story, tx.consequenceColumn(erased), tx.encodeIntent(erased))
	}
	if a := tx.PreApproval(story); a != nil {
		a.Key, a.StateHash = key.Digest(a.Key), ""
		tx.exec(`UPDATE advances SET key = $2, body = $3 WHERE id = $1`, story, a.Key, canon.Encode(a))
	}
	tx.eraseIdempotencyRecords(story)
	seq := first(queryColumn[int64](tx, `SELECT seq FROM stories WHERE id = $1`, story))
	for _, mark := range queryColumn[string](tx, `SELECT mark FROM marks WHERE story = $1`, seq) {
		if !datakey.IsKeyed(mark) {
			tx.exec(`DELETE FROM marks WHERE mark = $1 AND story = $2`, mark, seq)
			tx.exec(`INSERT INTO marks (mark, story) VALUES ($1, $2) ON CONFLICT DO NOTHING`, key.Digest(mark), seq)
		}
	}
}

// eraseIdempotencyRecords erases the decisions that a story's requests got under their idempotency keys.
func (tx *txn) eraseIdempotencyRecords(story string) {
	var grant, key string
	var body []byte
	keyed := map[[2]string]*IdempotencyRecord{}
	tx.query(`SELECT grant_id, key, body FROM request_keys WHERE subject = $1`, []any{story}, []any{&grant, &key, &body}, func() {
		keyed[[2]string{grant, key}] = decode[IdempotencyRecord](tx, body)
	})
	for at, k := range keyed {
		k.Decision = kernel.EraseDecision(k.Decision)
		tx.exec(`UPDATE request_keys SET key = $3, body = $4 WHERE grant_id = $1 AND key = $2`,
			at[0], at[1], tx.dataKey().Digest(at[1]), tx.encrypt(k, IdempotencyRecord{Decision: k.Decision, Intent: k.Intent}))
	}
}

// Scrub has the database let go of the copies that it keeps of erased content, as far as it
// can be asked to. It is not done while another reads, and must then be asked again.
func (s *Store) Scrub(ctx context.Context) (done bool, err error) { return s.backend.scrub(ctx) }
