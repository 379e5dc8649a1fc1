package store

import (
	"cmp"
	"time"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
)

// LiveRootGrants lists the root grants that have neither expired nor been revoked, oldest first.
func (tx *txn) LiveRootGrants() []*kernel.Grant {
	return queryRecords[kernel.Grant](tx, `SELECT body FROM grants WHERE id = root AND ends_at > $1 ORDER BY seq`, micros(tx.Now()))
}

// RemovedAt is when a person was last removed, or zero if they never were.
func (tx *txn) RemovedAt(person string) (at time.Time) {
	var body []byte
	tx.query(`SELECT body FROM events WHERE subject = $1 ORDER BY seq`, []any{person}, []any{&body}, func() {
		e, err := evidence.ParseEvent(body)
		tx.err = cmp.Or(tx.err, err)
		if e.Type == evidence.PersonRemoved {
			at = e.Time
		}
	})
	return at
}

// DeleteSignIn forgets the tokens that have been seen of a provider's person.
func (tx *txn) DeleteSignIn(person string) { tx.exec(`DELETE FROM sign_ins WHERE person = $1`, person) }
