package store

import "time"

// notBeforeSetting, followed by a connector's name, is the setting that says when its target may be called again.
const notBeforeSetting = "not_before:"

// sortableTime has a fixed width, so that its text sorts in the order of time.
const sortableTime = "20060102150405.000000"

// NotBefore returns the end of the last rate limit that a connector's target imposed. It may be in the past, and is zero
// if there has been none.
func (tx *ReadTx) NotBefore(connector string) (time.Time, error) {
	text, err := tx.setting(notBeforeSetting + connector)
	until, _ := time.Parse(sortableTime, text) // zero if there is none
	return until, err
}

// ExtendNotBefore moves [ReadTx.NotBefore] to until for all replicas, unless it is already later.
func (tx *WriteTx) ExtendNotBefore(connector string, until time.Time) {
	tx.exec(`INSERT INTO settings (name, value) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2 WHERE settings.value < $2`,
		notBeforeSetting+connector, until.UTC().Format(sortableTime))
}
