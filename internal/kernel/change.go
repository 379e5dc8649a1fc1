package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Change is one step of an intent's life. All of it commits together, or none.
type Change struct {
	// Before is nil for a new intent.
	Before *Intent
	Intent *Intent
	Events []Event
	// Order is what to send once the commit is acknowledged, if anything.
	Order *Order
	// AtGate says that it answers a try at the gate, so any wake-up is spent.
	AtGate bool

	now   time.Time
	moved bool // since the last event
}

func newChange(before *Intent, now time.Time) *Change {
	next := *before
	next.Attempts, next.Approvals = slices.Clone(next.Attempts), slices.Clone(next.Approvals)
	return &Change{Before: before, Intent: &next, now: now}
}

// Then is this change and the next as one.
func (c *Change) Then(next *Change) *Change {
	both := *next
	both.Before, both.Events = c.Before, slices.Concat(c.Events, next.Events)
	return &both
}

// transition puts the intent in a state, for these reasons, and sets what that state waits for.
func (c *Change) transition(state api.State, why ...api.Reason) {
	i := c.Intent
	i.Reasons = why
	if i.State == state {
		return
	}
	if i.State != "" && !i.State.Open() && state.Open() {
		i.Shared, i.Forced, i.Told = true, false, false
	}
	i.State, i.Since, i.ReadyAt, i.Resume, i.Watch.At = state, c.now, time.Time{}, nil, time.Time{}
	i.Clock.Shift, c.moved = 0, true
	switch state {
	case api.Queued:
		i.ReadyAt = latest(c.now, i.NotBefore)
	case api.Verifying, api.Unknown, api.Escalated, api.Verified:
		i.Watch.At = i.nextPoll(c.now)
	}
}

// closeWithoutEffect closes an intent that has no effect and none in doubt.
func (c *Change) closeWithoutEffect(why ...api.Reason) {
	if len(c.Intent.Attempts) == 0 {
		c.transition(api.Stopped, why...)
	} else {
		c.transition(api.Failed, why...)
	}
}

// record adds the event that explains the intent's present state.
func (c *Change) record(kind evidence.Type, data, content canon.Object) {
	if data == nil {
		data = canon.Object{}
	}
	data["state"] = string(c.Intent.State)
	i := c.Intent
	e := Event{Type: kind, Subject: i.ID, Data: data, Content: content, Trace: i.Origin.Traceparent, Action: i.Terms.Action, ChangesState: c.moved}
	for _, role := range []string{"by", "workload"} {
		if who, is := data[role].(string); is && who != InProcess {
			e.Tags = append(e.Tags, SearchTag{ByPrincipal, who})
		}
	}
	c.Events, c.moved = append(c.Events, withReasons(e, i.Reasons)), false
}

// finish derives the fence from all else, so that no rule can forget it.
func (c *Change) finish() *Change {
	i := c.Intent
	fencing := c.now.Before(i.fenceUntil())
	if fencing && !i.Fencing && c.Order == nil {
		i.Shared = true // only the gate waits for a fence to be free
	}
	i.Fencing = fencing
	return c
}

// fenceUntil is when the intent lets go of its resources.
func (i *Intent) fenceUntil() time.Time {
	r := i.Terms.Recovery
	accepted := i.State == api.Verifying && r.UntilAccepted
	switch {
	case len(i.Attempts) == 0 || i.Forced:
		return time.Time{}
	case i.State.Open() && !accepted:
		return never
	case r.DedupesFor > 0 || r.Conditional:
		return time.Time{} // a straggler can do no harm
	}
	if settles := i.settlesAt(Attempt.inDoubt); !settles.Equal(never) {
		return settles
	}
	return i.Since.Add(i.Clock.Shift + r.EscalateAfter)
}
