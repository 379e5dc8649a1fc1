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

// Resolve takes a person's word on an intent whose outcome is in doubt.
func Resolve(before *Intent, p api.Person, r api.Resolution, now time.Time) (*Change, error) {
	c := tick(before, now)
	i := c.Intent
	if !isInDoubt(i.State) {
		return nil, Conflictf("only an unknown or escalated intent can be resolved, and %s is %s", i.ID, i.State)
	}
	if err := i.checkResolutionCurrent(r, now); err != nil {
		return nil, err
	}
	settles, unsettled := i.settlesAt(Attempt.inDoubt), i.isUnsettled(now) && !r.Force
	switch {
	case r.Outcome == api.Applied:
		c.transition(api.Reported, reason(api.Resolved, "%s says that it happened: %s", p.ID, r.Note))
	case r.Outcome != api.NotApplied:
		return nil, Invalidf("the outcome must be applied or not_applied")
	case unsettled && settles.Equal(never):
		return nil, Conflictf("an attempt may still arrive, and the contract has no settles_within; use force if you know that it cannot")
	case unsettled:
		return nil, Conflictf("an attempt may still arrive until %s; wait, or use force if you know that it cannot", formatTime(settles))
	default:
		i.Result, i.Answer = nil, nil
		c.transition(api.Failed, reason(api.Resolved, "%s says that it did not happen: %s", p.ID, r.Note))
	}
	i.Forced = r.Force
	c.record(evidence.IntentResolved, canon.Object{"by": p.ID, "outcome": r.Outcome, "forced": r.Force}, canon.Object{"note": r.Note})
	return c.finish(), nil
}
