package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Observation is one readback of an intent.
type Observation struct {
	contract.ReadbackResult
	// Began is no later than the moment at which the readback began, and
	// Attempts is how many the intent had then.
	Began    time.Time
	Attempts int
	// Steps is those of the intent's [IntentClock] then.
	Steps ClockSteps
	// RetryAfter is what is left of a rate limit that made it unavailable.
	RetryAfter time.Duration
}

// CanReadBack reports whether a readback can tell anything of the intent now.
func (i *Intent) CanReadBack() bool {
	watched := i.State == api.Verified && !i.Watch.At.IsZero()
	return i.Terms.Recovery.Readback && (i.State == api.Verifying || isInDoubt(i.State) || watched || i.isCheckingRefusal())
}

// Judge takes in a readback.
func Judge(before *Intent, o Observation, sequel FollowUps, now time.Time) *Change {
	c := tick(before, now)
	i, superseded := c.Intent, sequel.supersedes()
	o = i.discountIfRedacted(o)
	o.Began = o.Began.Add(-i.Clock.Steps.Since(o.Steps).Back)
	// News of the effect is never stale. News of its absence is, once more has happened.
	stale := o.Attempts != len(i.Attempts) || o.Began.Before(i.Watch.Began) || !i.CanReadBack()
	if stale && (o.Finding != contract.Applied || i.State == api.Sending || i.State.Done()) {
		return c.finish()
	}
	i.Binding.Secrets = canon.Distinct(i.Binding.Secrets, o.Secrets)
	i.Watch.Began, i.Watch.Finding = o.Began, o.Finding
	switch {
	case i.isCheckingRefusal():
		c.checkRefusal(o)
	case i.State == api.Escalated && (i.wasOnlyRefused() || i.isAmbiguous()): // only a person can say whose effect it is
	case o.Finding == contract.Applied && i.isAmbiguous():
		c.escalateLostEffect(o.Finding)
	case i.State == api.Verified:
		c.checkReversal(o, superseded)
	case o.Finding == contract.Applied && i.State.Void():
		c.transition(api.Escalated, reason(api.EvidenceDisagrees, "a readback found the effect, when it was %s", i.State))
	case o.Finding == contract.Applied:
		c.transition(api.Verified)
		c.setResult(o.Result, o.ResultError, o.Saw)
	case i.State != api.Escalated:
		c.judgeNotApplied(o)
	}
	i.Watch.At = i.nextReadback(o, now)
	if superseded && i.State == api.Verified {
		i.Watch.At = time.Time{}
	}
	c.record(evidence.ReadbackMade,
		canon.Object{"finding": string(o.Finding), "began": o.Began.Format(time.RFC3339Nano), "attempts": o.Attempts},
		c.withResult(canon.Object{"detail": o.Detail, "saw": o.Saw}))
	return c.finish()
}

// checkReversal looks for the reversal of a verified effect.
func (c *Change) checkReversal(o Observation, superseded bool) {
	if !superseded && slices.Contains([]contract.Finding{contract.Absent, contract.Pending, contract.Rejected, contract.Diverged}, o.Finding) {
		c.transition(api.Escalated, reason(api.EvidenceDisagrees, "it was verified, and the readback now finds it %s", o.Finding))
	}
}

// judgeNotApplied judges an intent that is verifying or unknown, and not found applied.
func (c *Change) judgeNotApplied(o Observation) {
	i := c.Intent
	if o.Finding != contract.Unavailable {
		i.ReadyAt, i.Resume = time.Time{}, nil // any wish to send rested on an older finding
	}
	switch {
	case o.Finding == contract.Pending:
		c.judgePending(o)
	case o.Finding == contract.Rejected && i.coversAllAttempts(o):
		c.transition(api.Failed, reason(api.TargetRejected, "the target turned it down after it had accepted it"))
	case o.Finding == contract.Diverged:
		c.transition(api.Escalated, reason(api.EvidenceDisagrees, "the readback found what the contract does not expect (%s); a person must look", o.Detail))
	case o.Finding == contract.Absent && i.State == api.Unknown:
		c.judgeAbsent(o)
	}
	due := i.escalatesAt()
	if o.RetryAfter > 0 {
		due = due.Add(maxEscalationDelay)
	}
	if (i.State == api.Verifying || i.State == api.Unknown) && isDue(c.now, due) {
		c.transition(api.Escalated, reason(api.EvidenceRanOut, "the readback still finds it %s (%s); a person must look", o.Finding, o.Detail))
	}
}

