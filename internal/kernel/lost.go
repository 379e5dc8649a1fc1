package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/release"
)

// Restored puts an open intent in doubt once history has been lost. It may have been sent at any time
// until now, with this timeout, so it gets an attempt that stands for that. It may have been rejected
// too, so its approvals no longer count. It returns nil for one that could not have been sent.
func Restored(before *Intent, timeout time.Duration, now time.Time) *Change {
	if before.State == api.Escalated || before.State == api.Verifying && before.Terms.Resumer == "" {
		return nil
	}
	c := begin(before, now)
	i := c.Intent
	forgotten := Attempt{
		GatedAt: i.Since, Deadline: now.Add(timeout), Forgotten: true, Reported: true,
		Class: contract.InDoubt, Delivery: connector.Unanswered.String(), Detail: "the database lost history, and with it what was sent",
	}
	if i.State == api.Sending {
		last := i.last()
		last.Class, last.Delivery, last.Detail = forgotten.Class, forgotten.Delivery, forgotten.Detail
	}
	i.ReadyAt, i.Resume, i.Approvals = time.Time{}, nil, nil
	if i.Terms.Resumer != "" {
		resume := forgotten
		resume.Resume = true
		i.Attempts = append(i.Attempts, resume)
	}
	if i.State != api.Verifying {
		i.Attempts, i.Watch, i.Binding.Loose, i.NotBefore = append(i.Attempts, forgotten), Watch{From: now}, false, now
		c.doubt(i.attemptsSpent(false, now))
	}
	c.record(evidence.IntentRestored, canon.Object{"attempt": len(i.Attempts)}, nil)
	return c.done()
}

// mayRepeatWithin reports whether a proposal could be the duplicate of a forgotten intent of this age.
func mayRepeatWithin(c *contract.Contract, age time.Duration) bool {
	return c.RepeatAfter == contract.Forever || age < max(c.RepeatAfter, untoldFor)
}

// lostAt is when history was last found lost, if the new intent is to be read back before its first send. Otherwise it is zero.
func (d *decision) lostAt() time.Time {
	c, f := d.Action.Contract, d.facts
	if len(f.Losses) == 0 || !c.Recovery.Readback {
		return time.Time{}
	}
	at := f.Losses[len(f.Losses)-1]
	knownSince := f.Earlier != nil && f.Earlier.CreatedAt.After(at) || f.Failed != nil && f.Failed.CreatedAt.After(at)
	setsValue := c.Effect == contract.Reversible && !c.HasIdentity() && c.ReadsPresentState() // to set it again does no harm
	if knownSince || setsValue || !mayRepeatWithin(c, f.Now.Sub(at)) {
		return time.Time{}
	}
	return at
}

// mayRepeatLostEffect reports whether it needs a readback before it passes the gate.
func (i *Intent) mayRepeatLostEffect() bool {
	return !i.LostAt.IsZero() && len(i.Attempts) == 0 && i.State == api.Queued
}

// awaitLostSend holds an intent while a forgotten send of the same effect may still arrive, and is nil otherwise.
func (c *Change) awaitLostSend(action *release.Action) *Change {
	i, r := c.Intent, c.Intent.Terms.Recovery
	if !i.mayRepeatLostEffect() || r.Conditional || r.DedupesFor > 0 {
		return nil
	}
	settles := i.LostAt.Add(action.Release.Connectors[i.Terms.Connector].Timeout + r.SettlesWithin + i.Clock.Shift)
	if reached(c.now, settles) {
		return nil
	}
	return c.hold(settles.Sub(c.now), reason(api.Fenced, "the database lost history, so it waits until %s, when a forgotten send can no longer arrive", stamp(settles)))
}

// lookForLostEffect adds to a reading the readback that comes before a first send.
func (i *Intent) lookForLostEffect(r *Reading, action *release.Action, call contract.Caller) *Reading {
	if !i.mayRepeatLostEffect() || !r.Whole {
		return r
	}
	subject := i.subject(r.Began)
	subject.Facts = r.Facts
	var targetFailed bool
	sighting := action.ReadBack(action.Vars(subject), nil, func(name string, request canon.Object) connector.Outcome {
		outcome := call(name, request)
		targetFailed = targetFailed || outcome.Delivery != connector.Answered || outcome.Ailing || outcome.RetryAfter > 0
		return outcome
	})
	found := sighting.Finding
	switch {
	case found == contract.Unavailable && (targetFailed || action.FindsKeyAbsent()):
		r.Whole = false
		r.Reasons = append(r.Reasons, reason(api.StateUnavailable, "the database lost history, and the target cannot be asked whether it has this effect already"))
	case found == contract.Applied, found == contract.Pending,
		found == contract.Rejected && action.ReadsBackByKey(), found == contract.Diverged && action.FindsKeyAbsent():
		r.lostEffect = &sighting
	}
	return r
}

// foundLostEffect keeps an intent from being sent, because the target has its effect already. That may
// have had other arguments, or be another request's, so no readback makes the intent verified.
func (c *Change) foundLostEffect(s *contract.Sighting) *Change {
	i := c.Intent
	i.Binding.Secrets = canon.Distinct(i.Binding.Secrets, s.Secrets)
	i.Attempts = append(i.Attempts, Attempt{
		GatedAt: c.now, Deadline: c.now, Forgotten: true, Found: true, Reported: true, Cleared: true,
		Class: contract.InDoubt, Delivery: connector.Unanswered.String(), Detail: "the database lost history, and with it what was sent",
	})
	i.Watch = Watch{From: c.now, Began: c.now, Finding: s.Finding}
	if s.Finding == contract.Rejected { // the next intent gets another key
		c.move(api.Failed, reason(api.TargetRejected, "it was not sent: the target has turned down a request with its key, whose record the database lost"))
	} else {
		c.move(api.Escalated, reason(api.EvidenceDisagrees,
			"it was not sent: the database lost history, and the readback already finds it %s; a person must confirm that this is the same effect", s.Finding))
	}
	c.record(evidence.IntentRestored, canon.Object{"attempt": len(i.Attempts)}, nil)
	c.record(evidence.ReadbackMade, canon.Object{"finding": string(s.Finding), "began": c.now.Format(time.RFC3339Nano), "attempts": len(i.Attempts)},
		canon.Object{"detail": s.Detail, "saw": s.Saw})
	return c.done()
}

// foundUnsent reports whether it was kept from its first send by [Change.foundLostEffect].
func (i *Intent) foundUnsent() bool { return len(i.Attempts) > 0 && i.last().Found }
