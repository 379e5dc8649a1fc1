package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/release"
)

// Staleness is what has become of the things that a waiting intent is bound to.
type Staleness struct {
	// Changes has each change for which the gate would refuse it.
	Changes []api.Reason
	// Stopped says that the intent was closed for those. It is left waiting
	// if only the state differs and another intent's effect may be under way.
	Stopped bool
	// Unreadable says that the state could not be read, so Moved may be incomplete.
	Unreadable bool
}

// StopIfStale ends a waiting intent whose contract, grant, case, claims or bound state have changed, or that is out of order,
// as its gate would, and on the gate's facts. A state that cannot be read stops nothing. The change is nil unless it is stopped.
func StopIfStale(before *Intent, action *release.Action, facts Facts, reading *Reading) (*Change, Staleness) {
	c := tick(before, facts.Now)
	i := c.Intent
	if !i.isWaiting() {
		return nil, Staleness{}
	}
	s := Staleness{Changes: i.checkContextCurrent(action, facts, reading), Unreadable: reading == nil || !reading.Complete || len(reading.Assumed) > 0}
	s.Stopped = len(s.Changes) > 0
	if !s.Unreadable && !i.Binding.Deferred {
		i.addSecrets(action, reading)
		changed := i.checkBinding(action, reading, facts.Now)
		inFlight := reading.isOutdated(facts) || slices.ContainsFunc(facts.Rivals, func(r Rival) bool { return r.Fencing && r.State.Open() })
		s.Changes = append(s.Changes, changed...)
		s.Stopped = s.Stopped || len(changed) > 0 && !inFlight
	}
	a := i.newAssessment(action, facts, reading)
	a.reasons = s.Changes
	s.Changes = redactReasons(s.Changes, i.ReviewerRedactor())
	if !s.Stopped {
		return nil, s
	}
	if !s.Unreadable {
		a.run() // so that it is given every reason that the gate would give
	}
	c.closeWithoutEffect(a.reasons...)
	c.record(evidence.GateHeld, nil, nil)
	return c.finish(), s
}

// checkContextCurrent is what has changed, apart from the state.
func (i *Intent) checkContextCurrent(action *release.Action, facts Facts, reading *Reading) []api.Reason {
	if !i.MatchesContract(action) {
		return []api.Reason{contractChanged(i)}
	}
	if reading != nil && hasCode(reading.Reasons, api.ContractChanged) {
		return reading.Reasons
	}
	a := i.newAssessment(action, facts, reading)
	a.refuse(checkGrantsActive(facts.Grants, facts.Now)...)
	a.refuse(i.checkOrder(facts)...)
	a.checkCaseAndClaims()
	return a.reasons
}

// CheckApprovable refuses an approval of an intent whose state differs, but which has been left waiting.
func (s Staleness) CheckApprovable() error {
	if len(s.Changes) == 0 {
		return nil
	}
	return Conflictf("%s, while another intent is changing the same resource; look again when that has finished", s.Changes[0].Message)
}
