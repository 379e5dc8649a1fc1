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

// Report is the executor's word on one attempt. It is a claim; only a readback observes.
type Report struct {
	Attempt int
	Outcome connector.Outcome
	// ReadingBack says that the reporter is reading back already, so nobody else need start.
	ReadingBack bool
	// InTime says that it came before the attempt timed out, however long its commit has taken since.
	InTime bool
}

// Classify tests the outcome of an attempt by the intent's own contract.
func (i *Intent) Classify(under *contract.Contract, r Report, now time.Time) (contract.Class, error) {
	effect := under.Execute
	if i.Attempts[r.Attempt-1].Resume {
		effect = under.Resume
	}
	return effect.Classify(i.Vars(under, now), r.Outcome)
}

// ApplyReport takes in the outcome of an attempt. A second report of it changes nothing.
func ApplyReport(before *Intent, under *contract.Contract, r Report, now time.Time) *Change {
	c := newChange(before, now)
	underWay := before.State == api.Sending && r.Attempt == len(before.Attempts)
	if !r.InTime || !underWay {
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
		detail += fmt.Sprintf(", which the contract cannot judge (%v)", err)
	}
	hide := redact.New(slices.Concat(i.Binding.Sensitive, i.Binding.Secrets)...).Text // a value that is cut could not be found later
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
			i.Watch.At = now
		} else {
			c.leaveSending()
		}
	}
	if !late && i.State == api.Reported {
		result, err := under.Returns(i.Vars(under, now), i.Answer)
		c.setResult(result, err, nil)
	}
	if r.ReadingBack && (i.State == api.Verifying || i.isCheckingRefusal()) {
		i.Watch.At = now.Add(reportGrace)
	}
	c.record(evidence.AttemptReported,
		canon.Object{"attempt": r.Attempt, "delivery": r.Outcome.Delivery.String(), "outcome": string(class), "late": late},
		c.withResult(canon.Object{"detail": r.Outcome.Detail, "result": r.Outcome.Result}))
	return c.finish()
}

// startRetryTimers starts the waits that follow an attempt: for the next one, and for evidence.
func (c *Change) startRetryTimers(retryAfter time.Duration) {
	i := c.Intent
	i.NotBefore = c.now.Add(max(backoff(len(i.Attempts)), min(retryAfter, connector.MaxRetryAfter)))
	if !i.lastAttempt().Resume {
		i.Watch = ReadbackSchedule{From: c.now}
	}
}

// leaveSending moves an intent on from sending, by the class of its last attempt.
func (c *Change) leaveSending() {
	i := c.Intent
	last, r := i.lastAttempt(), i.Terms.Recovery
	spent := i.attemptsExhausted(false, c.now)
	unsent := reason(api.NotSent, "nothing left for the target: %s", last.Detail)
	if last.Class == contract.Busy {
		unsent = reason(api.TargetBusy, "the target was busy: %s", last.Detail)
	}
	switch {
	case last.Resume, i.Answer != nil && r.Readback: // the ok may be late news of an earlier attempt
		c.transition(api.Verifying)
		i.Watch.At = c.now
	case last.Class == contract.OK:
		c.transition(api.Reported)
	case i.hasAttemptInDoubt():
		c.enterDoubt(spent)
	case last.Class == contract.Refused:
		c.transition(api.Failed, i.refusalReason())
	case spent:
		c.transition(api.Failed, i.exhaustedReason(), unsent)
	case i.CancelRequested:
		c.transition(api.Failed, reason(api.Cancelled, "it was cancelled"), unsent)
	default:
		c.transition(api.Queued, unsent)
	}
}

func (i *Intent) exhaustedReason() api.Reason {
	return reason(api.AttemptsExhausted, "its attempts are spent; the contract allows %d", i.Terms.Recovery.Attempts)
}

func (c *Change) enterDoubt(spent bool) {
	i := c.Intent
	why := reason(api.OutcomeUnknown, "it may have happened, or may yet; attempt %d: %s", len(i.Attempts), i.lastAttempt().Detail)
	switch r := i.Terms.Recovery; {
	case r.Readback:
		c.transition(api.Unknown, why)
		i.Watch.At = c.now
	case r.Replay && !spent:
		c.transition(api.Unknown, why)
		i.ReadyAt = i.resendAt(c.now)
	default:
		c.transition(api.Escalated, why, reason(api.EvidenceRanOut, "the action has no readback, so a person must look"))
	}
}

// applyLateReport takes in a report that came after the attempt was given up. It never
// closes an intent, and never clears doubt.
func (c *Change) applyLateReport(attempt *Attempt, class contract.Class) {
	i := c.Intent
	// That the target accepted it is no news once it is known to have turned it down.
	if class != contract.OK || attempt.Resume || i.State == api.Failed && i.Watch.Finding == contract.Rejected {
		return
	}
	attempt.Cleared = false
	switch {
	case i.State == api.Unknown && i.Terms.Recovery.Readback:
		c.transition(api.Verifying)
		i.Watch.At = c.now
	case i.State == api.Unknown, i.State == api.Failed, i.isWaiting():
		c.transition(api.Escalated, reason(api.EvidenceDisagrees, "a late report says that the target accepted it, when it was %s", i.State))
	}
}

// withResult adds the result to the content of the event with which an intent is done.
func (c *Change) withResult(content canon.Object) canon.Object {
	if c.moved && c.Intent.State.Done() {
		content["returns"] = c.Intent.Result
	}
	return content
}

// setResult sets the result. The effect has happened whether or not that can be made.
func (c *Change) setResult(result any, err error, saw any) {
	i := c.Intent
	i.Result = result
	i.Binding.Secrets = redact.WithFragments(i.Binding.Secrets, result, saw)
	if err != nil {
		i.Reasons = []api.Reason{reason(api.ResultUnavailable, "the effect is done, but returns cannot be made: %v", err)}
	}
}
