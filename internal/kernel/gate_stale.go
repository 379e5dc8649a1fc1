package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/release"
)

// Staleness describes what has changed since a waiting intent was proposed.
type Staleness struct {
	// Changes has a reason for each change that would make the gate refuse the intent.
	Changes []api.Reason
	// Stopped is true if the intent was closed for those reasons. It is left waiting if only the state differs, and
	// another intent may be in the middle of changing that state.
	Stopped bool
	// Unreadable is true if the state could not be read, so Changes may be incomplete.
	Unreadable bool
}

// StopIfStale closes a waiting intent that the gate would refuse because its contract, grant, case, claims or bound
// state has changed, or because it is out of order. It takes the facts of [Intent.GateQuery], and the reading of
// [Intent.Reread]. Unreadable state is not a reason to stop. The change is nil unless the intent is stopped.
func StopIfStale(before *Intent, action *release.Action, facts Facts, reading *Reading) (*Change, Staleness) {
	c := tick(before, facts.Now)
	i := c.Intent
	if !i.isWaiting() {
		return nil, Staleness{}
	}
	s := Staleness{Changes: i.checkContextCurrent(action, facts, reading)}
	s.Unreadable = reading == nil || !reading.Complete || len(reading.Assumed) > 0
	s.Stopped = len(s.Changes) > 0
	if !s.Unreadable && !i.Binding.Deferred {
		i.addSecrets(action, reading)
		changed := i.compareBinding(action, reading, facts.Now)
		inFlight := reading.isOutdated(facts) ||
			slices.ContainsFunc(facts.Rivals, func(r Rival) bool { return r.HoldsFence && r.State.Open() })
		s.Changes = append(s.Changes, changed...)
		s.Stopped = s.Stopped || len(changed) > 0 && !inFlight
	}
	a := i.newAssessment(action, facts, reading)
	a.reasons = s.Changes
	s.Changes = redactReasons(s.Changes, i.reviewerRedactor())
	if !s.Stopped {
		return nil, s
	}
	if !s.Unreadable {
		a.run() // adds every other reason that the gate would give
	}
	c.closeWithoutEffect(a.reasons...)
	c.record(evidence.GateHeld, nil, nil)
	return c.finish(), s
}

// checkContextCurrent returns a reason for each change other than to the target's state.
func (i *Intent) checkContextCurrent(action *release.Action, facts Facts, reading *Reading) []api.Reason {
	if !i.MatchesContract(action) {
		return []api.Reason{contractChangedReason(i)}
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

// CheckApprovable returns a conflict if the intent's state differs but the intent was left waiting. It must not be
// approved yet.
func (s Staleness) CheckApprovable() error {
	if len(s.Changes) == 0 {
		return nil
	}
	return Conflictf("%s, while another intent is changing the same resource; look again when that has finished",
		s.Changes[0].Message)
}
