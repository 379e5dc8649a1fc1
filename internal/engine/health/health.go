// Package health remembers how each connector's latest calls from this process
// went. It makes no call of its own, and stops none.
package health

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
)

const (
	// HistorySize is how many calls are remembered of one connector.
	HistorySize = 50
	// downAfter is how many calls in a row must fail for it to count as down.
	downAfter = 3
)

// Call is one call.
type Call struct {
	At     time.Time
	Took   time.Duration
	Failed bool
	Detail string
}

// Calls is the latest of one connector, oldest first.
type Calls []Call

// Failures counts those that got no answer, or one that says that the target is in trouble.
func (c Calls) Failures() int {
	return len(slices.DeleteFunc(slices.Clone(c), func(call Call) bool { return !call.Failed }))
}

// IsDown reports whether the last few have all failed.
func (c Calls) IsDown() bool {
	return len(c) >= downAfter && c[len(c)-downAfter:].Failures() == downAfter
}

// Median is how long they took.
func (c Calls) Median() time.Duration {
	sorted := slices.SortedFunc(slices.Values(c), func(a, b Call) int { return cmp.Compare(a.Took, b.Took) })
	return append(sorted, Call{})[len(c)/2].Took
}

// Board has the calls of every connector. The zero value is ready.
type Board struct {
	mu    sync.Mutex
	calls map[string]Calls
}

// Record takes in one call.
func (b *Board) Record(name string, o connector.Outcome, took time.Duration) {
	if o.LocalFailure {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.calls == nil {
		b.calls = map[string]Calls{}
	}
	calls := b.calls[name]
	calls = append(calls, Call{time.Now(), took, o.Delivery != connector.Answered || o.TargetUnhealthy, o.Detail})
	b.calls[name] = calls[max(len(calls)-HistorySize, 0):]
}

// Recent gives those of one connector.
func (b *Board) Recent(name string) Calls {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clip(b.calls[name])
}