// coversAllAttempts reports whether a finding covers every attempt: of several, the
// one that was rejected need not be the last to arrive, and it may be a forgotten one.
func (i *Intent) coversAllAttempts(o Observation) bool {
	return len(i.Attempts) == 1 && !i.lostSendUnbounded() || !i.hasAttemptInDoubt() || !o.Began.Before(i.settlesAt(Attempt.mayArrive))
}

func (c *Change) judgePending(o Observation) {
	i := c.Intent
	i.Watch.From, i.Watch.PendingFrom = c.now, earliest(i.Watch.PendingFrom, c.now)
	if i.State != api.Verifying || len(i.Reasons) == 0 {
		c.transition(api.Verifying, reason(api.EffectPending, "the target has it, and has not finished"))
	}
	// A resume is a send like any other: not repeated once answered, nor while it may still arrive.
	answered := slices.ContainsFunc(i.Attempts, func(a Attempt) bool {
		return a.Resume && (a.Class == contract.OK || a.Class == contract.Refused)
	})
	settles := i.settlesAt(func(a Attempt) bool { return a.Resume && a.inDoubt() })
	if o.Resume != nil && !answered && !o.Began.Before(settles) && !i.attemptsExhausted(true, c.now) && !i.CancelRequested {
		i.Resume, i.ReadyAt = o.Resume, latest(c.now, i.NotBefore)
	}
}

// judgeAbsent decides what follows from finding nothing, which does not mean that
// nothing will arrive.
func (c *Change) judgeAbsent(o Observation) {
	i := c.Intent
	spent := i.attemptsExhausted(false, c.now)
	if o.Began.Before(i.settlesAt(Attempt.inDoubt)) {
		// If it is ambiguous, a target that deduplicates could drop the resend for a request with other arguments.
		if !spent && !i.CancelRequested && !i.isAmbiguous() && i.canResend(c.now) {
			i.ReadyAt = i.resendAt(c.now)
		}
		return
	}
	for n := range i.Attempts {
		i.Attempts[n].Cleared = i.Attempts[n].Class == contract.InDoubt
	}
	lost := reason(api.NeverArrived, "it had not arrived when it no longer could")
	switch {
	case i.lastAttempt().Class == contract.Refused:
		c.transition(api.Failed, i.refusalReason(), lost)
	case spent:
		c.transition(api.Failed, i.exhaustedReason(), lost)
	case i.CancelRequested:
		c.transition(api.Failed, reason(api.Cancelled, "it was cancelled"), lost)
	default:
		c.transition(api.Queued, lost)
	}
}

// ReadsBackAfter reports whether a readback follows at once on an attempt with this report and class:
// to see an effect, or to check a refusal. One that the connector itself proves, such as a rollback, needs no check.
func (i *Intent) ReadsBackAfter(under *contract.Contract, r Report, class contract.Class) bool {
	if !i.Terms.Recovery.Readback || i.Attempts[r.Attempt-1].Resume {
		return false
	}
	return class == contract.OK || class == contract.Refused && !under.Execute.ProvesNoEffect(r.Outcome.Result)
}

// isCheckingRefusal reports whether the last attempt was refused, and the readback has yet to check that.
func (i *Intent) isCheckingRefusal() bool {
	return i.State == api.Sending && i.lastAttempt().Class == contract.Refused
}

// wasOnlyRefused reports whether the target refused the intent and has accepted no attempt of it,
// as far as is known. An effect that a readback finds may then be older, or someone else's.
func (i *Intent) wasOnlyRefused() bool {
	return len(i.Attempts) > 0 && i.lastAttempt().Class == contract.Refused && !slices.ContainsFunc(i.Attempts, Attempt.mayArrive)
}

func (i *Intent) refusalReason() api.Reason {
	return reason(api.TargetRefused, "the target refused it: %s", i.lastAttempt().Detail)
}

// checkRefusal takes in the one readback that a refusal gets.
func (c *Change) checkRefusal(o Observation) {
	i := c.Intent
	switch {
	case !i.wasOnlyRefused(): // late news of an earlier attempt has come meanwhile
		c.leaveSending()
	case o.Finding == contract.Applied, o.Finding == contract.Pending:
		c.transition(api.Escalated, i.refusalReason(),
			reason(api.EvidenceDisagrees, "the readback finds it %s all the same, by this request or by another; a person must look", o.Finding))
	case o.RetryAfter > 0 && c.now.Add(o.RetryAfter).Before(i.escalatesAt()):
		// A rate limit kept the readback from being made, and ends soon enough.
	default:
		c.transition(api.Failed, i.refusalReason())
	}
}
