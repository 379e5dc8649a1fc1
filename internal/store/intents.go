package store

import (
	"cmp"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// The values of intents.phase, which groups the states so that an index can cover each group.
const (
	phaseVoid = iota // closed without effect
	phaseDone
	phaseOpen
	phaseOpenShared // open, and exempt from the unique indexes; see [kernel.Intent.Shared]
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

// Intent returns the intent with this id, or nil, adjusted for steps of the clock. It locks the intent with its
// consequence and fences. Use it for any intent that is given to a rule or changed.
func (tx *ReadTx) Intent(id string) (*kernel.Intent, error) {
	if !tx.takesLocks {
		tx.queueNow()
		return tx.PeekIntent(id)
	}
	// The first read only finds out what to lock.
	i, err := tx.PeekIntent(id)
	if err != nil || i == nil {
		return nil, err
	}
	tx.lockIntent(i)
	return tx.PeekIntent(id)
}

func (tx *ReadTx) lockIntent(i *kernel.Intent) {
	tx.lock(append([]string{i.Normal.Consequence, i.ID, i.Undoes, sequenceLock(i.Sequence())}, i.Normal.Fences()...)...)
}

// PeekIntent returns the intent with this id, or nil, without a lock. The caller must not store a change to it.
func (tx *ReadTx) PeekIntent(id string) (*kernel.Intent, error) {
	return queryRecord[kernel.Intent](tx, intentByIDSQL, id)
}

const intentByIDSQL = `SELECT body FROM intents WHERE id = $1`

// IntentSnapshot is an intent as [WriteTx.Apply] stored it.
type IntentSnapshot struct {
	*kernel.Intent
	body []byte
}

// ReloadIfChanged is [ReadTx.Intent] for an intent that this process has just written. If it is unchanged, the
// snapshot's intent is returned and nothing is decoded.
func (tx *WriteTx) ReloadIfChanged(s IntentSnapshot) (*kernel.Intent, error) {
	tx.lockIntent(s.Intent)
	unchangedID, err := queryValue[string](tx.ReadTx, `SELECT id FROM intents WHERE id = $1 AND body = $2`, s.ID, s.body)
	if err != nil {
		return nil, err
	}
	if unchangedID != "" && tx.clockSteps() == s.Clock.Steps {
		return s.Intent, nil
	}
	return tx.Intent(s.ID)
}

// Apply stores a change to an intent, with its events, fences, charges and notifications, and wakes whoever waits for
// it. The caller must have locked the intent with [ReadTx.Intent] or, for a new one, with [ReadTx.Facts]. A new intent
// takes the number of its search entry, so the event of its decision must be recorded first.
func (tx *WriteTx) Apply(c *kernel.Change) IntentSnapshot {
	i, before := c.Intent, cmp.Or(c.Before, &kernel.Intent{})
	if c.Before == nil {
		i.Clock.Steps = tx.clockSteps()
	}
	body := tx.encodeIntent(i)
	row := []any{i.ID, tx.consequenceColumn(i), string(i.State), micros(i.Since), phaseOf(i), i.Connector(), micros(i.ReadyAt), micros(i.DueAt()), body}
	if c.Before == nil {
		tx.exec(`INSERT INTO intents (id, consequence, state, since, phase, connector, ready_at, due_at, body, action, grant_id, repeat_of, undoes, requestor, seq)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, (SELECT seq FROM stories WHERE id = $1))`,
			append(row, i.Terms.Action, i.Origin.Grant, nullable(i.RepeatOf), nullable(i.Undoes), i.Origin.Requestor)...)
	} else {
		// Releasing a fence brings the next intent's ready_at forward without changing its body. That must not be undone.
		keepReadyAt := !c.AtGate && i.ReadyAt.Equal(before.ReadyAt)
		tx.exec(`UPDATE intents SET consequence = $2, state = $3, since = $4, phase = $5, connector = $6,
			ready_at = CASE WHEN $10 THEN ready_at ELSE $7 END, due_at = $8, body = $9 WHERE id = $1`, append(row, keepReadyAt)...)
	}
	tx.updateFences(c)
	if c.WakesSuccessors() {
		tx.wakeSuccessors(i)
	}
	tx.updateOutbox(before, i)
	tx.updateCharges(c.Before, i)
	tx.Record(c.RedactedEvents()...)
	if i.IsErased() && len(c.Events) > 0 { // a late report adds content, which must be erased in its turn
		tx.exec(`UPDATE stories SET erased = 0 WHERE id = $1`, i.ID)
	}
	if i.State != before.State && i.IsAtRest() || i.ShouldInterrupt() {
		tx.Signal(i.ID)
	}
	tx.signalReady(i.Connector(), i.ReadyAt)
	tx.setAlarm(i.DueAt())
	return IntentSnapshot{i, body}
}

// Intents returns one page of everyone's intents in these states, newest first.
func (tx *ReadTx) Intents(states []api.State, cursor int64, limit int) (page []*kernel.Intent, next int64, err error) {
	var all []seqRow[kernel.Intent]
	for _, state := range states {
		rows, err := queryRows[kernel.Intent](tx, `SELECT seq, body FROM intents WHERE state = $1 AND seq < $2 ORDER BY seq DESC LIMIT $3`,
			string(state), upperBound(cursor), limit+1)
		if err != nil {
			return nil, 0, err
		}
		all = append(all, rows...)
	}
	slices.SortFunc(all, newestFirst)
	page, next = cutPage(all, limit)
	return page, next, nil
}

// EachIntent visits every intent of an action, oldest first, and stops at the first error. It takes no locks, so visit
// may change an intent only in an exclusive write.
func (tx *ReadTx) EachIntent(action string, visit func(*kernel.Intent) error) error {
	tx.queueNow()
	for cursor := int64(0); ; {
		rows, err := queryRows[kernel.Intent](tx, `SELECT seq, body FROM intents WHERE action = $1 AND seq > $2 ORDER BY seq LIMIT 500`, action, cursor)
		if err != nil || len(rows) == 0 {
			return err
		}
		for _, r := range rows {
			if err := visit(r.record); err != nil {
				return err
			}
			cursor = r.seq
		}
	}
}

// WaitingIntents returns a grant's intents that await approval or are queued, oldest first. It does not lock them.
func (tx *ReadTx) WaitingIntents(grant string) ([]*kernel.Intent, error) {
	tx.queueNow()
	return queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE state IN ('awaiting_approval', 'queued') AND grant_id = $1 ORDER BY seq`, grant)
}

// OpenIntents returns every open intent, oldest first. It does not lock them.
func (tx *ReadTx) OpenIntents() ([]*kernel.Intent, error) {
	tx.queueNow()
	return queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE phase > 1 ORDER BY seq`)
}

// StateStats returns the number of intents in a state, and how long the oldest has been in it.
func (tx *ReadTx) StateStats(state api.State) (count int64, age time.Duration, err error) {
	var since int64
	now := tx.Now().UnixMicro()
	err = tx.query(`SELECT count(*), coalesce(min(since), $2) FROM intents WHERE state = $1`, []any{string(state), now}, []any{&count, &since}, nil)
	return count, max(time.Duration(now-since)*time.Microsecond, 0), err
}
