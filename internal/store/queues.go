package store

import (
	"strings"
	"time"
)

// Queue is one of the two lines in which each connector's intents wait.
type Queue string

// The queues.
const (
	Ready Queue = "ready_at" // for the gate
	Due   Queue = "due_at"   // for a tick or a readback
)

// Pending is an intent that wants attention at some time.
type Pending struct {
	ID string
	At time.Time
}

// Pending lists the first intents in a connector's queue.
func (tx *Tx) Pending(queue Queue, connector string, limit int) (all []Pending) {
	var id string
	var at int64
	query := strings.ReplaceAll(`SELECT id, @ FROM intents WHERE connector = $1 AND @ IS NOT NULL ORDER BY @ LIMIT $2`, "@", string(queue))
	tx.each(query, []any{connector, limit}, []any{&id, &at}, func() { all = append(all, Pending{id, time.UnixMicro(at).UTC()}) })
	return all
}

// Queued counts those who wait for a connector's gate, up to a limit.
func (tx *Tx) Queued(connector string, limit int) int {
	return first(column[int](tx, `SELECT count(*) FROM (SELECT 1 FROM intents WHERE connector = $1 AND ready_at IS NOT NULL LIMIT $2) AS waiting`, connector, limit))
}

// Connectors names the connectors that have something in a queue.
func (tx *Tx) Connectors(queue Queue) (names []string) {
	query := `SELECT connector FROM intents WHERE connector > $1 AND ` + string(queue) + ` IS NOT NULL ORDER BY connector LIMIT 1`
	for name := first(column[string](tx, query, "")); name != ""; name = first(column[string](tx, query, name)) {
		names = append(names, name)
	}
	return names
}

// ReadyTopic is signalled when an intent joins a connector's queue for the gate.
func ReadyTopic(connector string) string { return "ready:" + connector }

// ready wakes whoever takes a connector's intents to the gate.
func (tx *Tx) ready(connector string, at time.Time) {
	if !at.IsZero() {
		tx.wake(at)
		tx.Signal(ReadyTopic(connector))
	}
}

// Hurry has every intent that wants the gate try it now.
func (tx *Tx) Hurry() {
	tx.exec(`UPDATE intents SET ready_at = $1 WHERE ready_at > $1`, micros(tx.Now()))
	for _, connector := range tx.Connectors(Ready) {
		tx.ready(connector, tx.Now())
	}
}
