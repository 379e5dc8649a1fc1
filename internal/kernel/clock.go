package kernel

import (
	"slices"
	"time"
)

// maxRestartWait limits how long a newly started process waits before it treats an older attempt as settled.
const maxRestartWait = 5 * time.Minute

// ClockSteps holds the total by which the database's clock has jumped in each direction, measured against a monotonic
// clock. The totals only grow. A machine's sleep also appears as a forward step, so the time of a forward step may or
// may not really have passed.
type ClockSteps struct {
	Forward time.Duration `json:"forward,omitzero"`
	Back    time.Duration `json:"back,omitzero"`
}

// Max merges two measurements of the same steps.
func (s ClockSteps) Max(other ClockSteps) ClockSteps {
	return ClockSteps{Forward: max(s.Forward, other.Forward), Back: max(s.Back, other.Back)}
}

// Since returns the steps that came after an earlier measurement.
func (s ClockSteps) Since(earlier ClockSteps) ClockSteps {
	return ClockSteps{Forward: max(s.Forward-earlier.Forward, 0), Back: max(s.Back-earlier.Back, 0)}
}

// Clock is the database's time, with the steps that one process knows about.
type Clock struct {
	Now   time.Time
	Steps ClockSteps
	// Started is when the process began to watch for steps, by the clock's current setting.
	Started time.Time
}

// IntentClock records the corrections to an intent's timers. It is zero if the clock has never stepped.
type IntentClock struct {
	// Steps holds the totals for which the timers have been corrected.
	Steps ClockSteps `json:"steps,omitzero"`
	// Back is how far the clock has been set back since the intent was created.
	Back time.Duration `json:"back,omitzero"`
	// Shift is added to the intent's Since for a wait that must not end early.
	Shift time.Duration `json:"shift,omitzero"`
}

// Adjusted returns the intent with its timers corrected for the clock steps since it was stored. The store must call it
// on every intent that it loads, because every rule relies on it.
//
// The corrections err on the safe side. A safety wait, such as for an attempt to settle, does not count a forward step
// as elapsed time. A backward step shortens that wait only by what is certain, which is that nothing recorded happened
// later than now. A time-limited permission, such as an approval or dedupes_for, counts both kinds of step as elapsed
// time.
func (i Intent) Adjusted(clock Clock) Intent {
	if i.HoldsFence || isInDoubt(i.State) {
		i.watchedFrom = clock.Started
	}
	steps := clock.Steps.Since(i.Clock.Steps)
	if steps == (ClockSteps{}) {
		return i
	}
	i.Clock.Steps = i.Clock.Steps.Max(clock.Steps)
	i.Attempts = slices.Clone(i.Attempts)
	for n := range i.Attempts {
		a := &i.Attempts[n]
		a.Shift = min(a.Shift+steps.Forward, clock.Now.Sub(a.GatedAt))
		a.Back += steps.Back
	}
	i.setBack(steps.Back)
	i.Clock.Shift = min(i.Clock.Shift+steps.Forward, clock.Now.Sub(i.Since))
	for _, from := range []*time.Time{&i.Poll.WaitingSince, &i.Poll.PendingSince} {
		if !from.IsZero() && steps.Forward > 0 {
			// Without this, the first readback after a sleep would escalate the intent.
			*from = earliest(from.Add(steps.Forward), clock.Now)
		}
	}
	return i
}

// setBack moves the intent's timers back with the clock, so that no wait and no approval gets longer.
func (i *Intent) setBack(by time.Duration) {
	i.Clock.Back += by
	times := []*time.Time{&i.ReadyAt, &i.NotBefore, &i.Poll.WaitingSince, &i.Poll.NextAt, &i.Poll.Began, &i.Poll.PendingSince}
	if i.State.Open() {
		times = append(times, &i.Since)
		i.Approvals = slices.Clone(i.Approvals)
		for n := range i.Approvals {
			times = append(times, &i.Approvals[n].At, &i.Approvals[n].Until)
		}
	}
	for _, t := range times {
		if !t.IsZero() {
			*t = t.Add(-by)
		}
	}
}

// endsAt returns a time no earlier than the attempt's deadline, by the clock's current setting.
func (a Attempt) endsAt() time.Time { return a.Deadline.Add(a.Shift) }

// beganAt returns a time no later than the attempt's gate, by the clock's current setting.
func (a Attempt) beganAt() time.Time { return a.GatedAt.Add(-a.Back) }

// settlesAt returns when the attempt can no longer arrive. The clock may have been set while no process was watching
// it, as at a reboot, so the wait is also counted from when this process began to watch.
func (a Attempt) settlesAt(within time.Duration, watchedFrom time.Time) time.Time {
	at := a.endsAt().Add(within)
	if a.Forgotten { // its deadline already counts from when the loss was detected
		return at
	}
	return latest(at, watchedFrom.Add(min(a.Deadline.Sub(a.GatedAt)+within, maxRestartWait)))
}

// GrantClock records the corrections to a grant's expiry. It is zero if the clock has never stepped.
type GrantClock struct {
	// Issued holds the totals of steps when the grant was issued.
	Issued ClockSteps `json:"issued,omitzero"`
	// Shortened is how much has been subtracted from ExpiresAt.
	Shortened time.Duration `json:"shortened,omitzero"`
}

// Adjusted returns the grant with its expiry corrected for clock steps. It expires at the time that it was issued for,
// or when its lifetime has passed on the monotonic clock, whichever is sooner.
func (g Grant) Adjusted(steps ClockSteps) Grant {
	since := steps.Since(g.Clock.Issued)
	shortened := max(since.Back-since.Forward, 0)
	g.ExpiresAt = g.ExpiresAt.Add(g.Clock.Shortened - shortened)
	g.Clock.Shortened = shortened
	return g
}
