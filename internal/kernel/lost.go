package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// maxLostSendWait limits the wait for a forgotten send where the contract has no settles_within. It is well within the default queued_for.
const maxLostSendWait = 5 * time.Minute

// Loss is one time that the database was found to have lost history.
type Loss struct {
	At time.Time `json:"at"`
	// From is up to when the history is known.
	From time.Time `json:"from"`
	// Steps is those of the clock until then.
	Steps ClockSteps `json:"steps,omitzero"`
}

// Adjusted is the loss with its time corrected, so that no step of the clock makes it seem longer ago.
func (l Loss) Adjusted(clock Clock) Loss {
	l.At, l.Steps = earliest(l.At.Add(clock.Steps.Since(l.Steps).Forward), clock.Now), clock.Steps
	return l
}

// forgottenAttempt stands for any send that the database has lost.
func forgottenAttempt(from, deadline time.Time) Attempt {
	return Attempt{
		GatedAt: from, Deadline: deadline, Forgotten: true, Reported: true,
		Class: contract.InDoubt, Delivery: connector.Unanswered.String(), Detail: "the database lost history, and with it what was sent",
	}
}

// RecoverAfterLoss puts an open intent in doubt once history has been lost. It may have been sent at any time
// until now, so it gets an attempt that stands for that. It may have been rejected too, so its approvals
// no longer count. It returns nil for one that could not have been sent.
func RecoverAfterLoss(before *Intent, governing *release.Release, now time.Time) *Change {
	if before.State == api.Escalated || before.State == api.Verifying && before.Terms.Resumer == "" {
		return nil
	}
	c := newChange(before, now)
	i := c.Intent
	timeout := time.Minute
	if via := governing.Connectors[i.Terms.Connector]; via != nil {
		timeout = via.Timeout
	}
	forgotten := forgottenAttempt(earliest(i.Since, now), now.Add(timeout)) // a step back of the clock may have been lost too
	// It may have been stopped, and have left its key to a proposal with the same identity and other arguments.
	action := governing.Actions[i.Terms.Action]
	forgotten.Ambiguous = len(i.Attempts) == 0 && i.Terms.Identified && (!i.MatchesContract(action) || action.ReadsBackByKey() && !action.TestsArguments())
	if i.State == api.Sending {
		last := i.lastAttempt()
		last.Class, last.Delivery, last.Detail = forgotten.Class, forgotten.Delivery, forgotten.Detail
	}
	i.ReadyAt, i.Resume, i.Approvals = time.Time{}, nil, nil
	if i.Terms.Resumer != "" {
		resume := forgotten
		resume.Resume = true
		i.Attempts = append(i.Attempts, resume)
	}
	if i.State != api.Verifying {
		i.Attempts, i.Watch, i.Binding.Deferred, i.NotBefore = append(i.Attempts, forgotten), ReadbackSchedule{From: now}, false, now
		c.enterDoubt(i.attemptsExhausted(false, now))
	}
	c.record(evidence.IntentRestored, canon.Object{"attempt": len(i.Attempts)}, nil)
	return c.finish()
}

// mayRepeatWithin reports whether a proposal could be the duplicate of a forgotten intent of this age.
func mayRepeatWithin(c *contract.Contract, age time.Duration) bool {
	return c.RepeatAfter == contract.Forever || age < max(c.RepeatAfter, unacknowledgedJoinWindow)
}

// lostAt is when history was last found lost, if the new intent is to be read back before its first send. Otherwise it is zero.
func (d *decision) lostAt() time.Time {
	c, f := d.Action.Contract, d.facts
	if len(f.Losses) == 0 || !c.Recovery.Readback {
		return time.Time{}
	}
	at := f.Losses[len(f.Losses)-1].At
	knownSince := f.Earlier != nil && f.Earlier.Losses == len(f.Losses) || f.Failed != nil && f.Failed.Losses == len(f.Losses)
	setsValue := c.Effect == contract.Reversible && !c.HasIdentity() && c.ReadsPresentState() // to set it again does no harm
	if knownSince || setsValue || !mayRepeatWithin(c, f.Now.Sub(at)) {
		return time.Time{}
	}
	return at
}

// lostFrom is the earliest that a forgotten effect can have been made, of the recent losses, or zero. A readback
// that searches back to intent.created_at must search back to then. For an old loss that search would never end.
func (d *decision) lostFrom() (from time.Time) {
	if d.lostAt().IsZero() {
		return from
	}
	for _, loss := range d.facts.Losses {
		if d.facts.Now.Sub(loss.At) < max(d.Action.RepeatAfter, unacknowledgedJoinWindow) {
			from = earliest(from, loss.From)
		}
	}
	return from
}

// mayRepeatLostEffect reports whether it needs a readback before it passes the gate.
func (i *Intent) mayRepeatLostEffect() bool {
	return !i.LostAt.IsZero() && len(i.Attempts) == 0 && i.State == api.Queued
}

