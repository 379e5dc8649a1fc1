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
	// reportGrace is how long after an attempt's deadline its report is still on time.
	reportGrace = time.Second
	// stateRetryDelay is the delay before the gate is retried after the state could not be read.
	stateRetryDelay = time.Second
	// fenceRetryDelay is the delay before the gate is retried behind a fence or a halt. It is only a fallback, because
	// releasing either one wakes the intent.
	fenceRetryDelay = 30 * time.Second
)

// ExpiresAt returns when an intent that is queued or waiting for approval times out. It is zero in any other state.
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

// escalatesAt returns when an unconfirmed intent stops waiting for evidence and goes to a person.
func (i *Intent) escalatesAt() time.Time {
	if i.Poll.Finding == contract.Pending {
		return i.Poll.PendingSince.Add(i.Terms.Recovery.PendingFor)
	}
	if !i.Terms.Recovery.Readback {
		// Only a replay of the request can give evidence, and none is sent before NotBefore.
		return latest(i.Poll.WaitingSince, i.NotBefore).Add(i.Terms.Recovery.EscalateAfter)
	}
	return i.Poll.WaitingSince.Add(i.Terms.Recovery.EscalateAfter)
}

// nextPoll returns when to read back next, or zero for never. The interval backs off as the intent ages, but a poll is
// always due when its attempts settle and when it would escalate, because a finding then can be conclusive.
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
		if settles := i.settlesAt(Attempt.mayArrive); i.hasAttemptInDoubt() && settles.After(i.Poll.Began) {
			return earliest(next, latest(now, settles))
		}
		return next
	}
	return time.Time{}
}

// timeoutAt returns when [Tick] next has something to do, or zero for never.
func (i *Intent) timeoutAt() time.Time {
	var lifts time.Time
	if until := i.fenceUntil(); i.HoldsFence && !until.Equal(never) {
		lifts = until
	}
	switch {
	case i.isCheckingRefusal():
		// A readback is due, and will move the intent on.
		return time.Time{}
	case i.State == api.Sending:
		return i.lastAttempt().endsAt().Add(reportGrace)
	case i.State == api.Unknown && !i.Terms.Recovery.Readback:
		return i.escalatesAt()
	}
	return earliest(i.ExpiresAt(), lifts)
}

// DueAt returns when the intent next needs a [Tick] or a readback, or zero for never.
func (i *Intent) DueAt() time.Time { return earliest(i.timeoutAt(), i.Poll.NextAt) }

// WantsReadback reports whether a readback is due.
func (i *Intent) WantsReadback(now time.Time) bool { return isDue(now, i.Poll.NextAt) }

// wantsGate reports whether the intent has a request to send and its retry backoff has passed.
func (i *Intent) wantsGate(now time.Time) bool {
	return !i.ReadyAt.IsZero() && !now.Before(i.NotBefore)
}

// Tick applies the timeouts that are due, and releases the intent's fence if that has expired. It is safe to call at
// any time.
func Tick(i *Intent, now time.Time) *Change { return tick(i, now).finish() }

// tick starts a change by applying the timeouts that are due, so that no rule acts on an expired intent.
func tick(before *Intent, now time.Time) *Change {
	c := newChange(before, now)
	i := c.Intent
	switch {
	case !isDue(now, i.timeoutAt()):
		return c
	case i.State == api.Sending:
		// The server crashed, or a worker's lease expired without a report, so the request may or may not have been sent.
		last := i.lastAttempt()
		last.Class = contract.InDoubt
		last.Delivery, last.Detail = connector.Unanswered.String(), "no report came by the deadline"
		c.startRetryTimers(0)
		c.leaveSending()
	case i.State == api.Unknown:
		c.escalate(api.EvidenceRanOut, "replaying the request got no answer from the target; a person must check the outcome")
	case !i.isWaiting():
		return c
	case isDue(now, i.Origin.GrantExpires):
		c.closeWithoutEffect(reason(api.GrantExpired, "the grant expired at %s", formatTime(i.Origin.GrantExpires)))
	case i.State == api.AwaitingApproval:
		c.closeWithoutEffect(reason(api.ApprovalExpired, "it was not approved by %s", formatTime(i.ExpiresAt())))
	default:
		expired := oneReason(api.QueueExpired, "it did not pass the gate within %s", api.Duration(i.Terms.Recovery.QueuedFor))
		c.closeWithoutEffect(append(expired, i.Reasons...)...)
	}
	c.record(evidence.IntentTimedOut, canon.Object{"was": string(before.State)}, nil)
	return c
}
