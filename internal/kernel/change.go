package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Change is the result of applying a rule to an intent: its new value, the events that explain it, and possibly a
// request to send.
//
// The caller must load the intent and its facts, call the rule, and store the change in one write transaction, so that
// the intent and its events commit together or not at all. If the transaction is retried, it must load and call again.
// Until the commit is acknowledged, the caller may conclude nothing from the change and must not act on it.
//
// A change without events must still be stored, because the intent's timers or fence may have changed. Most rules first
// apply the timeouts that are due (see [Tick]), so the caller should read the resulting state from Intent, and not
// assume it from the rule that it called.
type Change struct {
	// Before is the intent that the rule was given, unmodified. It is nil for a new intent.
	Before *Intent
	Intent *Intent
	Events []Event
	// Order is the request to send, or nil. The caller may send it at most once, only after the commit has been
	// acknowledged, and not after its deadline. If the outcome of the commit is unknown, the caller must not send it.
	// The caller passes the outcome of the send to [ApplyReport]. Without a report, the attempt times out and is in
	// doubt.
	Order *Order
	// AtGate is true if the change results from a try at the gate. The store then clears any pending wake-up.
	AtGate bool

	now          time.Time
	stateChanged bool // since the last event
}

func newChange(before *Intent, now time.Time) *Change {
	next := *before
	next.Attempts, next.Approvals = slices.Clone(next.Attempts), slices.Clone(next.Approvals)
	return &Change{Before: before, Intent: &next, now: now}
}

// Then combines the change with a later one, which must have been made from c.Intent.
func (c *Change) Then(next *Change) *Change {
	both := *next
	both.Before, both.Events = c.Before, slices.Concat(c.Events, next.Events)
	return &both
}

// transition sets the intent's state and reasons. If the state is new, it also resets the timers for that state.
func (c *Change) transition(state api.State, why ...api.Reason) {
	i := c.Intent
	i.Reasons = why
	if i.State == state {
		return
	}
	if i.State != "" && !i.State.Open() && state.Open() {
		i.Shared, i.Forced, i.Told = true, false, false
	}
	i.State, i.Since, i.Clock.Shift = state, c.now, 0
	i.ReadyAt, i.Resume, i.Poll.NextAt = time.Time{}, nil, time.Time{}
	c.stateChanged = true
	switch state {
	case api.Queued:
		i.ReadyAt = latest(c.now, i.NotBefore)
	case api.Verifying, api.Unknown, api.Escalated, api.Verified:
		i.Poll.NextAt = i.nextPoll(c.now)
	}
}

// escalate hands the intent to a person, who must find out what happened.
func (c *Change) escalate(code api.Code, format string, args ...any) {
	c.transition(api.Escalated, reason(code, format, args...))
}

// closeWithoutEffect closes an intent that is known to have had no effect: as stopped if it was never sent, and
// otherwise as failed.
func (c *Change) closeWithoutEffect(why ...api.Reason) {
	if len(c.Intent.Attempts) == 0 {
		c.transition(api.Stopped, why...)
	} else {
		c.transition(api.Failed, why...)
	}
}

// record adds an event with the intent's current state and reasons. Call it after any transition.
func (c *Change) record(kind evidence.Type, data, content canon.Object) {
	if data == nil {
		data = canon.Object{}
	}
	data["state"] = string(c.Intent.State)
	i := c.Intent
	e := Event{
		Type: kind, Subject: i.ID, Data: data, Content: content, Trace: i.Origin.Traceparent, Action: i.Terms.Action,
		ChangesState: c.stateChanged,
	}
	for _, role := range []string{"by", "workload"} {
		if who, ok := data[role].(string); ok && who != InProcess {
			e.Tags = append(e.Tags, SearchTag{ByPrincipal, who})
		}
	}
	c.Events = append(c.Events, withReasons(e, i.Reasons))
	c.stateChanged = false
}

// finish is the last step of every rule. It computes whether the intent holds its fence, so that no rule has to take or
// release the lock itself.
func (c *Change) finish() *Change {
	i := c.Intent
	fencing := c.now.Before(i.fenceUntil())
	if fencing && !i.HoldsFence && c.Order == nil {
		// Only the gate waits for a fence to be free, so another intent may hold this one too.
		i.Shared = true
	}
	i.HoldsFence = fencing
	return c
}
