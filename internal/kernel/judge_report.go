package kernel

import (
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Report is the sender's account of one attempt. It cannot make an intent verified; only a readback can.
type Report struct {
	Attempt int
	Outcome connector.Outcome
	// ReadingBack is true if the reporter has started the readback, so that the scheduler need not start one.
	ReadingBack bool
	// InTime is true if the outcome arrived before the attempt timed out, even if committing it has taken longer.
	InTime bool
}

// Classify classifies the outcome of an attempt. Under is the contract that the intent was made under.
func (i *Intent) Classify(under *contract.Contract, r Report, now time.Time) (contract.Class, error) {
	effect := under.Execute
	if i.Attempts[r.Attempt-1].Resume {
		effect = under.Resume
	}
	return effect.Classify(i.Vars(under, now), r.Outcome)
}

// ApplyReport records the outcome of an attempt, and moves the intent to its next state. Under is the contract that the
// intent was made under. The caller must have checked that the attempt exists and belongs to the reporter. A second
// report of the same attempt is ignored, so a failed commit can be retried.
func ApplyReport(before *Intent, under *contract.Contract, r Report, now time.Time) *Change {
	c := newChange(before, now)
	inProgress := before.State == api.Sending && r.Attempt == len(before.Attempts)
	if !r.InTime || !inProgress {
		c = tick(before, now)
	}
	i := c.Intent
	attempt := &i.Attempts[r.Attempt-1]
	if attempt.Reported {
		return c.finish()
	}
	i.Binding.Secrets = canon.Distinct(redact.WithFragments(i.Binding.Secrets, r.Outcome.Result), r.Outcome.Secrets)
	class, err := i.Classify(under, r, now)
	late, detail := attempt.Class != "", r.Outcome.Detail
	if err != nil {
		detail += fmt.Sprintf(", which the contract cannot classify (%v)", err)
	}
	// Redact before truncating, because a truncated secret could not be recognised later.
	hide := redact.New(slices.Concat(i.Binding.Sensitive, i.Binding.Secrets)...).Text
	switch {
	case class == contract.OK:
	case r.Outcome.TargetText() != "":
		detail += fmt.Sprintf(": %.*s", connector.MaxTargetText, hide(r.Outcome.TargetText()))
	case err == nil && r.Outcome.Result["body"] != nil:
		detail += fmt.Sprintf(": %.300s", hide(canon.Text(r.Outcome.Result["body"])))
	}
	attempt.Reported = true
	if class == contract.OK && !attempt.Resume {
		i.Answer = r.Outcome.Result
	}
	if late {
		attempt.Late = true
		c.applyLateReport(attempt, class)
	} else {
		attempt.Class, attempt.Delivery, attempt.Detail = class, r.Outcome.Delivery.String(), detail
		c.startRetryTimers(r.Outcome.RetryAfter)
		if i.wasOnlyRefused() && i.ReadsBackAfter(under, r, class) {
			i.Poll.NextAt = now
		} else {
			c.leaveSending()
		}
	}
	if !late && i.State == api.Reported {
		result, err := under.Returns(i.Vars(under, now), i.Answer)
		c.setResult(result, err, nil)
	}
	if r.ReadingBack && (i.State == api.Verifying || i.isCheckingRefusal()) {
		i.Poll.NextAt = now.Add(reportGrace)
	}
	c.record(evidence.AttemptReported,
		canon.Object{"attempt": r.Attempt, "delivery": r.Outcome.Delivery.String(), "outcome": string(class), "late": late},
		c.withResult(canon.Object{"detail": r.Outcome.Detail, "result": r.Outcome.Result}))
	return c.finish()
}

// startRetryTimers sets the backoff before the next attempt, and starts the wait for evidence.
func (c *Change) startRetryTimers(retryAfter time.Duration) {
	i := c.Intent
	i.NotBefore = c.now.Add(max(backoff(len(i.Attempts)), min(retryAfter, connector.MaxRetryAfter)))
	if !i.lastAttempt().Resume {
		i.Poll = ReadbackSchedule{WaitingSince: c.now}
	}
}

// leaveSending moves an intent out of the sending state, according to the class of its last attempt.
func (c *Change) leaveSending() {
	i := c.Intent
	last, r := i.lastAttempt(), i.Terms.Recovery
	exhausted := i.attemptsExhausted(false, c.now)
	unsent := reason(api.NotSent, "the request was not sent: %s", last.Detail)
	if last.Class == contract.Busy {
		unsent = reason(api.TargetBusy, "the target was busy: %s", last.Detail)
	}
	switch {
	case last.Resume, i.Answer != nil && r.Readback: // the answer may be from a late report of an earlier attempt
		c.transition(api.Verifying)
		i.Poll.NextAt = c.now
	case last.Class == contract.OK:
		c.transition(api.Reported)
	case i.hasAttemptInDoubt():
		c.enterDoubt(exhausted)
	case last.Class == contract.Refused:
		c.transition(api.Failed, i.refusalReason())
	case exhausted:
		c.transition(api.Failed, i.exhaustedReason(), unsent)
	case i.CancelRequested:
		c.transition(api.Failed, reason(api.Cancelled, "it was cancelled"), unsent)
	default:
		c.transition(api.Queued, unsent)
	}
}

func (i *Intent) exhaustedReason() api.Reason {
	return reason(api.AttemptsExhausted, "all attempts have been used; the contract allows %d", i.Terms.Recovery.Attempts)
}

// enterDoubt handles an attempt whose outcome is not known: it schedules a readback or else, if the contract sets
// [contract.Recovery.Replay], a resend under the same idempotency key. It escalates the intent if neither is possible.
func (c *Change) enterDoubt(exhausted bool) {
	i := c.Intent
	why := reason(api.OutcomeUnknown, "it may have happened, or may yet; attempt %d: %s",
		len(i.Attempts), i.lastAttempt().Detail)
	switch r := i.Terms.Recovery; {
	case r.Readback:
		c.transition(api.Unknown, why)
		i.Poll.NextAt = c.now
	case r.Replay && !exhausted:
		c.transition(api.Unknown, why)
		i.ReadyAt = i.resendAt(c.now)
	default:
		c.transition(api.Escalated, why, reason(api.EvidenceRanOut,
			"the action has no readback, so a person must check the outcome"))
	}
}

// applyLateReport applies a report that arrived after its attempt timed out. It never closes an intent, and never rules
// out an effect.
func (c *Change) applyLateReport(attempt *Attempt, class contract.Class) {
	i := c.Intent
	// An acceptance changes nothing if a readback has already shown that the target later rejected the request.
	if class != contract.OK || attempt.Resume || i.State == api.Failed && i.Poll.Finding == contract.Rejected {
		return
	}
	attempt.Cleared = false
	switch {
	case i.State == api.Unknown && i.Terms.Recovery.Readback:
		c.transition(api.Verifying)
		i.Poll.NextAt = c.now
	case i.State == api.Unknown, i.State == api.Failed, i.isWaiting():
		c.escalate(api.EvidenceDisagrees,
			"a late report says that the target accepted it, but the intent was already %s", i.State)
	}
}

// withResult adds the result to an event's content, if that event records the intent becoming done.
func (c *Change) withResult(content canon.Object) canon.Object {
	if c.stateChanged && c.Intent.State.Done() {
		content["returns"] = c.Intent.Result
	}
	return content
}

// setResult sets the intent's result. An error in computing it only adds a reason, because the effect has happened
// regardless.
func (c *Change) setResult(result any, err error, saw any) {
	i := c.Intent
	i.Result = result
	i.Binding.Secrets = redact.WithFragments(i.Binding.Secrets, result, saw)
	if err != nil {
		i.Reasons = oneReason(api.ResultUnavailable, "the effect is done, but its returns expression failed: %v", err)
	}
}
