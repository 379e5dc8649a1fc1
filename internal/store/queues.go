package store

import (
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
)

// Queue is one of the two queues in which each connector's intents wait. Its value is the column that orders it.
type Queue string

// The queues.
const (
	Ready Queue = "ready_at" // waiting for the gate
	Due   Queue = "due_at"   // waiting for a timer or a readback
)

// QueueEntry is an intent that needs work at or after a time.
type QueueEntry struct {
	ID, Action string
	State      api.State
	At         time.Time
}

// skipHorizon limits how far into the future a query looks that skips actions, because it reads every row that it skips.
const skipHorizon = time.Second

// QueueEntries returns the first intents in a connector's queue, earliest first, including some whose time has not come.
// It leaves out the actions in skip, and then looks only one second ahead. It claims nothing, so another replica may
// work on the same entries.
func (tx *ReadTx) QueueEntries(queue Queue, connector string, limit int, skip ...string) (all []QueueEntry, err error) {
	var entry QueueEntry
	var at int64
	where, args := `@ IS NOT NULL`, []any{connector, limit}
	if len(skip) > 0 { // no action's name contains a space
		where = `@ <= $3 AND replace($4, ' ' || action || ' ', '') = $4`
		args = append(args, micros(tx.Now().Add(skipHorizon)), " "+strings.Join(skip, " ")+" ")
	}
	query := strings.ReplaceAll(`SELECT id, action, state, @ FROM intents WHERE connector = $1 AND `+where+` ORDER BY @ LIMIT $2`, "@", string(queue))
	err = tx.query(query, args, []any{&entry.ID, &entry.Action, &entry.State, &at}, func() {
		entry.At = time.UnixMicro(at).UTC()
		all = append(all, entry)
	})
	return all, err
}

// Postpone moves an intent's time in a queue to until, if it is in that queue with an earlier time. It does not decode
// the intent, so it works even if decoding is what fails.
func (tx *WriteTx) Postpone(queue Queue, id string, until time.Time) {
	tx.exec(strings.ReplaceAll(`UPDATE intents SET @ = $2 WHERE id = $1 AND @ < $2`, "@", string(queue)), id, micros(until))
	tx.setAlarm(until)
}

// QueueLength counts the intents in a connector's [Ready] queue, up to a limit.
func (tx *ReadTx) QueueLength(connector string, limit int) (int, error) {
	return queryValue[int](tx, `SELECT count(*) FROM (SELECT 1 FROM intents WHERE connector = $1 AND ready_at IS NOT NULL LIMIT $2) AS waiting`, connector, limit)
}

// QueuedConnectors returns the names of the connectors that have an intent in a queue, in order.
func (tx *ReadTx) QueuedConnectors(queue Queue) (names []string, err error) {
	query := `SELECT connector FROM intents WHERE connector > $1 AND ` + string(queue) + ` IS NOT NULL ORDER BY connector LIMIT 1`
	for name := ""; ; {
		name, err = queryValue[string](tx, query, name)
		if err != nil || name == "" {
			return names, err
		}
		names = append(names, name)
	}
}

// ReadyTopic returns the topic that is signalled when an intent joins a connector's [Ready] queue.
func ReadyTopic(connector string) string { return "ready:" + connector }

// signalReady wakes the scheduler and the connector's workers for an intent that is ready at a time, unless that is zero.
func (tx *WriteTx) signalReady(connector string, at time.Time) {
	if !at.IsZero() {
		tx.setAlarm(at)
		tx.Signal(ReadyTopic(connector))
	}
}

func (tx *WriteTx) signalAllReady() {
	connectors, err := tx.QueuedConnectors(Ready)
	if err != nil {
		return // the commit returns it
	}
	for _, connector := range connectors {
		tx.signalReady(connector, tx.Now())
	}
}

// queueWakeUp queues a statement that makes intents ready now and returns their connectors, which are then signalled.
func (tx *WriteTx) queueWakeUp(query string, args ...any) {
	var connector string
	now := tx.Now()
	tx.queueQuery(query, args, []any{&connector}, func() {
		tx.wakeAt, tx.wakeFrom = now, now // not setAlarm, which may query
		tx.Signal(ReadyTopic(connector))
	})
}

// RequeueAll makes every intent in the [Ready] queue try the gate now.
func (tx *WriteTx) RequeueAll() {
	tx.exec(`UPDATE intents SET ready_at = $1 WHERE ready_at > $1`, micros(tx.Now()))
	tx.signalAllReady()
}
