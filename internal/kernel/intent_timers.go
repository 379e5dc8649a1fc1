package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/contract"
)

const (
	// reportGrace lets the report of an attempt that ran to its deadline still be in time.
	reportGrace = time.Second
	// stateRetry is how soon a gate that could not read state is tried again.
	stateRetry = time.Second
	// fenceRetry backs up the wake-up that a lifted fence or halt gives.
	fenceRetry = 30 * time.Second
)

// ExpiresAt is when a waiting intent is given up, and zero for any other.
func (i *Intent) ExpiresAt() time.Time {
	if !i.isWaiting() {
		return time.Time{}
	}
	ends := i.Since.Add(i.Terms.Recovery.QueuedFor)
	if i.State == api.AwaitingApproval {
		ends = never
		for _, q := range i.Quorums {
			ends = earliest(ends, i.Since.Add(time.Duration(q.Expires)))
		}
	}
	return earliest(ends, i.Origin.GrantExpires)
}

// escalatesAt is when the wait for evidence runs out.
func (i *Intent) escalatesAt() time.Time {
	if i.Watch.Finding == contract.Pending {
		return i.Watch.PendingFrom.Add(i.Terms.Recovery.PendingFor)
	}
	if !i.Terms.Recovery.Readback { // a replay is the only evidence, and none is sent before this
		return latest(i.Watch.From, i.NotBefore).Add(i.Terms.Recovery.EscalateAfter)
	}
	return i.Watch.From.Add(i.Terms.Recovery.EscalateAfter)
}

// nextPoll is when to read back next, or zero for never. The pause grows with
// the wait, and never skips the moment at which the answer would mean more.
func (i *Intent) nextPoll(now time.Time) time.Time {
	r, age := i.Terms.Recovery, now.Sub(i.Since)
	pause := func(least, most time.Duration) time.Time { return now.Add(min(max(age/4, least), most)) }
	switch {
	case !r.Readback:
	case i.State == api.Escalated:
		return pause(5*time.Second, 15*time.Minute)
	case i.State == api.Verified && age < r.WatchFor:
		return earliest(pause(time.Second, max(15*time.Minute, r.WatchFor/100)), i.Since.Add(r.WatchFor))
	case i.State == api.Verifying || i.State == api.Unknown:
		next := earliest(pause(200*time.Millisecond, 5*time.Minute), latest(now, i.escalatesAt()))
		if settles := i.settlesAt(Attempt.mayArrive); i.hasAttemptInDoubt() && settles.After(i.Watch.Began) {
			return earliest(next, latest(now, settles))
		}
		return next
	}
	return time.Time{}
}

// timeoutAt is when [Tick] next has something to do, or zero for never.
func (i *Intent) timeoutAt() time.Time {
	var lifts time.Time
	if until := i.fenceUntil(); i.Fencing && !until.Equal(never) {
		lifts = until
	}
	switch {
	case i.isCheckingRefusal():
		return time.Time{} // its readback is due, and ends the wait whatever it finds
	case i.State == api.Sending:
		return i.lastAttempt().endsAt().Add(reportGrace)
	case i.State == api.Unknown && !i.Terms.Recovery.Readback:
		return i.escalatesAt()
	}
	return earliest(i.ExpiresAt(), lifts)
}

// DueAt is when the intent next needs a [Tick] or a readback, or zero for never.
func (i *Intent) DueAt() time.Time { return earliest(i.timeoutAt(), i.Watch.At) }

// WantsReadback reports whether a readback is due.
func (i *Intent) WantsReadback(now time.Time) bool { return isDue(now, i.Watch.At) }

// WantsGate reports whether a send may be tried.
func (i *Intent) WantsGate(now time.Time) bool {
	return !i.ReadyAt.IsZero() && !now.Before(i.NotBefore)
}

// Tick does what the passing of time alone does to an intent. It is always safe.
func Tick(i *Intent, now time.Time) *Change { return tick(i, now).finish() }

// tick begins every change, so that no rule acts on an intent whose time is up.
func tick(before *Intent, now time.Time) *Change {
	c := newChange(before, now)
	i := c.Intent
	switch {
	case !isDue(now, i.timeoutAt()):
		return c
	case i.State == api.Sending:
		// A crash or a lost worker. Nobody can say what left.
		last := i.lastAttempt()
		last.Class, last.Delivery, last.Detail = contract.InDoubt, connector.Unanswered.String(), "no report came by the deadline"
		c.startRetryTimers(0)
		c.leaveSending()
	case i.State == api.Unknown:
		c.transition(api.Escalated, reason(api.EvidenceRanOut, "the target's answer could not be had by replay; a person must look"))
	case !i.isWaiting():
		return c
	case isDue(now, i.Origin.GrantExpires):
		c.closeWithoutEffect(reason(api.GrantExpired, "the grant expired at %s", formatTime(i.Origin.GrantExpires)))
	case i.State == api.AwaitingApproval:
		c.closeWithoutEffect(reason(api.ApprovalExpired, "it was not approved by %s", formatTime(i.ExpiresAt())))
	default:
		c.closeWithoutEffect(append([]api.Reason{reason(api.QueueExpired, "it did not pass the gate within %s", api.Duration(i.Terms.Recovery.QueuedFor))}, i.Reasons...)...)
	}
	c.record(evidence.IntentTimedOut, canon.Object{"was": string(before.State)}, nil)
	return c
}
