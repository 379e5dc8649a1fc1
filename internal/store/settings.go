package store

import "github.com/doorsill/doorsill/internal/base/canon"

const settingSQL = `SELECT value FROM settings WHERE name = $1`

// setting returns a value from the settings table, or "" if it is not set.
func (tx *ReadTx) setting(name string) (string, error) {
	return queryValue[string](tx, settingSQL, name)
}

// queueSetting is [queueRecords] for a setting that holds JSON.
func queueSetting[T any](tx *ReadTx, name string, keep func(*T)) {
	var value string
	tx.queueQuery(settingSQL, []any{name}, []any{&value}, func() { keep(decode[T](tx, []byte(value))) })
}

// jsonSetting decodes a setting, or returns the zero value if it is not set.
func jsonSetting[T any](tx *ReadTx, name string) (value T, err error) {
	queueSetting(tx, name, func(stored *T) { value = *stored })
	err = tx.flush()
	return value, err
}

func (tx *WriteTx) putSetting(name, value string) {
	tx.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2`, name, value)
}

func (tx *WriteTx) putJSONSetting(name string, value any) {
	tx.putSetting(name, string(canon.Encode(value)))
}

func (tx *WriteTx) deleteSetting(name string) { tx.exec(`DELETE FROM settings WHERE name = $1`, name) }
