package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// ShouldInterrupt reports whether the attempt in progress should be aborted because the intent was cancelled. An
// attempt by a worker cannot be interrupted.
func (i *Intent) ShouldInterrupt() bool {
	return i.CancelRequested && i.State == api.Sending && i.Terms.Recovery.Interruptible &&
		i.lastAttempt().Workload == InProcess
}

// Cancel closes an intent that is queued or waiting for approval. For any other open intent, it only prevents further
// attempts. A request that has been sent cannot be recalled, although it may be interrupted.
func Cancel(before *Intent, by string, now time.Time) *Change {
	return cancel(before, by, reason(api.Cancelled, "%s cancelled it before it took effect", by), now)
}

// Abandon is [Cancel] by Doorsill itself, with the given message.
func Abandon(before *Intent, why string, now time.Time) *Change {
	return cancel(before, InProcess, reason(api.Cancelled, "%s", why), now)
}

func cancel(before *Intent, by string, why api.Reason, now time.Time) *Change {
	c := tick(before, now)
	i := c.Intent
	if !i.State.Open() || i.CancelRequested {
		return c.finish()
	}
	i.CancelRequested = true
	if i.isWaiting() {
		c.closeWithoutEffect(why)
	}
	c.record(evidence.IntentCancelled, canon.Object{"by": by}, nil)
	return c.finish()
}
