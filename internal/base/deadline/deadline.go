// Package deadline keeps a request from leaving this machine after its context has ended. A context alone cannot do
// that: its timer stops while the machine sleeps, and the operating system keeps retransmitting data from a socket that
// has been closed.
//
// [Err] and [WithWallClock] deal with sleep. [Guard] and [GuardHTTP] deal with retransmission. The package does not
// depend on connectors, so that workers can use it too.
package deadline

import (
	"context"
	"time"
)

// pollEvery is how often [WithWallClock] reads the clock.
const pollEvery = 50 * time.Millisecond

// wallClock returns the time without a monotonic reading, so that differences include the time that the machine slept.
var wallClock = func() time.Time { return time.Now().Round(0) }

// Remaining returns the time until the deadline of ctx, by the monotonic or the wall clock, whichever gives less.
func Remaining(ctx context.Context) (left time.Duration, has bool) {
	at, has := ctx.Deadline()
	return min(time.Until(at), at.Sub(wallClock())), has
}

// Err is ctx.Err, but it also reads the clocks: after a stall or a sleep, the context's timer may not have run yet.
func Err(ctx context.Context) error {
	left, has := Remaining(ctx)
	if has && left <= 0 {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// WithWallClock returns a context that also ends when the machine wakes from sleep after the deadline of parent.
func WithWallClock(parent context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(parent)
	go func() {
		ticker := time.NewTicker(pollEvery)
		defer ticker.Stop()
		// The parent's timer gets one more tick to run, so that an ordinary timeout keeps its error.
		for overdue := false; ; overdue = Err(ctx) != nil {
			select {
			case <-ctx.Done():
				return
			case <-ticker.C:
			}
			if overdue {
				cancel(context.DeadlineExceeded)
			}
		}
	}()
	return ctx, func() { cancel(nil) }
}

// Sleep waits for d, or until ctx ends. It reports whether the whole time has passed.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
