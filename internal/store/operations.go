package store

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Halts lists what may not send, by connector.
func (tx *txn) Halts() (all []api.Halt) {
	tx.queueHalts(&all)
	tx.flush()
	return all
}

func (tx *txn) queueHalts(all *[]api.Halt) {
	queueRecords(tx, func(h *api.Halt) { *all = append(*all, *h) }, `SELECT body FROM halts ORDER BY connector`)
}

// PutHalt keeps a halt, in place of any on the same connector.
func (tx *txn) PutHalt(h api.Halt) {
	tx.exec(`INSERT INTO halts (connector, body) VALUES ($1, $2) ON CONFLICT (connector) DO UPDATE SET body = $2`, h.Connector, canon.Encode(h))
}

// DeleteHalt lifts a halt.
func (tx *txn) DeleteHalt(connector string) {
	tx.exec(`DELETE FROM halts WHERE connector = $1`, connector)
}

// SigningKeys lists the public half of every key that has signed, oldest first.
func (tx *txn) SigningKeys() []string {
	return queryColumn[string](tx, `SELECT public_key FROM signing_keys ORDER BY added_at`)
}

// AddSigningKey notes a key that signs from now on.
func (tx *txn) AddSigningKey(public string) {
	tx.exec(`INSERT INTO signing_keys (public_key, added_at) VALUES ($1, $2)`, public, micros(tx.Now()))
}

// The settings that say that a database is not the live one.
const (
	backupSetting = "backup"
	movedSetting  = "moved"
)

// MarkBackup notes that the database lacks whatever happened after some time.
func (tx *txn) MarkBackup(taken time.Time) {
	tx.putSetting(backupSetting, taken.UTC().Format(time.RFC3339))
}

// BackupMark is that time, or empty if the database is no backup.
func (tx *txn) BackupMark() string { return tx.setting(backupSetting) }

// DeleteBackupMark makes it the live database.
func (tx *txn) DeleteBackupMark() { tx.exec(`DELETE FROM settings WHERE name = $1`, backupSetting) }
