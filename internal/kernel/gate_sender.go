package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// Sender is who asks at the gate.
type Sender struct {
	Workload string
	// Nonce is a worker's own, and is echoed in its work order.
	Nonce string
	// Connectors are those that a worker is enrolled for.
	Connectors []string
	// EnrolledAt tells the token that a worker came with from any later one.
	EnrolledAt time.Time
}

// LocalSender is the server itself, as a sender.
var LocalSender = Sender{Workload: InProcess}

// CanSend reports whether an intent's next send is this sender's to make. The
// server takes all that no worker does, if only to have the gate refuse it.
func (s Sender) CanSend(i *Intent, current *release.Release, facts Facts) bool {
	c := current.Connectors[i.Connector()]
	if leased := c != nil && c.Leased; !leased || s.Workload == InProcess {
		return !leased && s.Workload == InProcess
	}
	return slices.Contains(s.Connectors, c.Name) && checkWorkloadAllowed(facts.Grants, s.Workload) == nil
}

// Order is one attempt that has passed the gate.
type Order struct {
	Attempt   int
	Connector string
	Request   canon.Object
	Deadline  time.Time
	// Work is the order as a worker in another process gets it, if one does.
	Work *api.WorkOrder
}

// OrderHash binds a report to the very order that was given.
func OrderHash(order api.WorkOrder) string { return canon.Digest("work-order", order) }

// ReadOrder has a worker make a read through a connector.
func ReadOrder(action string, through *release.Connector, request canon.Object, now time.Time) api.WorkOrder {
	return api.WorkOrder{
		Kind: api.ReadOrder, Action: action, Connector: through.Name, Destination: through.Destination,
		Request: canon.Bytes(through.Order(request)), NotAfter: now.Add(through.Timeout),
	}
}

func (i *Intent) workOrder(action *release.Action, digest string, o *Order, to Sender, now time.Time) *api.WorkOrder {
	work := ReadOrder(action.Name, action.Release.Connectors[o.Connector], o.Request, now)
	work.Kind, work.Intent, work.Attempt, work.Key = api.EffectOrder, i.ID, o.Attempt, i.Key
	work.StateHash, work.Audience, work.Nonce = i.Binding.StateHash, to.Workload, to.Nonce
	work.Traceparent, work.Tracestate = i.Origin.Traceparent, i.Origin.Tracestate
	work.DecisionHash = canon.Digest("decision", canon.Object{
		"candidate": i.Candidate, "intent": digest, "release": action.Release.Digest, "approvals": i.Approvals,
	})
	return &work
}

// WasLeasedTo checks that a workload was given an attempt, under the order with this hash.
func (i *Intent) WasLeasedTo(attempt int, workload, hash string) bool {
	if attempt < 1 || attempt > len(i.Attempts) {
		return false
	}
	a := i.Attempts[attempt-1]
	return a.Workload == workload && a.OrderHash == hash && hash != ""
}
