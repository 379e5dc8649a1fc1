package engine

import (
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// readTimer measures the age of one reading on the monotonic clock.
type readTimer struct {
	startedAt time.Time
	inCalls   atomic.Int64 // nanoseconds
}

// startReadTimer must be called before the reading's first call.
func startReadTimer() *readTimer { return &readTimer{startedAt: time.Now()} }

// wrap returns a caller that measures the time spent in calls. A call counts for no longer than its
// limits allow, since any more time means that this process stalled.
func (t *readTimer) wrap(r *release.Release, call outbound.Caller) outbound.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		began := time.Now()
		outcome := call(name, request)
		took := time.Since(began)
		if c := r.Connectors[name]; c != nil {
			// One timeout for the wait for a slot, one for the call, and the wait for a rate limit.
			took = min(took, 2*c.Timeout+maxReadDelay)
		}
		t.inCalls.Add(int64(took))
		return outcome
	}
}

// callTime returns how long the reading's calls took.
func (t *readTimer) callTime() time.Duration { return time.Duration(t.inCalls.Load()) }

// idleTime returns the reading's age, excluding the time spent in calls.
func (t *readTimer) idleTime() time.Duration { return time.Since(t.startedAt) - t.callTime() }

// isFresh reports whether the reading is recent enough to send on, at a transaction's time.
func (t *readTimer) isFresh(reading *kernel.Reading, now time.Time) bool {
	return reading != nil && reading.IsFresh(now, time.Since(t.startedAt), t.callTime())
}
