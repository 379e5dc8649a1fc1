package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// Sender is the workload that will send the request if the gate passes: the server or a worker.
type Sender struct {
	Workload string
	// Nonce is chosen by a worker, and echoed in its work order.
	Nonce string
	// Connectors lists the connectors that a worker is enrolled for.
	Connectors []string
	// EnrolledAt identifies the enrolment that the worker's token belongs to, so that a replaced token can be detected.
	EnrolledAt time.Time
}

// LocalSender is the server itself.
var LocalSender = Sender{Workload: InProcess}

// CanSend reports whether this sender is the one to make the intent's next send. The server takes every intent that is
// not for a worker, including one whose connector has been removed, so that the gate can refuse it.
func (s Sender) CanSend(i *Intent, current *release.Release, facts Facts) bool {
	c := current.Connectors[i.Connector()]
	leased := c != nil && c.Leased
	if s.Workload == InProcess {
		return !leased
	}
	return leased && slices.Contains(s.Connectors, c.Name) && checkWorkloadAllowed(facts.Grants, s.Workload) == nil
}

// Order is an attempt that has passed the gate. See [Change.Order] for when it may be sent.
type Order struct {
	Attempt   int
	Connector string
	Request   canon.Object
	Deadline  time.Time
	// Work is the order in the form that a worker receives. It is nil if the server sends the request.
	Work *api.WorkOrder
}

// OrderHash returns the digest that ties a worker's report to the exact order that it was given.
func OrderHash(order api.WorkOrder) string { return canon.Digest("work-order", order) }

// ReadOrder returns the work order with which a worker makes a read through a connector.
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

// WasLeasedTo reports whether the attempt was given to this workload, in the order with this hash.
func (i *Intent) WasLeasedTo(attempt int, workload, hash string) bool {
	if attempt < 1 || attempt > len(i.Attempts) {
		return false
	}
	a := i.Attempts[attempt-1]
	return a.Workload == workload && a.OrderHash == hash && hash != ""
}
