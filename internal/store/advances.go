package store

import (
	"cmp"
	"math"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// PutAdvance keeps an approval given in advance, or its use or withdrawal.
func (tx *Tx) PutAdvance(a *kernel.Advance) {
	var usable any
	if a.UsedBy == "" && a.WithdrawnAt.IsZero() {
		usable = micros(a.ExpiresAt)
	}
	tx.exec(`INSERT INTO advances (id, key, usable_until, body) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET usable_until = $3, body = $4`,
		a.ID, a.Key, usable, canon.Encode(a))
}

// Advance is the one with this id, or nil.
func (tx *Tx) Advance(id string) *kernel.Advance {
	return first(records[kernel.Advance](tx, `SELECT body FROM advances WHERE id = $1`, id))
}

// Advances is one page of them, newest first.
func (tx *Tx) Advances(cursor int64, limit int) ([]*kernel.Advance, int64) {
	return page(numbered[kernel.Advance](tx, `SELECT seq, body FROM advances WHERE seq < $1 ORDER BY seq DESC LIMIT $2`, cmp.Or(cursor, math.MaxInt64), limit+1), limit)
}

// UsableAdvances is those that are neither used, withdrawn nor expired.
func (tx *Tx) UsableAdvances() []*kernel.Advance {
	return records[kernel.Advance](tx, `SELECT body FROM advances WHERE usable_until > $1 ORDER BY seq`, micros(tx.Now()))
}

// askAdvances asks for those of one key, oldest first. One key is one consequence, whose lock covers them.
func (tx *Tx) askAdvances(key string, all *[]*kernel.Advance) {
	askRecord(tx, func(a *kernel.Advance) { *all = append(*all, a) },
		`SELECT body FROM advances WHERE key = $1 AND usable_until > $2 ORDER BY seq LIMIT 200`, key, micros(tx.Now()))
}

// Withdraw ends an approval in advance, unless it has been used or has ended.
func (tx *Tx) Withdraw(a *kernel.Advance, by string) (*kernel.Advance, error) {
	withdrawn, event, err := a.Withdraw(by, tx.Now())
	if err == nil {
		tx.PutAdvance(withdrawn)
		tx.Record(event)
	}
	return withdrawn, err
}

// WithdrawAdvances ends all the usable approvals in advance of one key.
func (tx *Tx) WithdrawAdvances(key, by string) error {
	for _, a := range records[kernel.Advance](tx, `SELECT body FROM advances WHERE key = $1 AND usable_until > $2 ORDER BY seq`, key, micros(tx.Now())) {
		if _, err := tx.Withdraw(a, by); err != nil {
			return err
		}
	}
	return nil
}
