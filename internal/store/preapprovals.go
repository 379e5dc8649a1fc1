package store

import (
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// PutPreApproval stores a new pre-approval, or its use or withdrawal.
func (tx *WriteTx) PutPreApproval(a *kernel.PreApproval) {
	var usableUntil any
	if a.UsedBy == "" && a.WithdrawnAt.IsZero() {
		usableUntil = micros(a.ExpiresAt)
	}
	tx.exec(`INSERT INTO advances (id, key, usable_until, body) VALUES ($1, $2, $3, $4) ON CONFLICT (id) DO UPDATE SET usable_until = $3, body = $4`,
		a.ID, a.Key, usableUntil, canon.Encode(a))
}

// PreApproval returns the pre-approval with this id, usable or not, or nil.
func (tx *ReadTx) PreApproval(id string) (*kernel.PreApproval, error) {
	return queryRecord[kernel.PreApproval](tx, `SELECT body FROM advances WHERE id = $1`, id)
}

// PreApprovals returns one page of everyone's pre-approvals, newest first.
func (tx *ReadTx) PreApprovals(cursor int64, limit int) ([]*kernel.PreApproval, int64, error) {
	return queryPage[kernel.PreApproval](tx, limit,
		`SELECT seq, body FROM advances WHERE seq < $1 ORDER BY seq DESC LIMIT $2`, upperBound(cursor), limit+1)
}

// UsablePreApprovals returns those that are not used, withdrawn or expired, oldest first.
func (tx *ReadTx) UsablePreApprovals() ([]*kernel.PreApproval, error) {
	return queryRecords[kernel.PreApproval](tx, `SELECT body FROM advances WHERE usable_until > $1 ORDER BY seq`, micros(tx.Now()))
}

// queuePreApprovals requests the usable pre-approvals with one key, oldest first. A key belongs to one consequence, so
// the lock on that consequence covers them.
func (tx *ReadTx) queuePreApprovals(key string, all *[]*kernel.PreApproval) {
	queueRecords(tx, func(a *kernel.PreApproval) { *all = append(*all, a) },
		`SELECT body FROM advances WHERE key = $1 AND usable_until > $2 ORDER BY seq LIMIT 200`, key, micros(tx.Now()))
}

// WithdrawPreApproval stores and records a withdrawal. Its only error is the kernel's refusal to withdraw one that is no
// longer usable. Nothing is written then, and the transaction may go on.
func (tx *WriteTx) WithdrawPreApproval(a *kernel.PreApproval, by string) (*kernel.PreApproval, error) {
	withdrawn, event, err := a.Withdraw(by, tx.Now())
	if err == nil {
		tx.PutPreApproval(withdrawn)
		tx.Record(event)
	}
	return withdrawn, err
}

// WithdrawPreApprovals withdraws every usable pre-approval with this key.
func (tx *WriteTx) WithdrawPreApprovals(key, by string) error {
	usable, err := queryRecords[kernel.PreApproval](tx.ReadTx,
		`SELECT body FROM advances WHERE key = $1 AND usable_until > $2 ORDER BY seq`, key, micros(tx.Now()))
	if err != nil {
		return err
	}
	for _, a := range usable {
		if _, err := tx.WithdrawPreApproval(a, by); err != nil {
			return err
		}
	}
	return nil
}
