package store

import (
	"bytes"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
)

// DecisionBucket identifies the decisions with one verdict in the five minutes that start at From.
type DecisionBucket struct {
	From    time.Time
	Verdict api.Verdict
}

const decisionBucketSpan = 5 * time.Minute

// decisionCounts counts decisions as they join the log. That happens under one lock, and no request waits for it.
type decisionCounts map[DecisionBucket]int64

func (counts decisionCounts) add(event []byte) {
	if !bytes.Contains(event, []byte(evidence.DecisionMade)) { // saves parsing most events
		return
	}
	if e, _ := evidence.ParseEvent(event); e.Type == evidence.DecisionMade {
		verdict, _ := e.Data["decision"].(string)
		counts[DecisionBucket{e.Time.Truncate(decisionBucketSpan), api.Verdict(verdict)}]++
	}
}

func (counts decisionCounts) save(tx *WriteTx) {
	for bucket, count := range counts {
		tx.exec(`INSERT INTO tallies (at, verdict, count) VALUES ($1, $2, $3) ON CONFLICT (at, verdict) DO UPDATE SET count = tallies.count + $3`,
			micros(bucket.From), string(bucket.Verdict), count)
	}
}

// DecisionCounts returns the counts of the buckets from a time on. Decisions that have not joined the log are missing.
func (tx *ReadTx) DecisionCounts(since time.Time) (map[DecisionBucket]int64, error) {
	all := decisionCounts{}
	var at, count int64
	var verdict api.Verdict
	err := tx.query(`SELECT at, verdict, count FROM tallies WHERE at >= $1`, []any{micros(since)}, []any{&at, &verdict, &count}, func() {
		all[DecisionBucket{time.UnixMicro(at).UTC(), verdict}] = count
	})
	return all, err
}
