package shadow

import (
	"bytes"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Proposal captures a live proposal and every input to its decision. The methods of a nil Proposal capture
// nothing.
type Proposal struct {
	comparer  *Comparer
	snapshot  *active.Snapshot
	grant     *kernel.Grant
	candidate *kernel.Candidate

	// factsBeforeReads is the facts that the reads were planned from.
	factsBeforeReads *kernel.Facts
	calls            []recordedCall
	facts            kernel.Facts
	reading          *kernel.Reading
	params           kernel.DecideParams
	// live is the outcome of the live decision.
	live outcome
}

type recordedCall struct {
	connector string
	request   canon.Object
	outcome   connector.Outcome
}

// Watch starts to capture a proposal. It returns nil if no release is on trial, or the proposal is an undo.
func (s *Comparer) Watch(snapshot *active.Snapshot, grant *kernel.Grant, c *kernel.Candidate) *Proposal {
	if s == nil || snapshot.Rollout.Trial.Release == "" || c.Undoes != nil {
		return nil
	}
	return &Proposal{comparer: s, snapshot: snapshot, grant: grant, candidate: c}
}

// RecordCalls captures the facts that the reads start from, and returns a caller that captures their answers.
func (p *Proposal) RecordCalls(facts kernel.Facts, call outbound.Caller) outbound.Caller {
	if p == nil {
		return call
	}
	p.factsBeforeReads = &facts
	p.calls = nil
	return func(name string, request canon.Object) connector.Outcome {
		outcome := call(name, request)
		p.calls = append(p.calls, recordedCall{name, request, outcome})
		return outcome
	}
}

// recordedOutcome returns the outcome of a call, if the live decision made the same one.
func (p *Proposal) recordedOutcome(name string, request canon.Object) (_ connector.Outcome, found bool) {
	for _, call := range p.calls {
		if call.connector == name && bytes.Equal(canon.Bytes(call.request), canon.Bytes(request)) {
			return call.outcome, true
		}
	}
	return connector.Outcome{Delivery: connector.NotSent, LocalFailure: true}, false
}

// RecordInputs captures the arguments of [kernel.Decide].
func (p *Proposal) RecordInputs(facts kernel.Facts, reading *kernel.Reading, params kernel.DecideParams) {
	if p != nil {
		p.facts, p.reading, p.params = facts, reading, params
	}
}

// Submit queues the proposal for comparison, unless the queue is full. Call it after the ruling is committed. The
// ruling is nil for a repeat under an idempotency key, which is not compared.
func (p *Proposal) Submit(r *kernel.Ruling) {
	if p == nil || r == nil {
		return
	}
	p.live = outcomeOf(r)
	select {
	case p.comparer.waiting <- p:
	default:
		p.comparer.skipped.Add(1)
	}
}

// inCanary reports whether the release on trial governed the proposal.
func (p *Proposal) inCanary() bool {
	return p.snapshot.ForRequestor(p.grant.Requestor) != p.snapshot.Active
}
