// Package deadline keeps a request from leaving this machine after its context has ended.
// A context alone does not: its timer stops while the machine sleeps, and the operating
// system goes on retransmitting what was written to a socket that has been closed.
// The package knows no connector, so that workers can use it too.
package deadline

import (
	"context"
	"time"
)

// pollEvery is how often [WithWallClock] reads the clock.
const pollEvery = 50 * time.Millisecond

// wallClock has no monotonic reading, so it counts the time that the machine slept.
var wallClock = func() time.Time { return time.Now().Round(0) }

// Remaining is the time until the deadline of ctx, by whichever clock gives less.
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

// WithWallClock gives a context that also ends when the machine wakes up past the deadline of parent.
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
