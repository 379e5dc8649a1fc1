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

// maxForgottenSendWait limits the wait for a forgotten send to arrive, if the contract has no settles_within. It is
// well below the default queued_for.
const maxForgottenSendWait = 5 * time.Minute

// Loss describes one occasion on which the database was found to have lost commits, as after a restore from backup or a
// failover. Requests may have been sent that it has no record of. This file calls those forgotten sends, and keeps them
// from being repeated: open intents are put in doubt, and new intents read back before their first send.
type Loss struct {
	At time.Time `json:"at"`
	// From is the time up to which the history is intact. At is when the loss was detected.
	From time.Time `json:"from"`
	// Steps is the total of clock steps at the time At.
	Steps ClockSteps `json:"steps,omitzero"`
}

// Adjusted returns the loss with At corrected, so that no clock step makes it seem older than it is.
func (l Loss) Adjusted(clock Clock) Loss {
	l.At, l.Steps = earliest(l.At.Add(clock.Steps.Since(l.Steps).Forward), clock.Now), clock.Steps
	return l
}

// forgottenAttempt returns the attempt that stands in for any forgotten send.
func forgottenAttempt(from, deadline time.Time) Attempt {
	return Attempt{
		GatedAt: from, Deadline: deadline, Forgotten: true, Reported: true, Class: contract.InDoubt,
		Delivery: connector.Unanswered.String(), Detail: "the database lost history, so it is not known what was sent",
	}
}

// recordForgottenAttempt adds the event for the stand-in attempt that has just been appended.
func (c *Change) recordForgottenAttempt() {
	c.record(evidence.IntentRestored, canon.Object{"attempt": len(c.Intent.Attempts)}, nil)
}

// RecoverAfterLoss puts an open intent in doubt after history has been lost. The intent may have been sent at any time
// until now, so it gets a stand-in attempt. It may also have been rejected, so its approvals are dropped.
// RecoverAfterLoss returns nil for an intent that could not have been sent.
func RecoverAfterLoss(before *Intent, governing *release.Release, now time.Time) *Change {
	if before.State == api.Escalated || before.State == api.Verifying && before.Terms.ResumeConnector == "" {
		return nil
	}
	c := newChange(before, now)
	i := c.Intent
	timeout := time.Minute
	if via := governing.Connectors[i.Terms.Connector]; via != nil {
		timeout = via.Timeout
	}
	// Since may be in the future, if the record of a backward clock step was lost too.
	forgotten := forgottenAttempt(earliest(i.Since, now), now.Add(timeout))
	// The intent may have been stopped, and its key reused by a proposal with the same identity and other arguments.
	action := governing.Actions[i.Terms.Action]
	forgotten.Ambiguous = len(i.Attempts) == 0 && i.Terms.HasIdentity &&
		(!i.MatchesContract(action) || action.ReadsBackByKey() && !action.TestsArguments())
	if i.State == api.Sending {
		last := i.lastAttempt()
		last.Class, last.Delivery, last.Detail = forgotten.Class, forgotten.Delivery, forgotten.Detail
	}
	i.ReadyAt, i.Resume, i.Approvals = time.Time{}, nil, nil
	if i.Terms.ResumeConnector != "" {
		resume := forgotten
		resume.Resume = true
		i.Attempts = append(i.Attempts, resume)
	}
	if i.State != api.Verifying {
		i.Attempts = append(i.Attempts, forgotten)
		i.Poll, i.NotBefore = ReadbackSchedule{WaitingSince: now}, now
		i.Binding.Deferred = false
		c.enterDoubt(i.attemptsExhausted(false, now))
	}
	c.recordForgottenAttempt()
	return c.finish()
}

// duplicateWindow returns the longest time for which a duplicate can join a finished intent. The caller must handle a
// RepeatAfter of [contract.Forever], which has no limit.
func duplicateWindow(c *contract.Contract) time.Duration {
	return max(c.RepeatAfter, unacknowledgedJoinWindow)
}

