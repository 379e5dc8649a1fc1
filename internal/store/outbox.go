package store

import (
	"cmp"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/ids"
	"github.com/doorsill/doorsill/internal/kernel"
)

// OutboxTopic is signalled when a notice is added, and when an outlet comes free.
const OutboxTopic = "outbox"

// Notice is a notification that has yet to reach one outlet. It has no content of its
// own, and it goes in the commit in which its intent moves on.
type Notice struct {
	ID       string
	Attempts int
	Intent   *kernel.Intent
}

// Outlet is how one destination of notifications has fared, on all replicas.
type Outlet struct {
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

// Route has outlets name those that are told of an intent which comes to need a person.
// It runs inside that transaction. Route must come before the store is used by others.
func (s *Store) Route(outlets func(*kernel.Intent) []string) { s.route = outlets }

// post keeps the outbox in step with an intent.
func (tx *Tx) post(before, i *kernel.Intent) {
	if i.State == before.State && i.Since.Equal(before.Since) {
		return
	}
	if before.NeedsPerson() {
		tx.exec(`DELETE FROM outbox WHERE intent = $1`, i.ID)
	}
	if !i.NeedsPerson() || tx.store.route == nil {
		return
	}
	for _, outlet := range tx.store.route(i) {
		tx.exec(`INSERT INTO outbox (intent, outlet, id, state, made_at, due_at, attempts) VALUES ($1, $2, $3, $4, $5, $5, 0)`,
			i.ID, outlet, ids.New("msg"), string(i.State), micros(tx.Now()))
		tx.Signal(OutboxTopic)
	}
}

// Backlogs has an entry for each outlet that has notices.
func (tx *Tx) Backlogs() map[string]Backlog {
	all := map[string]Backlog{}
	var outlet string
	var count int
	var oldest, due int64
	tx.each(`SELECT outlet, count(*), min(made_at), min(due_at) FROM outbox GROUP BY outlet`, nil, []any{&outlet, &count, &oldest, &due}, func() {
		all[outlet] = Backlog{count, time.UnixMicro(oldest).UTC(), time.UnixMicro(due).UTC()}
	})
	return all
}

// Outlet is the outlet of this name. In a write, nobody else can change it.
func (tx *Tx) Outlet(name string) *Outlet {
	tx.lock("outlet:" + name)
	return cmp.Or(first(records[Outlet](tx, `SELECT body FROM outlets WHERE name = $1`, name)), &Outlet{})
}

// PutOutlet keeps an outlet.
func (tx *Tx) PutOutlet(name string, o *Outlet) {
	tx.exec(`INSERT INTO outlets (name, body) VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET body = $2`, name, canon.Encode(o))
	if o.Holder == "" {
		tx.Signal(OutboxTopic)
	}
}

// NextNotice is an outlet's first notice that is due, or nil. Escalations go before approvals.
func (tx *Tx) NextNotice(outlet string) (next *Notice) {
	var n Notice
	var body []byte
	tx.each(`SELECT n.id, n.attempts, intents.body FROM (
			SELECT id, attempts, intent FROM outbox WHERE outlet = $1 AND due_at <= $2 ORDER BY state = $3 DESC, due_at LIMIT 1
		) AS n JOIN intents ON intents.id = n.intent`,
		[]any{outlet, micros(tx.Now()), string(api.Escalated)}, []any{&n.ID, &n.Attempts, &body}, func() {
			n.Intent, next = decode[kernel.Intent](tx, body), &n
		})
	return next
}

// PostponeNotice counts an attempt that failed, and sets the time of the next.
func (tx *Tx) PostponeNotice(id string, until time.Time) {
	tx.exec(`UPDATE outbox SET attempts = attempts + 1, due_at = $2 WHERE id = $1`, id, micros(until))
}

// DeleteNotice forgets a notice.
func (tx *Tx) DeleteNotice(id string) { tx.exec(`DELETE FROM outbox WHERE id = $1`, id) }

// TrimOutbox forgets an outlet's notices that were made by a time, and then all but so
// many: the oldest approvals go first, and escalations last. It names their intents.
func (tx *Tx) TrimOutbox(outlet string, madeBy time.Time, keep int) (intents []string) {
	tx.lock("outlet:" + outlet)
	return column[string](tx, `DELETE FROM outbox WHERE outlet = $1 AND id NOT IN (
			SELECT id FROM outbox WHERE outlet = $1 AND made_at > $2 ORDER BY state = $3 DESC, made_at DESC LIMIT $4
		) RETURNING intent`, outlet, micros(madeBy), string(api.Escalated), keep)
}
