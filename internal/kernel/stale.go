package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Staleness is what has become of the things that a waiting intent is bound to.
type Staleness struct {
	// Moved has each change for which the gate would refuse it.
	Moved []api.Reason
	// Stopped says that the intent was closed for those. It is left waiting
	// if only the state differs and another intent's effect may be under way.
	Stopped bool
	// Unread says that the state could not be read, so Moved may be incomplete.
	Unread bool
}

// Reread reads the state of a waiting intent again. It gives nil for any other, and if its contract has changed.
// The action is the current release's, or nil. The facts are those of [Intent.GateWants], from before the read.
func (i *Intent) Reread(action *release.Action, facts Facts, call contract.Caller, undo *Undo) *Reading {
	if !i.waiting() || !i.Under(action) {
		return nil
	}
	return read(action, i.subject(facts.Now), facts, call, undo)
}

// StopIfStale ends a waiting intent whose contract, grant, case, claims or bound state have changed, or that is out of order,
// as its gate would, and on the gate's facts. A state that cannot be read stops nothing. The change is nil unless it is stopped.
func StopIfStale(before *Intent, action *release.Action, facts Facts, reading *Reading) (*Change, Staleness) {
	c := tick(before, facts.Now)
	i := c.Intent
	if !i.waiting() {
		return nil, Staleness{}
	}
	s := Staleness{Moved: i.outdated(action, facts, reading), Unread: reading == nil || !reading.Whole || len(reading.Assumed) > 0}
	s.Stopped = len(s.Moved) > 0
	if !s.Unread && !i.Binding.Loose {
		changed := i.rebind(action, reading, facts.Now)
		inFlight := reading.overtaken(facts) || slices.ContainsFunc(facts.Rivals, func(r Rival) bool { return r.Fencing && r.State.Open() })
		s.Moved = append(s.Moved, changed...)
		s.Stopped = s.Stopped || len(changed) > 0 && !inFlight
	}
	a := &assessment{action: action, origin: i.Origin, normal: i.Normal, facts: facts, reading: reading, held: i.Charges, reasons: s.Moved}
	s.Moved = redactReasons(s.Moved, i.ForReviewer())
	if !s.Stopped {
		return nil, s
	}
	if !s.Unread {
		a.run() // so that it is given every reason that the gate would give
	}
	c.end(a.reasons...)
	c.record(evidence.GateHeld, nil, nil)
	return c.done(), s
}

// outdated is what has changed, apart from the state.
func (i *Intent) outdated(action *release.Action, facts Facts, reading *Reading) []api.Reason {
	if !i.Under(action) {
		return []api.Reason{contractChanged(i)}
	}
	if reading != nil && has(reading.Reasons, api.ContractChanged) {
		return reading.Reasons
	}
	a := &assessment{action: action, origin: i.Origin, facts: facts, reasons: append(lapsed(facts.Grants, facts.Now), i.outOfOrder(facts)...)}
	a.context()
	return a.reasons
}

// Approvable refuses an approval of an intent whose state differs, but which has been left waiting.
func (s Staleness) Approvable() error {
	if len(s.Moved) == 0 {
		return nil
	}
	return Deny(Conflict, "%s, while another intent is changing the same resource; look again when that has finished", s.Moved[0].Message)
}