// mayRepeatWithin reports whether a proposal could be a duplicate of a lost intent of this age.
func mayRepeatWithin(c *contract.Contract, age time.Duration) bool {
	return c.RepeatAfter == contract.Forever || age < duplicateWindow(c)
}

// LossExposure says whether an intent could repeat an effect whose record the database has lost.
type LossExposure struct {
	// Count is how many losses were on record when the intent was created.
	Count int `json:"count,omitzero"`
	// At is when the last of them was detected, if the intent must be read back before its first
	// send. Otherwise it is zero.
	At time.Time `json:"at,omitzero"`
	// From is the earliest possible time of a lost effect, over the recent losses. A readback that searches back to
	// intent.created_at must search back to From instead. Old losses are left out, because the search would otherwise
	// grow without limit.
	From time.Time `json:"from,omitzero"`
	// Ambiguous is true if a forgotten send may arrive at any time, and the readback cannot tell its effect from the
	// intent's own.
	Ambiguous bool `json:"ambiguous,omitzero"`
}

func (d *decision) lossExposure() LossExposure {
	c, f := d.Action.Contract, d.facts
	exposure := LossExposure{Count: len(f.Losses)}
	if exposure.Count == 0 || !c.Recovery.Readback {
		return exposure
	}
	last := f.Losses[exposure.Count-1]
	// An intent of this consequence that was created after the last loss has already checked.
	checked := f.Earlier != nil && f.Earlier.Loss.Count == exposure.Count ||
		f.Failed != nil && f.Failed.Loss.Count == exposure.Count
	harmlessToRepeat := c.Effect == contract.Reversible && !c.HasIdentity() && c.ReadsPresentState()
	if checked || harmlessToRepeat || !mayRepeatWithin(c, f.Now.Sub(last.At)) {
		return exposure
	}
	exposure.At = last.At
	for _, loss := range f.Losses {
		if f.Now.Sub(loss.At) < duplicateWindow(c) {
			exposure.From = earliest(exposure.From, loss.From)
		}
	}
	return exposure
}

// mayRepeatLostEffect reports whether the intent needs a readback before its first send.
func (i *Intent) mayRepeatLostEffect() bool {
	return !i.Loss.At.IsZero() && len(i.Attempts) == 0 && i.State == api.Queued
}

// forgottenSend returns the stand-in attempt for a forgotten send of the intent's effect, and the time until which to
// allow for its arrival.
func (i *Intent) forgottenSend(action *release.Action) (attempt Attempt, settles time.Time) {
	deadline := i.Loss.At.Add(i.Clock.Shift + action.Release.Connectors[i.Terms.Connector].Timeout)
	wait := i.Terms.Recovery.SettlesWithin
	if i.forgottenSendUnbounded() && !i.readbackChecksArgs(action) {
		wait = min(i.Terms.Recovery.EscalateAfter, maxForgottenSendWait)
	}
	return forgottenAttempt(i.Loss.At, deadline), deadline.Add(wait)
}

// forgottenSendUnbounded reports whether a forgotten send of the intent's effect could arrive at any time.
func (i *Intent) forgottenSendUnbounded() bool {
	return !i.Loss.At.IsZero() && !i.Terms.Recovery.Settles
}

// readbackChecksArgs reports whether the readback can tell the intent's effect from one with the same identity and
// other arguments.
func (i *Intent) readbackChecksArgs(action *release.Action) bool {
	return !i.Terms.HasIdentity || action.TestsArguments()
}

// forgottenSendWait returns the time until which the intent must wait, because a forgotten send could still arrive and
// cause a second effect. It is zero if there is no such risk.
func (i *Intent) forgottenSendWait(action *release.Action) time.Time {
	if !i.mayRepeatLostEffect() {
		return time.Time{}
	}
	_, settles := i.forgottenSend(action)
	deduped := derivesKey(action.Contract) && i.Loss.At.Add(i.Terms.Recovery.DedupesFor).After(settles)
	if deduped && i.readbackChecksArgs(action) {
		return time.Time{}
	}
	return settles
}

