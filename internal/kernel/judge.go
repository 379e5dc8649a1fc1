package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Observation is the result of one readback, with the context that [Judge] needs to tell whether it is stale. The
// caller must note Began, Attempts and Steps before it makes the readback.
type Observation struct {
	contract.ReadbackResult
	// Began must be no later than the start of the readback. Attempts is how many attempts the intent had then.
	Began    time.Time
	Attempts int
	// Steps is the intent's [IntentClock.Steps] at that time.
	Steps ClockSteps
	// RetryAfter is the time left on a rate limit that prevented the readback, if any.
	RetryAfter time.Duration
}

// CanReadBack reports whether a readback could tell anything about the intent in its current state.
func (i *Intent) CanReadBack() bool {
	watched := i.State == api.Verified && !i.Poll.NextAt.IsZero()
	return i.Terms.Recovery.Readback && (i.State == api.Verifying || isInDoubt(i.State) || watched || i.isCheckingRefusal())
}

// Judge applies a readback to an intent. The intent may become verified, fail, be queued for a retry, be escalated to a
// person, or keep waiting. The caller must load the intent and its follow-ups again after the readback, in the
// transaction that commits the change.
func Judge(before *Intent, o Observation, followUps FollowUps, now time.Time) *Change {
	c := tick(before, now)
	i, superseded := c.Intent, followUps.supersedes()
	o = i.ignoreIfRedacted(o)
	o.Began = o.Began.Add(-i.Clock.Steps.Since(o.Steps).Back)
	// A readback that found the effect is never stale. Any other is stale if there has been a new attempt or a newer
	// readback since it began.
	stale := o.Attempts != len(i.Attempts) || o.Began.Before(i.Poll.Began) || !i.CanReadBack()
	if stale && (o.Finding != contract.Applied || i.State == api.Sending || i.State.Done()) {
		return c.finish()
	}
	i.Binding.Secrets = canon.Distinct(i.Binding.Secrets, o.Secrets)
	if o.Finding != i.Poll.Finding && len(i.Reasons) > 0 && i.Reasons[0].Code == api.EffectPending {
		i.Reasons = append([]api.Reason{pendingReason(o.Finding)}, i.Reasons[1:]...)
	}
	i.Poll.Began, i.Poll.Finding = o.Began, o.Finding
	switch {
	case i.isCheckingRefusal():
		c.judgeRefusal(o)
	case i.State == api.Escalated && (i.wasOnlyRefused() || i.isAmbiguous()):
		// Only a person can tell whether an effect belongs to this intent.
	case o.Finding == contract.Applied && i.isAmbiguous():
		c.escalateLostEffect(o.Finding)
	case i.State == api.Verified:
		c.judgeReversal(o, superseded)
	case o.Finding == contract.Applied && i.State.Void():
		c.escalate(api.EvidenceDisagrees, "a readback found the effect after the intent was %s", i.State)
	case o.Finding == contract.Applied:
		c.transition(api.Verified)
		c.setResult(o.Result, o.ResultError, o.Saw)
	case i.State != api.Escalated:
		c.judgeNotApplied(o)
	}
	i.Poll.NextAt = i.nextReadback(o, now)
	if superseded && i.State == api.Verified {
		i.Poll.NextAt = time.Time{}
	}
	c.record(evidence.ReadbackMade,
		canon.Object{"finding": string(o.Finding), "began": o.Began.Format(time.RFC3339Nano), "attempts": o.Attempts},
		c.withResult(canon.Object{"detail": o.Detail, "saw": o.Saw}))
	return c.finish()
}

// judgeReversal escalates a verified intent whose effect is gone, unless a later intent may have changed it on purpose.
func (c *Change) judgeReversal(o Observation, superseded bool) {
	reversals := []contract.Finding{contract.Absent, contract.Pending, contract.Rejected, contract.Diverged}
	if !superseded && slices.Contains(reversals, o.Finding) {
		c.escalate(api.EvidenceDisagrees, "it was verified, and the readback now finds it %s", o.Finding)
	}
}

// judgeNotApplied handles a readback that did not find the effect of a verifying or unknown intent.
func (c *Change) judgeNotApplied(o Observation) {
	i := c.Intent
	if o.Finding != contract.Unavailable {
		i.ReadyAt, i.Resume = time.Time{}, nil // any planned resend was based on an older finding
	}
	switch {
	case o.Finding == contract.Pending:
		c.judgePending(o)
	case o.Finding == contract.Rejected && i.coversAllAttempts(o):
		c.transition(api.Failed, reason(api.TargetRejected, "the target accepted the request, and later rejected it"))
	case o.Finding == contract.Diverged:
		c.escalate(api.EvidenceDisagrees,
			"the readback found something that the contract does not expect (%s); a person must check the outcome", o.Detail)
	case o.Finding == contract.Absent && i.State == api.Unknown:
		c.judgeAbsent(o)
	}
	due := i.escalatesAt()
	if o.RetryAfter > 0 {
		due = due.Add(maxEscalationDelay)
	}
	if (i.State == api.Verifying || i.State == api.Unknown) && isDue(c.now, due) {
		c.escalate(api.EvidenceRanOut, "the readback still finds it %s (%s); a person must check the outcome",
			o.Finding, o.Detail)
	}
}

