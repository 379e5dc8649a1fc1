package kernel

import (
	"slices"
	"time"
)

// maxRestartWait limits how long after a process starts it waits before it takes an older attempt to have settled.
const maxRestartWait = 5 * time.Minute

// ClockSteps is how far the database's clock has jumped in each direction, in total, measured against a monotonic clock.
// The totals only grow. A machine's sleep counts as a forward step, so the time of one may or may not have passed.
type ClockSteps struct {
	Forward time.Duration `json:"forward,omitzero"`
	Back    time.Duration `json:"back,omitzero"`
}

// Max merges two counts of the same steps.
func (s ClockSteps) Max(other ClockSteps) ClockSteps {
	return ClockSteps{Forward: max(s.Forward, other.Forward), Back: max(s.Back, other.Back)}
}

// Since is the steps that came after an earlier count.
func (s ClockSteps) Since(earlier ClockSteps) ClockSteps {
	return ClockSteps{Forward: max(s.Forward-earlier.Forward, 0), Back: max(s.Back-earlier.Back, 0)}
}

// Clock is the database's time, with what one process knows of its steps.
type Clock struct {
	Now   time.Time
	Steps ClockSteps
	// Started is when the process began to watch for steps, by the clock as it is now set.
	Started time.Time
}

// IntentClock is what steps of the clock have done to an intent's timers. It is zero if there have been none.
type IntentClock struct {
	// Steps is the totals for which the timers have been adjusted.
	Steps ClockSteps `json:"steps,omitzero"`
	// Back is how far the clock has been set back since the intent was made.
	Back time.Duration `json:"back,omitzero"`
	// Shift is added to Since for a wait that must not end early.
	Shift time.Duration `json:"shift,omitzero"`
}

// Adjusted is the intent with its timers corrected for the steps since it was stored. Every rule expects that to be done.
//
// A wait for safety does not count a forward step. A backward one shortens it only as far as is certain: nothing
// on record happened later than now. A permission, such as an approval or dedupes_for, loses the time of both.
func (i Intent) Adjusted(clock Clock) Intent {
	if i.Fencing || isInDoubt(i.State) {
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
	for _, from := range []*time.Time{&i.Watch.From, &i.Watch.PendingFrom} {
		if !from.IsZero() && steps.Forward > 0 { // or a sleep would escalate it at its next readback
			*from = earliest(from.Add(steps.Forward), clock.Now)
		}
	}
	return i
}

// setBack moves the times from which the intent waits, so that no wait and no approval gets longer.
func (i *Intent) setBack(by time.Duration) {
	i.Clock.Back += by
	times := []*time.Time{&i.ReadyAt, &i.NotBefore, &i.Watch.From, &i.Watch.At, &i.Watch.Began, &i.Watch.PendingFrom}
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

// endsAt is no earlier than the attempt's deadline, by the clock as it is now set.
func (a Attempt) endsAt() time.Time { return a.Deadline.Add(a.Shift) }

// beganAt is no later than the attempt's gate, by the clock as it is now set.
func (a Attempt) beganAt() time.Time { return a.GatedAt.Add(-a.Back) }

// settlesAt is when the attempt can no longer arrive. The clock may have been set while no process
// watched it, as at a reboot, so the wait also counts from when this one began to.
func (a Attempt) settlesAt(within time.Duration, watchedFrom time.Time) time.Time {
	at := a.endsAt().Add(within)
	if a.Forgotten { // its deadline counts from when the loss was found
		return at
	}
	return latest(at, watchedFrom.Add(min(a.Deadline.Sub(a.GatedAt)+within, maxRestartWait)))
}

// GrantClock is what steps of the clock have done to a grant. It is zero if there have been none.
type GrantClock struct {
	// Issued is the totals when it was issued.
	Issued ClockSteps `json:"issued,omitzero"`
	// Shortened is how much has been taken off its ExpiresAt.
	Shortened time.Duration `json:"shortened,omitzero"`
}

// Adjusted is the grant with its expiry corrected for steps of the clock. It ends at the time that
// it was issued for, or once its lifetime has passed on the monotonic clock if that is sooner.
func (g Grant) Adjusted(steps ClockSteps) Grant {
	since := steps.Since(g.Clock.Issued)
	shortened := max(since.Back-since.Forward, 0)
	g.ExpiresAt = g.ExpiresAt.Add(g.Clock.Shortened - shortened)
	g.Clock.Shortened = shortened
	return g
}
