package store

import (
	"cmp"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
)

// OutboxTopic is signalled when a notification is added, and when a destination becomes free.
const OutboxTopic = "outbox"

// Notification is a message that has yet to reach one destination. It stores no content of its own. It is added in the
// commit in which its intent comes to need a person, and deleted in the one in which the intent moves on.
type Notification struct {
	ID        string
	Attempts  int
	CreatedAt time.Time
	// Intent is nil in the notification that history has been lost.
	Intent *kernel.Intent
}

// lossNotificationID takes the place of an intent's id in the notification that history has been lost.
const lossNotificationID = "*"

// Destination is the delivery state of one destination of notifications. All replicas share it.
type Destination struct {
	// FreeAt is when the next delivery may start. Holder identifies the one in progress, if any.
	FreeAt time.Time `json:"free_at,omitzero"`
	Holder string    `json:"holder,omitempty"`
	// Failures counts the failed attempts since the last delivery.
	Failures    int       `json:"failures,omitzero"`
	LastError   string    `json:"last_error,omitempty"`
	FailedAt    time.Time `json:"failed_at,omitzero"`
	DeliveredAt time.Time `json:"delivered_at,omitzero"`
}

// Backlog summarizes the notifications that wait for one destination.
type Backlog struct {
	Count int
	// Oldest is the earliest time at which one was created, and Due the earliest at which one may be sent.
	Oldest, Due time.Time
}

// SetNotificationRouter sets the function that names the destinations to notify when an intent comes to need a person.
// It runs inside that transaction, so it must not block. Call this before the store is shared.
func (s *Store) SetNotificationRouter(route func(*kernel.Intent) []string) { s.notifyRouter = route }

// updateOutbox replaces an intent's notifications when it changes state.
func (tx *WriteTx) updateOutbox(before, i *kernel.Intent) {
	if i.State == before.State && i.Since.Equal(before.Since) {
		return
	}
	if before.NeedsPerson() {
		tx.deleteNotifications(i.ID)
	}
	if i.NeedsPerson() && tx.store.notifyRouter != nil {
		tx.enqueueNotifications(i.ID, i.State, tx.store.notifyRouter(i))
	}
}

func (tx *WriteTx) enqueueNotifications(intent string, state api.State, destinations []string) {
	for _, destination := range destinations {
		tx.exec(`INSERT INTO outbox (intent, outlet, id, state, made_at, due_at, attempts) VALUES ($1, $2, $3, $4, $5, $5, 0)`,
			intent, destination, ids.New("msg"), string(state), micros(tx.Now()))
		tx.Signal(OutboxTopic)
	}
}

func (tx *WriteTx) deleteNotifications(intent string) {
	tx.exec(`DELETE FROM outbox WHERE intent = $1`, intent)
}

// Backlogs returns an entry for each destination that has notifications.
func (tx *ReadTx) Backlogs() (map[string]Backlog, error) {
	all := map[string]Backlog{}
	var name string
	var count int
	var oldest, due int64
	err := tx.query(`SELECT outlet, count(*), min(made_at), min(due_at) FROM outbox GROUP BY outlet`, nil, []any{&name, &count, &oldest, &due}, func() {
		all[name] = Backlog{count, time.UnixMicro(oldest).UTC(), time.UnixMicro(due).UTC()}
	})
	return all, err
}

// Destination returns a destination's state, which is empty but not nil for a new one. It locks the destination.
func (tx *ReadTx) Destination(name string) (*Destination, error) {
	tx.lock("outlet:" + name)
	d, err := queryRecord[Destination](tx, `SELECT body FROM outlets WHERE name = $1`, name)
	return cmp.Or(d, &Destination{}), err
}

// PutDestination stores a destination's state. Lock it first, with [ReadTx.Destination].
func (tx *WriteTx) PutDestination(name string, d *Destination) {
	tx.exec(`INSERT INTO outlets (name, body) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = $2`, name, canon.Encode(d))
	if d.Holder == "" {
		tx.Signal(OutboxTopic)
	}
}

// urgencyOrderSQL puts lost history first, then escalations, then approvals.
const urgencyOrderSQL = `intent = '` + lossNotificationID + `' DESC, state = 'escalated' DESC`

// NextNotification returns a destination's most urgent notification that is due, or nil. It stays in the outbox until
// the caller deletes it.
func (tx *ReadTx) NextNotification(destination string) (next *Notification, err error) {
	var n Notification
	var createdAt int64
	var body []byte
	err = tx.query(`SELECT n.id, n.attempts, n.made_at, intents.body FROM (
			SELECT id, attempts, made_at, intent FROM outbox WHERE outlet = $1 AND due_at <= $2 ORDER BY `+urgencyOrderSQL+`, due_at LIMIT 1
		) AS n LEFT JOIN intents ON intents.id = n.intent`,
		[]any{destination, micros(tx.Now())}, []any{&n.ID, &n.Attempts, &createdAt, &body}, func() {
			next = &n
			n.CreatedAt = time.UnixMicro(createdAt).UTC()
			if body != nil {
				n.Intent = decode[kernel.Intent](tx, body)
			}
		})
	return next, err
}

// PostponeNotification counts a failed attempt, and sets the time of the retry.
func (tx *WriteTx) PostponeNotification(id string, until time.Time) {
	tx.exec(`UPDATE outbox SET attempts = attempts + 1, due_at = $2 WHERE id = $1`, id, micros(until))
}

// DeleteNotification deletes a notification, if it still exists.
func (tx *WriteTx) DeleteNotification(id string) { tx.exec(`DELETE FROM outbox WHERE id = $1`, id) }

// TrimOutbox deletes a destination's notifications that were created at or before a time. Of the rest it keeps at most
// keep, preferring the most urgent and then the newest. It returns the intents of those that it deleted.
func (tx *WriteTx) TrimOutbox(destination string, createdBy time.Time, keep int) (intents []string, err error) {
	tx.lock("outlet:" + destination)
	return queryColumn[string](tx.ReadTx, `DELETE FROM outbox WHERE outlet = $1 AND id NOT IN (
			SELECT id FROM outbox WHERE outlet = $1 AND made_at > $2 ORDER BY `+urgencyOrderSQL+`, made_at DESC LIMIT $3
		) RETURNING intent`, destination, micros(createdBy), keep)
}
