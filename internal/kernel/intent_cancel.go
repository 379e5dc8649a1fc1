package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// ShouldInterrupt reports whether the attempt under way is to be cut short. A worker hears of no cancel.
func (i *Intent) ShouldInterrupt() bool {
	return i.CancelRequested && i.State == api.Sending && i.Terms.Recovery.Interruptible && i.lastAttempt().Workload == InProcess
}

// Cancel stops an intent that is still waiting. For any other open one it rules out
// further attempts. What has left cannot be called back, though it may be interrupted.
func Cancel(before *Intent, by string, now time.Time) *Change {
	return cancel(before, by, reason(api.Cancelled, "%s cancelled it before it took effect", by), now)
}

// Abandon is [Cancel] by Doorsill itself, which says why.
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
