package store

import (
	"context"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Erase takes a story's content out of every table, and says how many events had any.
// Its intent, if it has one, is given as it is to be kept.
func (tx *Tx) Erase(story string, erased *kernel.Intent) (events int) {
	if erased != nil {
		tx.exec(`UPDATE intents SET body = $2 WHERE id = $1`, story, canon.Encode(erased))
	}
	var grant, key string
	var body []byte
	keyed := map[[2]string]*Keyed{}
	tx.each(`SELECT grant_id, key, body FROM request_keys WHERE subject = $1`, []any{story}, []any{&grant, &key, &body}, func() {
		keyed[[2]string{grant, key}] = decode[Keyed](tx, body)
	})
	for at, k := range keyed {
		k.Decision = kernel.EraseDecision(k.Decision)
		tx.exec(`UPDATE request_keys SET body = $3 WHERE grant_id = $1 AND key = $2`, at[0], at[1], canon.Encode(k))
	}
	tx.exec(`UPDATE stories SET erased = 1 WHERE id = $1`, story)
	return len(column[int64](tx, `UPDATE events SET salt = NULL, content = NULL WHERE subject = $1 AND content IS NOT NULL RETURNING seq`, story))
}

// Scrub has the database let go of the copies that it keeps of erased content, as far as it
// can be asked to. It is not done while another reads, and must then be asked again.
func (s *Store) Scrub(ctx context.Context) (done bool, err error) { return s.engine.scrub(ctx) }
