package store

import "time"

// notBeforeSetting, followed by a connector's name, holds when that may be called again.
const notBeforeSetting = "not_before:"

// sortableTime has a fixed width, so that text compares as time does.
const sortableTime = "20060102150405.000000"

// NotBefore is the time before which a connector's target has asked for no calls. It may be past, or zero.
func (tx *txn) NotBefore(connector string) time.Time {
	until, _ := time.Parse(sortableTime, tx.setting(notBeforeSetting+connector)) // zero if there is none
	return until
}

// ExtendNotBefore moves that time to until, unless it is later already.
func (tx *txn) ExtendNotBefore(connector string, until time.Time) {
	tx.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2 WHERE settings.value < $2`,
		notBeforeSetting+connector, until.UTC().Format(sortableTime))
}
