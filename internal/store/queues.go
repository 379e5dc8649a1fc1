package store

import (
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Queue is one of the two lines in which each connector's intents wait.
type Queue string

// The queues.
const (
	Ready Queue = "ready_at" // for the gate
	Due   Queue = "due_at"   // for a tick or a readback
)

// QueueEntry is an intent that wants attention at some time.
type QueueEntry struct {
	ID, Action string
	State      api.State
	At         time.Time
}

// skipHorizon is how far ahead a search that skips actions looks, since it reads every row that it skips.
const skipHorizon = time.Second

// QueueEntries lists the first intents in a connector's queue, leaving out those of some actions.
func (tx *txn) QueueEntries(queue Queue, connector string, limit int, skip ...string) (all []QueueEntry) {
	var p QueueEntry
	var at int64
	where, args := `@ IS NOT NULL`, []any{connector, limit}
	if len(skip) > 0 { // no name has a space
		where = `@ <= $3 AND replace($4, ' ' || action || ' ', '') = $4`
		args = append(args, micros(tx.Now().Add(skipHorizon)), " "+strings.Join(skip, " ")+" ")
	}
	query := strings.ReplaceAll(`SELECT id, action, state, @ FROM intents WHERE connector = $1 AND `+where+` ORDER BY @ LIMIT $2`, "@", string(queue))
	tx.query(query, args, []any{&p.ID, &p.Action, &p.State, &at}, func() {
		p.At = time.UnixMicro(at).UTC()
		all = append(all, p)
	})
	return all
}

// Postpone puts off an intent's turn in a queue, if it is in that. It does not read the intent, which may be what fails.
func (tx *txn) Postpone(queue Queue, id string, until time.Time) {
	tx.exec(strings.ReplaceAll(`UPDATE intents SET @ = $2 WHERE id = $1 AND @ < $2`, "@", string(queue)), id, micros(until))
	tx.setAlarm(until)
}

// QueueLength counts those who wait for a connector's gate, up to a limit.
func (tx *txn) QueueLength(connector string, limit int) int {
	return first(queryColumn[int](tx, `SELECT count(*) FROM (SELECT 1 FROM intents WHERE connector = $1 AND ready_at IS NOT NULL LIMIT $2) AS waiting`, connector, limit))
}

// QueuedConnectors names the connectors that have something in a queue.
func (tx *txn) QueuedConnectors(queue Queue) (names []string) {
	query := `SELECT connector FROM intents WHERE connector > $1 AND ` + string(queue) + ` IS NOT NULL ORDER BY connector LIMIT 1`
	for name := first(queryColumn[string](tx, query, "")); name != ""; name = first(queryColumn[string](tx, query, name)) {
		names = append(names, name)
	}
	return names
}

// ReadyTopic is signalled when an intent joins a connector's queue for the gate.
func ReadyTopic(connector string) string { return "ready:" + connector }

// signalReady wakes whoever takes a connector's intents to the gate.
func (tx *txn) signalReady(connector string, at time.Time) {
	if !at.IsZero() {
		tx.setAlarm(at)
		tx.Signal(ReadyTopic(connector))
	}
}

// RequeueAll has every intent that wants the gate try it now.
func (tx *txn) RequeueAll() {
	tx.exec(`UPDATE intents SET ready_at = $1 WHERE ready_at > $1`, micros(tx.Now()))
	for _, connector := range tx.QueuedConnectors(Ready) {
		tx.signalReady(connector, tx.Now())
	}
}
