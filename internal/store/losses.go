package store

import (
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

const lossesSetting = "losses"

// Losses is what the database knows of history that it has lost.
type Losses struct {
	// Found is each loss, oldest first.
	Found []kernel.Loss `json:"found"`
	// Open says that nobody has resumed sending since the last.
	Open bool `json:"open,omitzero"`
}

// Last is zero if there has been none.
func (l Losses) Last() (last kernel.Loss) {
	if len(l.Found) > 0 {
		last = l.Found[len(l.Found)-1]
	}
	return last
}

// Losses is zero for a database that is whole, as far as is known.
func (tx *txn) Losses() (losses Losses) {
	queueSetting(tx, lossesSetting, func(l *Losses) { losses = *l })
	tx.flush()
	return losses
}

// AddLoss notes that history has been found lost, and notifies these outlets. What was lost may be a sign-out, so it ends every pass.
func (tx *txn) AddLoss(from time.Time, outlets []string) {
	losses := tx.Losses()
	losses.Found, losses.Open = append(losses.Found, kernel.Loss{At: tx.Now(), From: from, Steps: tx.clockSteps()}), true
	tx.putSetting(lossesSetting, string(canon.Encode(losses)))
	tx.exec(`DELETE FROM passes`)
	tx.exec(`DELETE FROM outbox WHERE intent = $1`, lossNotificationID)
	tx.enqueueNotifications(lossNotificationID, "", outlets)
}

// CloseLoss notes that a person has resumed sending.
func (tx *txn) CloseLoss() {
	losses := tx.Losses()
	if losses.Open {
		tx.putSetting(lossesSetting, string(canon.Encode(Losses{Found: losses.Found})))
		tx.exec(`DELETE FROM outbox WHERE intent = $1`, lossNotificationID)
	}
}

// queueSetting is [queueRecords] for a setting that holds JSON.
func queueSetting[T any](tx *txn, name string, keep func(*T)) {
	var value string
	tx.queueQuery(`SELECT value FROM settings WHERE name = $1`, []any{name}, []any{&value}, func() { keep(decode[T](tx, []byte(value))) })
}
