package store

import (
	"cmp"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/kernel"
)

// OutboxTopic is signalled when a notice is added, and when an outlet comes free.
const OutboxTopic = "outbox"

// Notification is a notification that has yet to reach one outlet. It has no content of its
// own, and it goes in the commit in which its intent moves on.
type Notification struct {
	ID        string
	Attempts  int
	CreatedAt time.Time
	// Intent is nil in the notice that history has been lost.
	Intent *kernel.Intent
}

// lossNotificationID stands in the outbox where an intent's id would.
const lossNotificationID = "*"

// Destination is how one destination of notifications has fared, on all replicas.
type Destination struct {
	// FreeAt is when the next send may start. Holder names the one under way, if any.
	FreeAt time.Time `json:"free_at,omitzero"`
	Holder string    `json:"holder,omitempty"`
	// Failures counts those since the last delivery.
	Failures    int       `json:"failures,omitzero"`
	LastError   string    `json:"last_error,omitempty"`
	FailedAt    time.Time `json:"failed_at,omitzero"`
	DeliveredAt time.Time `json:"delivered_at,omitzero"`
}

// Backlog is the notices that wait for one outlet.
type Backlog struct {
	Count int
	// Oldest is when the first was made, and Due when the first may be sent.
	Oldest, Due time.Time
}

// SetNotificationRouter has outlets name those that are told of an intent which comes to need a person.
// It runs inside that transaction. Route must come before the store is used by others.
func (s *Store) SetNotificationRouter(outlets func(*kernel.Intent) []string) {
	s.notifyRouter = outlets
}

// updateOutbox keeps the outbox in step with an intent.
func (tx *txn) updateOutbox(before, i *kernel.Intent) {
	if i.State == before.State && i.Since.Equal(before.Since) {
		return
	}
	if before.NeedsPerson() {
		tx.exec(`DELETE FROM outbox WHERE intent = $1`, i.ID)
	}
	if !i.NeedsPerson() || tx.store.notifyRouter == nil {
		return
	}
	tx.enqueueNotifications(i.ID, i.State, tx.store.notifyRouter(i))
}

func (tx *txn) enqueueNotifications(intent string, state api.State, outlets []string) {
	for _, outlet := range outlets {
		tx.exec(`INSERT INTO outbox (intent, outlet, id, state, made_at, due_at, attempts) VALUES ($1, $2, $3, $4, $5, $5, 0)`,
			intent, outlet, ids.New("msg"), string(state), micros(tx.Now()))
		tx.Signal(OutboxTopic)
	}
}

// Backlogs has an entry for each outlet that has notices.
func (tx *txn) Backlogs() map[string]Backlog {
	all := map[string]Backlog{}
	var outlet string
	var count int
	var oldest, due int64
	tx.query(`SELECT outlet, count(*), min(made_at), min(due_at) FROM outbox GROUP BY outlet`, nil, []any{&outlet, &count, &oldest, &due}, func() {
		all[outlet] = Backlog{count, time.UnixMicro(oldest).UTC(), time.UnixMicro(due).UTC()}
	})
	return all
}

// Destination is the outlet of this name. In a write, nobody else can change it.
func (tx *txn) Destination(name string) *Destination {
	tx.lock("outlet:" + name)
	return cmp.Or(first(queryRecords[Destination](tx, `SELECT body FROM outlets WHERE name = $1`, name)), &Destination{})
}

// PutDestination keeps an outlet.
func (tx *txn) PutDestination(name string, o *Destination) {
	tx.exec(`INSERT INTO outlets (name, body) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = $2`, name, canon.Encode(o))
	if o.Holder == "" {
		tx.Signal(OutboxTopic)
	}
}

// urgencyOrderSQL puts lost history first, then escalations, then approvals.
const urgencyOrderSQL = `intent = '` + lossNotificationID + `' DESC, state = 'escalated' DESC`

// NextNotification is an outlet's most urgent notice that is due, or nil.
func (tx *txn) NextNotification(outlet string) (next *Notification) {
	var n Notification
	var made int64
	var body []byte
	tx.query(`SELECT n.id, n.attempts, n.made_at, intents.body FROM (
			SELECT id, attempts, made_at, intent FROM outbox WHERE outlet = $1 AND due_at <= $2 ORDER BY `+urgencyOrderSQL+`, due_at LIMIT 1
		) AS n LEFT JOIN intents ON intents.id = n.intent`,
		[]any{outlet, micros(tx.Now())}, []any{&n.ID, &n.Attempts, &made, &body}, func() {
			n.CreatedAt, next = time.UnixMicro(made).UTC(), &n
			if body != nil {
				n.Intent = decode[kernel.Intent](tx, body)
			}
		})
	return next
}

// PostponeNotification counts an attempt that failed, and sets the time of the next.
func (tx *txn) PostponeNotification(id string, until time.Time) {
	tx.exec(`UPDATE outbox SET attempts = attempts + 1, due_at = $2 WHERE id = $1`, id, micros(until))
}

// DeleteNotification forgets a notice.
func (tx *txn) DeleteNotification(id string) { tx.exec(`DELETE FROM outbox WHERE id = $1`, id) }

// TrimOutbox forgets an outlet's notices that were made by a time, and then all but so
// many: the least urgent go first, and of those the oldest. It names their intents.
func (tx *txn) TrimOutbox(outlet string, madeBy time.Time, keep int) (intents []string) {
	tx.lock("outlet:" + outlet)
	return queryColumn[string](tx, `DELETE FROM outbox WHERE outlet = $1 AND id NOT IN (
			SELECT id FROM outbox WHERE outlet = $1 AND made_at > $2 ORDER BY `+urgencyOrderSQL+`, made_at DESC LIMIT $3
		) RETURNING intent`, outlet, micros(madeBy), keep)
}
