package active

import (
	"sync/atomic"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// ReadTimer measures the age of one reading on the monotonic clock.
type ReadTimer struct {
	began time.Time
	calls atomic.Int64
}

// StartReadTimer comes before the reading's first call.
func StartReadTimer() *ReadTimer { return &ReadTimer{began: time.Now()} }

// Wrap wraps the reading's caller. A call counts for no longer than its limits allow: any more is a stall of this process.
func (t *ReadTimer) Wrap(r *release.Release, call outbound.Caller) outbound.Caller {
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

// CallTime is how long the reading's calls took.
func (t *ReadTimer) CallTime() time.Duration { return time.Duration(t.calls.Load()) }

// IdleTime is the reading's age, apart from its calls.
func (t *ReadTimer) IdleTime() time.Duration { return time.Since(t.began) - t.CallTime() }

// IsFresh reports whether a send may still rest on the reading, at a transaction's time.
func (t *ReadTimer) IsFresh(reading *kernel.Reading, now time.Time) bool {
	return reading != nil && reading.IsFresh(now, time.Since(t.began), t.CallTime())
}
