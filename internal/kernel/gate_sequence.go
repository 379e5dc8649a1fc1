package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Sequence identifies the changes that one requestor proposes to one stateful connector. There, an earlier call can
// change what a later one does, for example by setting the working directory.
type Sequence struct {
	Requestor, Connector string
	// InOrder is true if this intent must be sent in the order that it was proposed.
	InOrder bool
	// Reviewed is true if this intent needed approval, so its agent did not choose to send it in parallel with others.
	Reviewed bool
}

// sequenceOf returns nil unless the connector is stateful.
func sequenceOf(requestor, connector string, r contract.Recovery, reviewed bool) *Sequence {
	if !r.Stateful {
		return nil
	}
	return &Sequence{requestor, connector, r.InOrder, reviewed}
}

// Sequence returns the sequence that the intent belongs to, or nil.
func (i *Intent) Sequence() *Sequence {
	return sequenceOf(i.Origin.Requestor, i.Terms.Connector, i.Terms.Recovery, len(i.Quorums) > 0)
}

// Predecessors returns those of the earlier intents in the sequence that must go first. One that is waiting for
// approval blocks nothing.
func (s *Sequence) Predecessors(earlier []*Intent) (rivals []Rival) {
	for _, i := range earlier {
		ordered := s.InOrder || i.Terms.Recovery.InOrder
		if ordered && (i.State == api.Queued || i.State == api.Sending && s.Reviewed) {
			rivals = append(rivals, Rival{
				ID: i.ID, State: i.State, HoldsFence: i.HoldsFence, Since: i.Since, Predecessor: true, ProposedFirst: true,
			})
		}
	}
	return rivals
}

// WakesSuccessors reports whether the intent has left a state in which it can be a predecessor. The next intents in its
// sequence should then try the gate.
func (c *Change) WakesSuccessors() bool {
	if c.Before == nil || !c.Intent.Terms.Recovery.Stateful {
		return false
	}
	was := c.Before.State
	return (was == api.Queued || was == api.Sending) && was != c.Intent.State
}

// checkOrder refuses a waiting intent that would now be sent after a change that was proposed later.
func (i *Intent) checkOrder(facts Facts) []api.Reason {
	if facts.OvertakenBy == "" || !i.isWaiting() {
		return nil
	}
	return oneReason(api.StateChanged,
		"%s was proposed after this and has been sent to %s first, which may have changed what this would do; "+
			"check the state there, and propose this again if it is still wanted", facts.OvertakenBy, i.Terms.Connector)
}