// lostSend is the attempt that stands for a forgotten send of the intent's effect, and settles is when that can no longer arrive.
func (i *Intent) lostSend(action *release.Action) (attempt Attempt, settles time.Time) {
	deadline := i.LostAt.Add(i.Clock.Shift + action.Release.Connectors[i.Terms.Connector].Timeout)
	wait := i.Terms.Recovery.SettlesWithin
	if i.lostSendUnbounded() && !i.readbackChecksArgs(action) {
		wait = min(i.Terms.Recovery.EscalateAfter, maxLostSendWait)
	}
	return forgottenAttempt(i.LostAt, deadline), deadline.Add(wait)
}

// lostSendUnbounded reports whether a forgotten send of the intent's effect may arrive at any time.
func (i *Intent) lostSendUnbounded() bool { return !i.LostAt.IsZero() && !i.Terms.Recovery.Settles }

// readbackChecksArgs reports whether the readback tells the intent's effect from one with the same identity and other arguments.
func (i *Intent) readbackChecksArgs(action *release.Action) bool {
	return !i.Terms.Identified || action.TestsArguments()
}

// awaitLostSend holds an intent while a forgotten send may still arrive and have a second effect, and is nil otherwise.
func (c *Change) awaitLostSend(action *release.Action) *Change {
	i, r := c.Intent, c.Intent.Terms.Recovery
	if !i.mayRepeatLostEffect() {
		return nil
	}
	_, settles := i.lostSend(action)
	deduped := derivesKey(action.Contract) && i.LostAt.Add(r.DedupesFor).After(settles)
	if deduped && i.readbackChecksArgs(action) || isDue(c.now, settles) {
		return nil
	}
	return c.retryGateAfter(settles.Sub(c.now), reason(api.Fenced, "the database lost history, so it waits until %s, when a forgotten send can no longer arrive", formatTime(settles)))
}

// doubtLostSend notes, before a first send, that a forgotten one may still arrive. If the intent did not have
// to wait for that, a refusal does not close the intent, which would let the next one be sent under another key.
func (c *Change) doubtLostSend(action *release.Action) {
	i := c.Intent
	if !i.mayRepeatLostEffect() {
		return
	}
	i.LostAmbiguous = i.lostSendUnbounded() && !i.readbackChecksArgs(action)
	attempt, settles := i.lostSend(action)
	if !isDue(c.now, settles) {
		i.Attempts = append(i.Attempts, attempt)
		c.record(evidence.IntentRestored, canon.Object{"attempt": len(i.Attempts)}, nil)
	}
}

// addLostEffect adds to a reading the result of the readback that comes before a first send.
func (r *Reading) addLostEffect(action *release.Action, result contract.ReadbackResult) {
	switch found := result.Finding; {
	case found == contract.Unavailable && (result.TargetFailed || action.CanProveKeyAbsentWithoutAnswer()):
		r.Complete = false
		r.Reasons = append(r.Reasons, reason(api.StateUnavailable, "the database lost history, and the target cannot be asked whether it has this effect already"))
	case found == contract.Applied, found == contract.Pending,
		found == contract.Rejected && action.ReadsBackByKey(), found == contract.Diverged && action.CanProveKeyAbsent():
		r.lostEffect = &result
	}
}

// foundLostEffect keeps an intent from being sent, because the target has its effect already. That may
// have had other arguments, or be another request's, so no readback makes the intent verified.
func (c *Change) foundLostEffect(s *contract.ReadbackResult) *Change {
	i := c.Intent
	i.Binding.Secrets = canon.Distinct(i.Binding.Secrets, s.Secrets)
	attempt := forgottenAttempt(c.now, c.now)
	attempt.Ambiguous, attempt.Cleared = true, true
	i.Attempts = append(i.Attempts, attempt)
	i.Watch = ReadbackSchedule{From: c.now, Began: c.now, Finding: s.Finding}
	if s.Finding == contract.Rejected { // the next intent gets another key
		c.transition(api.Failed, reason(api.TargetRejected, "it was not sent: the target has turned down a request with its key, whose record the database lost"))
	} else {
		c.escalateLostEffect(s.Finding)
	}
	c.record(evidence.IntentRestored, canon.Object{"attempt": len(i.Attempts)}, nil)
	c.record(evidence.ReadbackMade, canon.Object{"finding": string(s.Finding), "began": c.now.Format(time.RFC3339Nano), "attempts": len(i.Attempts)},
		canon.Object{"detail": s.Detail, "saw": s.Saw})
	return c.finish()
}

func (c *Change) escalateLostEffect(found contract.Finding) {
	c.transition(api.Escalated, reason(api.EvidenceDisagrees,
		"the readback finds it %s, but the database lost history and the target is not known to have accepted this request; a person must confirm that this is the same effect", found))
}

// isAmbiguous reports whether an effect that a readback finds may be that of another request in the lost history.
func (i *Intent) isAmbiguous() bool {
	if i.LostAmbiguous && i.Answer == nil {
		return true
	}
	return i.countAttempts(false) == 0 && slices.ContainsFunc(i.Attempts, func(a Attempt) bool { return a.Ambiguous })
}
