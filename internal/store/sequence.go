package store

import (
	"math"

	"github.com/doorsill/doorsill/internal/kernel"
)

// maxPredecessors is how many of the nearest earlier intents in a sequence are loaded.
const maxPredecessors = 32

// sequenceLock returns the key of the lock that serializes the gates of one sequence.
func sequenceLock(s *kernel.Sequence) string {
	if s == nil {
		return ""
	}
	return "sequence " + s.Requestor + " " + s.Connector
}

// loadSequenceFacts loads the earlier intents that an intent waits for, and a later one that has been sent.
func (tx *ReadTx) loadSequenceFacts(q kernel.FactQuery, f *kernel.Facts) (err error) {
	s := q.Sequence
	if s == nil {
		return nil
	}
	seq := int64(math.MaxInt64) // a new intent comes last
	if q.Intent != "" {
		seq, err = queryValue[int64](tx, `SELECT seq FROM intents WHERE id = $1`, q.Intent)
		if err != nil {
			return err
		}
	}
	states := `'queued'`
	if s.Reviewed { // only such an intent waits for one that is being sent, and bodies may be large
		states = `'queued', 'sending'`
	}
	earlier, err := queryRecords[kernel.Intent](tx, `SELECT body FROM intents WHERE state IN (`+states+`)
		AND requestor = $1 AND connector = $2 AND seq < $3 ORDER BY seq DESC LIMIT $4`, s.Requestor, s.Connector, seq, maxPredecessors)
	if err != nil {
		return err
	}
	f.Rivals = append(f.Rivals, s.Predecessors(earlier)...)
	if s.InOrder && q.Intent != "" {
		f.OvertakenBy, err = queryValue[string](tx, `SELECT i.id FROM stories s JOIN intents i ON i.seq = s.seq WHERE s.requestor = $1 AND s.seq > $3
			AND i.connector = $2 AND i.phase > 0 AND i.state NOT IN ('awaiting_approval', 'queued') ORDER BY s.seq LIMIT 1`, s.Requestor, s.Connector, seq)
	}
	return err
}

// wakeSuccessors makes the next queued intents in an intent's sequence ready for the gate now.
func (tx *WriteTx) wakeSuccessors(i *kernel.Intent) {
	tx.queueWakeUp(`UPDATE intents SET ready_at = $4 WHERE ready_at > $4 AND seq IN (SELECT seq FROM intents WHERE state = 'queued'
		AND requestor = $1 AND connector = $2 AND seq > (SELECT seq FROM intents WHERE id = $3) ORDER BY seq LIMIT $5) RETURNING connector`,
		i.Origin.Requestor, i.Terms.Connector, i.ID, micros(tx.Now()), maxPredecessors)
}
