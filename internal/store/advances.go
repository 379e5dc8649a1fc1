package store

import (
	"cmp"
	"math"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// PutPreApproval keeps an approval given in advance, or its use or withdrawal.
func (tx *txn) PutPreApproval(a *kernel.PreApproval) {
	var usable any
	if a.UsedBy == "" && a.WithdrawnAt.IsZero() {
		usable = micros(a.ExpiresAt)
	}
	tx.exec(`INSERT INTO advances (id, key, usable_until, body) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET usable_until = $3, body = $4`,
		a.ID, a.Key, usable, canon.Encode(a))
}

// PreApproval is the one with this id, or nil.
func (tx *txn) PreApproval(id string) *kernel.PreApproval {
	return first(queryRecords[kernel.PreApproval](tx, `SELECT body FROM advances WHERE id = $1`, id))
}

// PreApprovals is one page of them, newest first.
func (tx *txn) PreApprovals(cursor int64, limit int) ([]*kernel.PreApproval, int64) {
	return cutPage(queryRows[kernel.PreApproval](tx, `SELECT seq, body FROM advances WHERE seq < $1 ORDER BY seq DESC LIMIT $2`, cmp.Or(cursor, math.MaxInt64), limit+1), limit)
}

// UsablePreApprovals is those that are neither used, withdrawn nor expired.
func (tx *txn) UsablePreApprovals() []*kernel.PreApproval {
	return queryRecords[kernel.PreApproval](tx, `SELECT body FROM advances WHERE usable_until > $1 ORDER BY seq`, micros(tx.Now()))
}

// queuePreApprovals asks for those of one key, oldest first. One key is one consequence, whose lock covers them.
func (tx *txn) queuePreApprovals(key string, all *[]*kernel.PreApproval) {
	queueRecords(tx, func(a *kernel.PreApproval) { *all = append(*all, a) },
		`SELECT body FROM advances WHERE key = $1 AND usable_until > $2 ORDER BY seq LIMIT 200`, key, micros(tx.Now()))
}

// WithdrawPreApproval ends an approval in advance, unless it has been used or has ended.
func (tx *txn) WithdrawPreApproval(a *kernel.PreApproval, by string) (*kernel.PreApproval, error) {
	withdrawn, event, err := a.Withdraw(by, tx.Now())
	if err == nil {
		tx.PutPreApproval(withdrawn)
		tx.Record(event)
	}
	return withdrawn, err
}

// WithdrawPreApprovals ends all the usable approvals in advance of one key.
func (tx *txn) WithdrawPreApprovals(key, by string) error {
	for _, a := range queryRecords[kernel.PreApproval](tx, `SELECT body FROM advances WHERE key = $1 AND usable_until > $2 ORDER BY seq`, key, micros(tx.Now())) {
		if _, err := tx.WithdrawPreApproval(a, by); err != nil {
			return err
		}
	}
	return nil
}
