package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/connector"
)

const (
	// recentCallLimit is how many calls are remembered for each connector.
	recentCallLimit = 50
	// downAfter is how many consecutive calls must fail for a connector to count as down.
	downAfter = 3
)

// Call summarizes one call through a connector.
type Call struct {
	At   time.Time
	Took time.Duration
	// Failed means that no answer came, or that the answer said that the target is unhealthy.
	Failed bool
	Detail string
}

// Calls is the recent calls of one connector, oldest first.
type Calls []Call

// Failures counts the failed calls.
func (c Calls) Failures() (n int) {
	for _, call := range c {
		if call.Failed {
			n++
		}
	}
	return n
}

// IsDown reports whether the last few calls all failed.
func (c Calls) IsDown() bool {
	return len(c) >= downAfter && c[len(c)-downAfter:].Failures() == downAfter
}

// Median returns the median latency, or zero if there are no calls.
func (c Calls) Median() time.Duration {
	if len(c) == 0 {
		return 0
	}
	sorted := slices.SortedFunc(slices.Values(c), func(a, b Call) int { return cmp.Compare(a.Took, b.Took) })
	return sorted[len(c)/2].Took
}

// callLog has the recent calls of every connector.
type callLog struct {
	mu          sync.Mutex
	byConnector map[string]Calls
}

// RecordCall adds a call to a connector's health history. The history only informs people and the
// catalogue of a turn. It is not a circuit breaker, and never stops a call.
func (e *Engine) RecordCall(name string, outcome connector.Outcome, took time.Duration) {
	if outcome.LocalFailure { // this process caused the failure, so it says nothing about the target
		return
	}
	failed := outcome.Delivery != connector.Answered || outcome.TargetUnhealthy
	e.health.mu.Lock()
	defer e.health.mu.Unlock()
	calls := e.health.byConnector[name]
	calls = append(calls, Call{At: time.Now(), Took: took, Failed: failed, Detail: outcome.Detail})
	e.health.byConnector[name] = calls[max(len(calls)-recentCallLimit, 0):]
}

// RecentCalls returns the latest calls that this process made through a connector.
func (e *Engine) RecentCalls(name string) Calls {
	e.health.mu.Lock()
	defer e.health.mu.Unlock()
	return slices.Clip(e.health.byConnector[name])
}