func (i *Intent) forgottenSendReason(until time.Time) api.Reason {
	const waits = "the database lost history, so it waits until %s"
	if i.forgottenSendUnbounded() {
		return reason(api.Fenced, waits+" in case a forgotten send is still in flight; "+
			"without settles_within, one could also arrive later", formatTime(until))
	}
	return reason(api.Fenced, waits+", when a forgotten send can no longer arrive", formatTime(until))
}

// lacksLostEffectCheck reports whether the intent needs a readback before its first send, and the
// reading does not include one.
func (i *Intent) lacksLostEffectCheck(r *Reading) bool {
	return i.mayRepeatLostEffect() && r.Complete && !r.lostEffectChecked
}

// doubtForgottenSend adds a stand-in attempt before the first send, if a forgotten send may still arrive. A refusal of
// the first send then leaves the intent open. Closing it would let the next intent be sent under a different key.
func (c *Change) doubtForgottenSend(action *release.Action) {
	i := c.Intent
	if !i.mayRepeatLostEffect() {
		return
	}
	i.Loss.Ambiguous = i.forgottenSendUnbounded() && !i.readbackChecksArgs(action)
	attempt, settles := i.forgottenSend(action)
	if !isDue(c.now, settles) {
		i.Attempts = append(i.Attempts, attempt)
		c.recordForgottenAttempt()
	}
}

// addLostEffect adds to a reading the result of the readback that comes before a first send.
func (r *Reading) addLostEffect(action *release.Action, result contract.ReadbackResult) {
	r.lostEffectChecked = true
	switch found := result.Finding; {
	case found == contract.Unavailable && (result.TargetFailed || action.CanProveKeyAbsentWithoutAnswer()):
		r.Complete = false
		r.addReason(api.StateUnavailable,
			"the database lost history, and the target cannot be asked whether it has this effect already")
	case found == contract.Applied, found == contract.Pending,
		found == contract.Rejected && action.ReadsBackByKey(), found == contract.Diverged && action.CanProveKeyAbsent():
		r.lostEffect = &result
	}
}

// foundLostEffect stops an intent from being sent because the target already has its effect. That effect may have had
// other arguments or come from another request, so the intent is never verified automatically.
func (c *Change) foundLostEffect(s *contract.ReadbackResult) *Change {
	i := c.Intent
	i.Binding.Secrets = canon.Distinct(i.Binding.Secrets, s.Secrets)
	attempt := forgottenAttempt(c.now, c.now)
	attempt.Ambiguous, attempt.Cleared = true, true
	i.Attempts = append(i.Attempts, attempt)
	i.Poll = ReadbackSchedule{WaitingSince: c.now, Began: c.now, Finding: s.Finding}
	if s.Finding == contract.Rejected {
		// Failing this intent gives the next one a different key.
		c.transition(api.Failed, reason(api.TargetRejected,
			"it was not sent: the target has rejected a request with the same key, and the database lost the record of that request"))
	} else {
		c.escalateLostEffect(s.Finding)
	}
	c.recordForgottenAttempt()
	data := canon.Object{"finding": string(s.Finding), "began": c.now.Format(time.RFC3339Nano), "attempts": len(i.Attempts)}
	c.record(evidence.ReadbackMade, data, canon.Object{"detail": s.Detail, "saw": s.Saw})
	return c.finish()
}

func (c *Change) escalateLostEffect(found contract.Finding) {
	c.escalate(api.EvidenceDisagrees,
		"the readback finds it %s, but the database lost history and the target is not known to have accepted this request; "+
			"a person must confirm that this is the same effect", found)
}

// isAmbiguous reports whether an effect that a readback finds could come from a different request in the lost history.
func (i *Intent) isAmbiguous() bool {
	if i.Loss.Ambiguous && i.Answer == nil {
		return true
	}
	return i.countAttempts(false) == 0 && slices.ContainsFunc(i.Attempts, func(a Attempt) bool { return a.Ambiguous })
}
