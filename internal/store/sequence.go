package store

import (
	"math"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// maxPredecessors is how many of the nearest earlier intents of a sequence are looked at.
const maxPredecessors = 32

// sequenceLock makes the gates of one sequence take turns.
func sequenceLock(s *kernel.Sequence) string {
	if s == nil {
		return ""
	}
	return "sequence " + s.Requestor + " " + s.Connector
}

// sequenceFacts adds the earlier intents that one waits for, and a later one that has been sent. The id is empty for a new intent.
func (tx *txn) sequenceFacts(s *kernel.Sequence, id string, f *kernel.Facts) {
	own := int64(math.MaxInt64)
	if id != "" {
		own = first(queryColumn[int64](tx, `SELECT seq FROM intents WHERE id = $1`, id))
	}
	states := `'queued'`
	if s.Reviewed { // no other waits for one that is being sent, and bodies may be large
		states = `'queued', 'sending'`
	}
	predecessors := queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE state IN (`+states+`)
		AND requestor = $1 AND connector = $2 AND seq < $3 ORDER BY seq DESC LIMIT $4`, s.Requestor, s.Connector, own, maxPredecessors)
	for _, i := range predecessors {
		if s.WaitsFor(i) {
			f.Rivals = append(f.Rivals, kernel.Rival{ID: i.ID, State: i.State, Fencing: i.Fencing, Since: i.Since, Predecessor: true, ProposedFirst: true})
		}
	}
	if s.InOrder && id != "" {
		f.SentFirst = first(queryColumn[string](tx, `SELECT i.id FROM stories s JOIN intents i ON i.seq = s.seq WHERE s.requestor = $1 AND s.seq > $3
			AND i.connector = $2 AND i.phase > 0 AND i.state NOT IN ('awaiting_approval', 'queued') ORDER BY s.seq LIMIT 1`, s.Requestor, s.Connector, own))
	}
}

// wakeSuccessors has the next queued intents of a sequence try the gate now, when one that they may wait for has moved on.
func (tx *txn) wakeSuccessors(before, i *kernel.Intent) {
	waitedFor := before.State == api.Queued || before.State == api.Sending
	if !i.Terms.Recovery.Stateful || !waitedFor || before.State == i.State {
		return
	}
	var connector string
	now := tx.Now()
	tx.queueQuery(`UPDATE intents SET ready_at = $4 WHERE ready_at > $4 AND seq IN (SELECT seq FROM intents WHERE state = 'queued'
		AND requestor = $1 AND connector = $2 AND seq > (SELECT seq FROM intents WHERE id = $3) ORDER BY seq LIMIT $5) RETURNING connector`,
		[]any{i.Origin.Requestor, i.Terms.Connector, i.ID, micros(now), maxPredecessors}, []any{&connector}, func() {
			tx.wakeAt, tx.wakeFrom = now, now
			tx.Signal(ReadyTopic(connector))
		})
}
