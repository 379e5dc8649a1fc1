package store

import (
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
)

const lossesSetting = "losses"

// Losses lists the times that the database was found to have lost history.
type Losses struct {
	// Found has each loss, oldest first.
	Found []kernel.Loss `json:"found"`
	// Open is true if nobody has resumed sending since the last loss.
	Open bool `json:"open,omitzero"`
}

// Last returns the latest loss, or the zero value if there has been none.
func (l Losses) Last() (last kernel.Loss) {
	if len(l.Found) > 0 {
		last = l.Found[len(l.Found)-1]
	}
	return last
}

// Losses returns the recorded losses. The zero value means that none has been detected.
func (tx *ReadTx) Losses() (Losses, error) { return jsonSetting[Losses](tx, lossesSetting) }

// AddLoss stores that history after from may be lost, and notifies these destinations. It deletes every console
// session, because a sign-out may be among what was lost. Call it in an exclusive write that also halts sending.
func (tx *WriteTx) AddLoss(from time.Time, destinations []string) {
	losses, err := tx.Losses()
	if err != nil {
		return // the commit returns it
	}
	loss := kernel.Loss{At: tx.Now(), From: from, Steps: tx.clockSteps()}
	tx.putJSONSetting(lossesSetting, Losses{Found: append(losses.Found, loss), Open: true})
	tx.exec(`DELETE FROM passes`)
	tx.deleteNotifications(lossNotificationID)
	tx.enqueueNotifications(lossNotificationID, "", destinations)
}

// CloseLoss stores that a person has resumed sending, if a loss is open. Call it in an exclusive write.
func (tx *WriteTx) CloseLoss() {
	if losses, err := tx.Losses(); err == nil && losses.Open { // the commit returns any error
		tx.putJSONSetting(lossesSetting, Losses{Found: losses.Found})
		tx.deleteNotifications(lossNotificationID)
	}
}

const backupSetting = "backup"

// MarkBackup marks the database as a backup that lacks whatever happened after a time. A server that starts on it
// treats that as lost history.
func (tx *WriteTx) MarkBackup(taken time.Time) {
	tx.putSetting(backupSetting, taken.UTC().Format(time.RFC3339))
}

// BackupMark returns the time given to [WriteTx.MarkBackup] in RFC 3339 format, or "" if the database is not a backup.
func (tx *ReadTx) BackupMark() (string, error) { return tx.setting(backupSetting) }

// DeleteBackupMark makes a backup the live database. The caller must record the loss in the same transaction.
func (tx *WriteTx) DeleteBackupMark() { tx.deleteSetting(backupSetting) }