// coversAllAttempts reports whether a rejected finding accounts for every attempt. If there were several, including any
// in lost history, the rejected one may not be the last to arrive.
func (i *Intent) coversAllAttempts(o Observation) bool {
	return len(i.Attempts) == 1 && !i.forgottenSendUnbounded() || !i.hasAttemptInDoubt() ||
		!o.Began.Before(i.settlesAt(Attempt.mayArrive))
}

// judgePending handles a readback that found the effect unfinished, and schedules the resume request if there is one.
func (c *Change) judgePending(o Observation) {
	i := c.Intent
	i.Poll.WaitingSince, i.Poll.PendingSince = c.now, earliest(i.Poll.PendingSince, c.now)
	if i.State != api.Verifying || len(i.Reasons) == 0 {
		c.transition(api.Verifying, pendingReason(o.Finding))
	}
	// Like any send, a resume is not repeated after it has been answered, or while it may still arrive.
	answered := slices.ContainsFunc(i.Attempts, func(a Attempt) bool {
		return a.Resume && (a.Class == contract.OK || a.Class == contract.Refused)
	})
	settles := i.settlesAt(func(a Attempt) bool { return a.Resume && a.inDoubt() })
	if o.Resume != nil && !answered && !o.Began.Before(settles) && !i.attemptsExhausted(true, c.now) && !i.CancelRequested {
		i.Resume, i.ReadyAt = o.Resume, latest(c.now, i.NotBefore)
	}
}

// pendingReason describes an effect that has been found pending, given the finding of the latest readback.
func pendingReason(finding contract.Finding) api.Reason {
	if finding == contract.Pending {
		return reason(api.EffectPending, "the target has accepted the request and is still processing it")
	}
	return reason(api.EffectPending, "an earlier readback found it pending, but the latest finds it %s", finding)
}

// judgeAbsent handles a readback that found nothing. That proves nothing until every attempt in doubt has settled,
// because one could still arrive. Until then, the request is resent only if the target would prevent a second effect.
func (c *Change) judgeAbsent(o Observation) {
	i := c.Intent
	exhausted := i.attemptsExhausted(false, c.now)
	if o.Began.Before(i.settlesAt(Attempt.inDoubt)) {
		// An ambiguous intent is not resent: the target could drop it as a duplicate of a request with other arguments.
		if !exhausted && !i.CancelRequested && !i.isAmbiguous() && i.canResend(c.now) {
			i.ReadyAt = i.resendAt(c.now)
		}
		return
	}
	for n := range i.Attempts {
		i.Attempts[n].Cleared = i.Attempts[n].Class == contract.InDoubt
	}
	notFound := reason(api.NeverArrived, "not found at the target after the settle window")
	switch {
	case i.lastAttempt().Class == contract.Refused:
		c.transition(api.Failed, i.refusalReason(), notFound)
	case exhausted:
		c.transition(api.Failed, i.exhaustedReason(), notFound)
	case i.CancelRequested:
		c.transition(api.Failed, reason(api.Cancelled, "it was cancelled"), notFound)
	default:
		c.transition(api.Queued, notFound)
	}
}

// ReadsBackAfter reports whether a readback should immediately follow an attempt with this report and class, either to
// verify the effect or to confirm a refusal. A refusal that the connector itself proves, such as a rollback, needs no
// confirmation.
func (i *Intent) ReadsBackAfter(under *contract.Contract, r Report, class contract.Class) bool {
	if !i.Terms.Recovery.Readback || i.Attempts[r.Attempt-1].Resume {
		return false
	}
	return class == contract.OK || class == contract.Refused && !under.Execute.ProvesNoEffect(r.Outcome.Result)
}

// isCheckingRefusal reports whether the last attempt was refused, and a readback has yet to confirm that it had no
// effect.
func (i *Intent) isCheckingRefusal() bool {
	return i.State == api.Sending && i.lastAttempt().Class == contract.Refused
}

// wasOnlyRefused reports whether the last attempt was refused, and no attempt was accepted or is in doubt. Any effect
// that a readback finds may then be an older one, or someone else's.
func (i *Intent) wasOnlyRefused() bool {
	return len(i.Attempts) > 0 && i.lastAttempt().Class == contract.Refused &&
		!slices.ContainsFunc(i.Attempts, Attempt.mayArrive)
}

func (i *Intent) refusalReason() api.Reason {
	return reason(api.TargetRefused, "the target refused it: %s", i.lastAttempt().Detail)
}

// judgeRefusal applies the single readback that follows a refusal.
func (c *Change) judgeRefusal(o Observation) {
	i := c.Intent
	switch {
	case !i.wasOnlyRefused(): // a late report of an earlier attempt has arrived meanwhile
		c.leaveSending()
	case o.Finding == contract.Applied, o.Finding == contract.Pending:
		c.transition(api.Escalated, i.refusalReason(),
			reason(api.EvidenceDisagrees,
				"the readback finds it %s despite the refusal, through this request or another; a person must check the outcome",
				o.Finding))
	case o.RetryAfter > 0 && c.now.Add(o.RetryAfter).Before(i.escalatesAt()):
		// A rate limit prevented the readback, and ends before the intent would escalate, so wait for it.
	default:
		c.transition(api.Failed, i.refusalReason())
	}
}
