package store

import (
	"context"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Erase removes the content of a search entry from every table, and returns how many events had any. If the entry is an
// intent, pass the result of [kernel.Erase] as erased. The caller must hold [WriteTx.LockLog], record the erasure, and
// call [Store.Scrub] after the commit.
func (tx *WriteTx) Erase(id string, erased *kernel.Intent) (events int, err error) {
	if err := tx.rekeyDigests(id, erased); err != nil {
		return 0, err
	}
	tx.exec(`UPDATE stories SET erased = 1 WHERE id = $1`, id)
	seqs, err := queryColumn[int64](tx.ReadTx, `UPDATE events SET salt = NULL, content = NULL WHERE subject = $1 AND content IS NOT NULL RETURNING seq`, id)
	return len(seqs), err
}

// rekeyDigests hashes the remaining digests of an erased entry with the data key, so that nobody without that key can
// use them to confirm a guess at the content. Until erasure they stay plain, so that duplicates are still detected if
// the key is lost.
func (tx *WriteTx) rekeyDigests(id string, erased *kernel.Intent) error {
	key := tx.dataKey()
	if erased != nil {
		tx.exec(`UPDATE intents SET consequence = $2, body = $3 WHERE id = $1`, id, tx.consequenceColumn(erased), tx.encodeIntent(erased))
	}
	a, err := tx.PreApproval(id)
	if err != nil {
		return err
	}
	if a != nil {
		a.Key, a.StateHash = key.Digest(a.Key), ""
		tx.exec(`UPDATE advances SET key = $2, body = $3 WHERE id = $1`, id, a.Key, canon.Encode(a))
	}
	if err := tx.eraseIdempotencyRecords(id); err != nil {
		return err
	}
	seq, err := queryValue[int64](tx.ReadTx, `SELECT seq FROM stories WHERE id = $1`, id)
	if err != nil {
		return err
	}
	tags, err := queryColumn[string](tx.ReadTx, `SELECT mark FROM marks WHERE story = $1`, seq)
	for _, tag := range slices.DeleteFunc(tags, datakey.IsKeyed) {
		tx.exec(`DELETE FROM marks WHERE mark = $1 AND story = $2`, tag, seq)
		tx.exec(`INSERT INTO marks (mark, story) VALUES ($1, $2) ON CONFLICT DO NOTHING`, key.Digest(tag), seq)
	}
	return err
}

// Scrub asks the database to overwrite the copies that it keeps of erased content, as far as it can. If a reader
// prevents that, done is false and the caller must try again later.
func (s *Store) Scrub(ctx context.Context) (done bool, err error) { return s.backend.scrub(ctx) }
