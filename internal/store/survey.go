package store

import (
	"bytes"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// FenceNeighbors is the other intents that hold an intent's fences, and the first that queue for them.
func (tx *txn) FenceNeighbors(i *kernel.Intent) (all []*kernel.Intent) {
	seen := map[string]bool{}
	for _, fence := range i.Normal.Fences() {
		for _, rival := range tx.rivals(fence, i.ID) {
			if !seen[rival.ID] {
				seen[rival.ID], all = true, append(all, tx.PeekIntent(rival.ID))
			}
		}
	}
	return all
}

// Meter is one running total of a budget.
type Meter struct {
	Name, Currency string
	// Holder is the intent or the read that it was last charged for.
	Holder string
}

// Meters lists those of a budget's meters that have charges within its window, the fullest first.
func (tx *txn) Meters(budget policy.Budget, limit int) (all []Meter) {
	var m Meter
	tx.query(`SELECT name, currency, (SELECT holder FROM charges WHERE meter = m.name ORDER BY charged_at DESC LIMIT 1) FROM meters m
		WHERE budget = $1 AND ((SELECT max(charged_at) FROM charges WHERE meter = m.name) > $2 OR EXISTS (SELECT 1 FROM charges WHERE meter = m.name AND held = 1))
		ORDER BY total DESC LIMIT $3`,
		[]any{budget.Name, micros(tx.Now().Add(-budget.Window)), limit}, []any{&m.Name, &m.Currency, &m.Holder}, func() { all = append(all, m) })
	return all
}

// DecisionBucket is how many decisions of one verdict fell in one span of time.
type DecisionBucket struct {
	From    time.Time
	Verdict api.Verdict
}

// DecisionBucketSpan is that span.
const DecisionBucketSpan = 5 * time.Minute

// decisionCounts counts decisions as the log takes them in, which is off every request's path and under one lock.
type decisionCounts map[DecisionBucket]int64

func (t decisionCounts) add(body []byte) {
	if !bytes.Contains(body, []byte(evidence.DecisionMade)) {
		return
	}
	if e, _ := evidence.ParseEvent(body); e.Type == evidence.DecisionMade {
		verdict, _ := e.Data["decision"].(string)
		t[DecisionBucket{e.Time.Truncate(DecisionBucketSpan), api.Verdict(verdict)}]++
	}
}

func (t decisionCounts) save(tx *txn) {
	for key, count := range t {
		tx.exec(`INSERT INTO tallies (at, verdict, count) VALUES ($1, $2, $3) ON CONFLICT (at, verdict) DO UPDATE SET count = tallies.count + $3`,
			micros(key.From), string(key.Verdict), count)
	}
}

// DecisionCounts counts the decisions since some time.
func (tx *txn) DecisionCounts(since time.Time) map[DecisionBucket]int64 {
	all := decisionCounts{}
	var at, count int64
	var verdict api.Verdict
	tx.query(`SELECT at, verdict, count FROM tallies WHERE at >= $1`, []any{micros(since)}, []any{&at, &verdict, &count}, func() {
		all[DecisionBucket{time.UnixMicro(at).UTC(), verdict}] = count
	})
	return all
}
