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
	// Looking says that the reporter is reading back already, so nobody else need start.
	Looking bool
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

// Reported takes in the outcome of an attempt. A second report of it changes nothing.
func Reported(before *Intent, under *contract.Contract, r Report, now time.Time) *Change {
	c := begin(before, now)
	underWay := before.State == api.Sending && r.Attempt == len(before.Attempts)
	if !r.InTime || !underWay {
		c = tick(before, now)
	}
	i := c.Intent
	attempt := &i.Attempts[r.Attempt-1]
	if attempt.Reported {
		return c.done()
	}
	i.Binding.Secrets = canon.Distinct(redact.WithPieces(i.Binding.Secrets, r.Outcome.Result), r.Outcome.Secrets)
	class, err := i.Classify(under, r, now)
	late, detail := attempt.Class != "", r.Outcome.Detail
	if err != nil {
		detail += fmt.Sprintf(", which the contract cannot judge (%v)", err)
	}
	hide := redact.New(slices.Concat(i.Binding.Sensitive, i.Binding.Secrets)...).Text // a value that is cut could not be found later
	switch {
	case class == contract.OK:
	case r.Outcome.Said() != "":
		detail += fmt.Sprintf(": %.*s", connector.MaxSaid, hide(r.Outcome.Said()))
	case err == nil && r.Outcome.Result["body"] != nil:
		detail += fmt.Sprintf(": %.300s", hide(canon.Text(r.Outcome.Result["body"])))
	}
	attempt.Reported = true
	if class == contract.OK && !attempt.Resume {
		i.Answer = r.Outcome.Result
	}
	if late {
		attempt.Late = true
		c.late(attempt, class)
	} else {
		attempt.Class, attempt.Delivery, attempt.Detail = class, r.Outcome.Delivery.String(), detail
		c.conclude(r.Outcome.RetryAfter)
		if i.onlyRefused() && i.ReadsBackAfter(under, r, class) {
			i.Watch.At = now
		} else {
			c.advance()
		}
	}
	if !late && i.State == api.Reported {
		result, err := under.Returns(i.Vars(under, now), i.Answer)
		c.returns(result, err, nil)
	}
	if r.Looking && (i.State == api.Verifying || i.checkingRefusal()) {
		i.Watch.At = now.Add(grace)
	}
	c.record(evidence.AttemptReported,
		canon.Object{"attempt": r.Attempt, "delivery": r.Outcome.Delivery.String(), "outcome": string(class), "late": late},
		c.withReturns(canon.Object{"detail": r.Outcome.Detail, "result": r.Outcome.Result}))
	return c.done()
}

// conclude starts the waits that follow an attempt: for the next one, and for evidence.
func (c *Change) conclude(retryAfter time.Duration) {
	i := c.Intent
	i.NotBefore = c.now.Add(max(backoff(len(i.Attempts)), min(retryAfter, connector.MaxRetryAfter)))
	if !i.last().Resume {
		i.Watch = Watch{From: c.now}
	}
}

// advance moves an intent on from sending, by the class of its last attempt.
func (c *Change) advance() {
	i := c.Intent
	last, r := i.last(), i.Terms.Recovery
	spent := i.attemptsSpent(false, c.now)
	unsent := reason(api.NotSent, "nothing left for the target: %s", last.Detail)
	if last.Class == contract.Busy {
		unsent = reason(api.TargetBusy, "the target was busy: %s", last.Detail)
	}
	switch {
	case last.Resume, i.Answer != nil && r.Readback: // the ok may be late news of an earlier attempt
		c.move(api.Verifying)
		i.Watch.At = c.now
	case last.Class == contract.OK:
		c.move(api.Reported)
	case i.doubtful():
		c.doubt(spent)
	case last.Class == contract.Refused:
		c.move(api.Failed, i.refusal())
	case spent:
		c.move(api.Failed, i.exhausted(), unsent)
	case i.CancelRequested:
		c.move(api.Failed, reason(api.Cancelled, "it was cancelled"), unsent)
	default:
		c.move(api.Queued, unsent)
	}
}

func (i *Intent) exhausted() api.Reason {
	return reason(api.AttemptsExhausted, "its attempts are spent; the contract allows %d", i.Terms.Recovery.Attempts)
}

func (c *Change) doubt(spent bool) {
	i := c.Intent
	why := reason(api.OutcomeUnknown, "it may have happened, or may yet; attempt %d: %s", len(i.Attempts), i.last().Detail)
	switch r := i.Terms.Recovery; {
	case r.Readback:
		c.move(api.Unknown, why)
		i.Watch.At = c.now
	case r.Replay && !spent:
		c.move(api.Unknown, why)
		i.ReadyAt = i.resendAt(c.now)
	default:
		c.move(api.Escalated, why, reason(api.EvidenceRanOut, "the action has no readback, so a person must look"))
	}
}

// late takes in a report that came after the attempt was given up. It never
// closes an intent, and never clears doubt.
func (c *Change) late(attempt *Attempt, class contract.Class) {
	i := c.Intent
	// That the target accepted it is no news once it is known to have turned it down.
	if class != contract.OK || attempt.Resume || i.State == api.Failed && i.Watch.Finding == contract.Rejected {
		return
	}
	attempt.Cleared = false
	switch {
	case i.State == api.Unknown && i.Terms.Recovery.Readback:
		c.move(api.Verifying)
		i.Watch.At = c.now
	case i.State == api.Unknown, i.State == api.Failed, i.waiting():
		c.move(api.Escalated, reason(api.EvidenceDisagrees, "a late report says that the target accepted it, when it was %s", i.State))
	}
}

// withReturns adds the result to the content of the event with which an intent is done.
func (c *Change) withReturns(content canon.Object) canon.Object {
	if c.moved && c.Intent.State.Done() {
		content["returns"] = c.Intent.Result
	}
	return content
}

// returns sets the result. The effect has happened whether or not that can be made.
func (c *Change) returns(result any, err error, saw any) {
	i := c.Intent
	i.Result = result
	i.Binding.Secrets = redact.WithPieces(i.Binding.Secrets, result, saw)
	if err != nil {
		i.Reasons = []api.Reason{reason(api.ResultUnavailable, "the effect is done, but returns cannot be made: %v", err)}
	}
}
