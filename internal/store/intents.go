package store

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// The values of intents.phase.
const (
	phaseVoid = iota
	phaseDone
	phaseOpen
	phaseOpenShared
)

func phaseOf(i *kernel.Intent) int {
	switch {
	case i.State.Void():
		return phaseVoid
	case i.State.Done():
		return phaseDone
	case i.Shared:
		return phaseOpenShared
	}
	return phaseOpen
}

// Intent is the intent with this id, or nil. In a write, nobody else can change
// it or the facts of its consequence and fences until the transaction ends.
func (tx *txn) Intent(id string) *kernel.Intent {
	if !tx.takesLocks {
		tx.queueNow() // by which it is adjusted
		return tx.PeekIntent(id)
	}
	i := tx.PeekIntent(id)
	if i == nil {
		return nil
	}
	tx.lockIntent(i)
	return tx.PeekIntent(id)
}

func (tx *txn) lockIntent(i *kernel.Intent) {
	tx.lock(append([]string{i.Normal.Consequence, i.ID, i.Undoes, sequenceLock(i.Sequence())}, i.Normal.Fences()...)...)
}

// IntentSnapshot is an intent as a write left it.
type IntentSnapshot struct {
	*kernel.Intent
	body []byte
}

// ReloadIfChanged is [txn.Intent] for one that has most likely not changed since.
func (tx *txn) ReloadIfChanged(w IntentSnapshot) *kernel.Intent {
	tx.lockIntent(w.Intent)
	unchanged := queryColumn[string](tx, `SELECT id FROM intents WHERE id = $1 AND body = $2`, w.ID, w.body) != nil
	if unchanged && tx.clockSteps() == w.Clock.Steps {
		return w.Intent
	}
	return tx.Intent(w.ID)
}

// PeekIntent is [txn.Intent] for one who will change nothing.
func (tx *txn) PeekIntent(id string) *kernel.Intent {
	return first(queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE id = $1`, id))
}

// Apply writes down a change, with its events, its fences and its charges.
// A new intent takes the number of its story, which its decision has begun.
func (tx *txn) Apply(c *kernel.Change) IntentSnapshot {
	if c.Before == nil {
		c.Intent.Clock.Steps = tx.clockSteps()
	}
	i, before, body := c.Intent, cmp.Or(c.Before, &kernel.Intent{}), tx.encodeIntent(c.Intent)
	row := []any{i.ID, tx.consequenceColumn(i), string(i.State), micros(i.Since), phaseOf(i), i.Connector(), micros(i.ReadyAt), micros(i.DueAt()), body}
	if c.Before == nil {
		tx.exec(`INSERT INTO intents (id, consequence, state, since, phase, connector, ready_at, due_at, body, action, grant_id, repeat_of, undoes, requestor, seq)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, (SELECT seq FROM stories WHERE id = $1))`,
			append(row, i.Terms.Action, i.Origin.Grant, nullable(i.RepeatOf), nullable(i.Undoes), i.Origin.Requestor)...)
	} else {
		// A lifted fence brings ready_at forward behind the body's back, and that must last.
		tx.exec(`UPDATE intents SET consequence = $2, state = $3, since = $4, phase = $5, connector = $6,
			ready_at = CASE WHEN $10 THEN ready_at ELSE $7 END, due_at = $8, body = $9 WHERE id = $1`,
			append(row, !c.AtGate && i.ReadyAt.Equal(before.ReadyAt))...)
	}
	tx.updateFences(c.Before, i)
	tx.wakeSuccessors(before, i)
	tx.updateOutbox(before, i)
	tx.updateCharges(c.Before, i)
	tx.Record(c.RedactedEvents()...)
	if i.IsErased() && len(c.Events) > 0 { // late news is content again
		tx.exec(`UPDATE stories SET erased = 0 WHERE id = $1`, i.ID)
	}
	if i.State != before.State && i.IsAtRest() || i.ShouldInterrupt() {
		tx.Signal(i.ID)
	}
	tx.signalReady(i.Connector(), i.ReadyAt)
	tx.setAlarm(i.DueAt())
	return IntentSnapshot{i, body}
}

// Intents is one page of intents, newest first, from before the cursor (zero
// for the start), and the cursor of the next page (zero after the last).
func (tx *txn) Intents(states []api.State, cursor int64, limit int) ([]*kernel.Intent, int64) {
	cursor = cmp.Or(cursor, math.MaxInt64)
	var rows []seqRow[kernel.Intent]
	for _, state := range states {
		rows = append(rows, queryRows[kernel.Intent](tx, `SELECT seq, body FROM intents WHERE state = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3`, string(state), cursor, limit+1)...)
	}
	if len(states) == 0 {
		rows = queryRows[kernel.Intent](tx, `SELECT seq, body FROM intents WHERE seq < $1 ORDER BY seq DESC LIMIT $2`, cursor, limit+1)
	}
	slices.SortFunc(rows, func(a, b seqRow[kernel.Intent]) int { return cmp.Compare(b.seq, a.seq) })
	return cutPage(rows, limit)
}

type seqRow[T any] struct {
	seq    int64
	record *T
}

func queryRows[T any](tx *txn, query string, args ...any) (rows []seqRow[T]) {
	var seq int64
	var body []byte
	tx.query(query, args, []any{&seq, &body}, func() { rows = append(rows, seqRow[T]{seq, decode[T](tx, body)}) })
	return rows
}

// cutPage cuts rows that were fetched with one to spare.
func cutPage[T any](rows []seqRow[T], limit int) (all []*T, next int64) {
	if len(rows) > limit {
		rows, next = rows[:limit], rows[limit-1].seq
	}
	for _, r := range rows {
		all = append(all, r.record)
	}
	return all, next
}

// EachIntent visits every intent of an action, oldest first, until visit fails.
func (tx *txn) EachIntent(action string, visit func(*kernel.Intent) error) error {
	tx.queueNow()
	for cursor := int64(0); ; {
		rows := queryRows[kernel.Intent](tx, `SELECT seq, body FROM intents WHERE action = $1 AND seq > $2 ORDER BY seq LIMIT 500`, action, cursor)
		for _, r := range rows {
			if err := visit(r.record); err != nil {
				return err
			}
			cursor = r.seq
		}
		if len(rows) == 0 {
			return nil
		}
	}
}

// WaitingIntents lists a grant's intents that await approval or are queued.
func (tx *txn) WaitingIntents(grant string) []*kernel.Intent {
	tx.queueNow()
	return queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE state IN ('awaiting_approval', 'queued') AND grant_id = $1 ORDER BY seq`, grant)
}

// StateStats counts the intents in a state, and says how long the oldest has been in it.
func (tx *txn) StateStats(state api.State) (count int64, age time.Duration) {
	var since int64
	now := tx.Now().UnixMicro()
	tx.query(`SELECT count(*), coalesce(min(since), $2) FROM intents WHERE state = $1`, []any{string(state), now}, []any{&count, &since}, func() {})
	return count, max(time.Duration(now-since)*time.Microsecond, 0)
}

// OpenIntents lists every open intent.
func (tx *txn) OpenIntents() []*kernel.Intent {
	tx.queueNow()
	return queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE phase > 1 ORDER BY seq`)
}
