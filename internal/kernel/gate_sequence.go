package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Sequence is the changes that one requestor proposes to one stateful connector. An earlier call
// there can change what a later one does, as when it picks the working directory.
type Sequence struct {
	Requestor, Connector string
	// InOrder says that the one who asks must keep its place among them.
	InOrder bool
	// Reviewed says that it needed approval, so its agent did not choose to send it in parallel.
	Reviewed bool
}

// sequenceOf is nil unless the connector is stateful.
func sequenceOf(requestor, connector string, r contract.Recovery, reviewed bool) *Sequence {
	if !r.Stateful {
		return nil
	}
	return &Sequence{requestor, connector, r.InOrder, reviewed}
}

// Sequence is the one that the intent is part of, or nil.
func (i *Intent) Sequence() *Sequence {
	return sequenceOf(i.Origin.Requestor, i.Terms.Connector, i.Terms.Recovery, len(i.Quorums) > 0)
}

// WaitsFor reports whether an earlier proposal in the sequence goes first. One that still awaits approval holds up nothing.
func (s *Sequence) WaitsFor(earlier *Intent) bool {
	ordered := s.InOrder || earlier.Terms.Recovery.InOrder
	return ordered && (earlier.State == api.Queued || earlier.State == api.Sending && s.Reviewed)
}

// checkOrder refuses a waiting intent that would now be sent after a change that was proposed later.
func (i *Intent) checkOrder(facts Facts) []api.Reason {
	if facts.SentFirst == "" || !i.isWaiting() {
		return nil
	}
	return []api.Reason{reason(api.StateChanged, "%s was proposed after this and has been sent to %s first, which may have changed what this would do; "+
		"check the state there, and propose this again if it is still wanted", facts.SentFirst, i.Terms.Connector)}
}
