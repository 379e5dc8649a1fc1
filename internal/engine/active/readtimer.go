package active

import (
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// ReadTimer measures the age of one reading on the monotonic clock.
type ReadTimer struct {
	began time.Time
	calls atomic.Int64
}

// StartReadTimer comes before the reading's first call.
func StartReadTimer() *ReadTimer { return &ReadTimer{began: time.Now()} }

// Time wraps the reading's caller. A call counts for no longer than its limits allow: any more is a stall of this process.
func (t *ReadTimer) Time(r *release.Release, call contract.Caller) contract.Caller {
	return func(name string, request canon.Object) connector.Outcome {
		began := time.Now()
		outcome := call(name, request)
		took := time.Since(began)
		if c := r.Connectors[name]; c != nil {
			took = min(took, 2*c.Timeout+maxReadDelay) // its wait for a slot, a rate limit, and the call
		}
		t.calls.Add(int64(took))
		return outcome
	}
}

// Calls is how long the reading's calls took.
func (t *ReadTimer) Calls() time.Duration { return time.Duration(t.calls.Load()) }

// Idle is the reading's age, apart from its calls.
func (t *ReadTimer) Idle() time.Duration { return time.Since(t.began) - t.Calls() }

// Fresh reports whether a send may still rest on the reading, at a transaction's time.
func (t *ReadTimer) Fresh(reading *kernel.Reading, now time.Time) bool {
	return reading != nil && reading.Fresh(now, time.Since(t.began), t.Calls())
}
