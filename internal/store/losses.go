package store

import (
	"time"

	"github.com/doorsill/doorsill/internal/canon"
)

const lossesSetting = "losses"

// Losses is what the database knows of history that it has lost.
type Losses struct {
	// Times is when each loss was found, oldest first.
	Times []time.Time `json:"times"`
	// Open says that nobody has resumed sending since the last.
	Open bool `json:"open,omitzero"`
}

// Since reports whether a loss has been found after this time.
func (l Losses) Since(t time.Time) bool { return len(l.Times) > 0 && l.Times[len(l.Times)-1].After(t) }

// Losses is zero for a database that is whole, as far as is known.
func (tx *Tx) Losses() (losses Losses) {
	askSetting(tx, lossesSetting, func(l *Losses) { losses = *l })
	tx.flush()
	return losses
}

// AddLoss notes that history has been found lost, and notifies these outlets. What was lost may be a sign-out, so it ends every pass.
func (tx *Tx) AddLoss(outlets []string) {
	tx.set(lossesSetting, string(canon.Encode(Losses{Times: append(tx.Losses().Times, tx.Now()), Open: true})))
	tx.exec(`DELETE FROM passes`)
	tx.exec(`DELETE FROM outbox WHERE intent = $1`, lossNotice)
	tx.notify(lossNotice, "", outlets)
}

// CloseLoss notes that a person has resumed sending.
func (tx *Tx) CloseLoss() {
	losses := tx.Losses()
	if losses.Open {
		tx.set(lossesSetting, string(canon.Encode(Losses{Times: losses.Times})))
		tx.exec(`DELETE FROM outbox WHERE intent = $1`, lossNotice)
	}
}

// askSetting is [askRecord] for a setting that holds JSON.
func askSetting[T any](tx *Tx, name string, keep func(*T)) {
	var value string
	tx.ask(`SELECT value FROM settings WHERE name = $1`, []any{name}, []any{&value}, func() { keep(decode[T](tx, []byte(value))) })
}
