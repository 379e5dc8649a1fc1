package shadow

import (
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Proposal is a live one, with all that its decision rested on. A nil one notes nothing.
type Proposal struct {
	shadow    *Comparer
	snapshot  *active.Snapshot
	grant     *kernel.Grant
	candidate *kernel.Candidate

	// before is the facts from before its reads.
	before  *kernel.Facts
	calls   []recordedCall
	facts   kernel.Facts
	reading *kernel.Reading
	means   kernel.DecideParams
	ruled   outcome
}

type recordedCall struct {
	connector string
	request   canon.Object
	outcome   connector.Outcome
}

// Watch begins to note a proposal. It is nil unless a release is on trial, and for an undo.
func (s *Comparer) Watch(g *active.Snapshot, grant *kernel.Grant, c *kernel.Candidate) *Proposal {
	if s == nil || g.Rollout.Trial.Release == "" || c.Undoes != nil {
		return nil
	}
	return &Proposal{shadow: s, snapshot: g, grant: grant, candidate: c}
}

// RecordCalls notes the facts that the reads begin from, and gives a caller that notes their answers.
func (p *Proposal) RecordCalls(facts kernel.Facts, call outbound.Caller) outbound.Caller {
	if p == nil {
		return call
	}
	p.before, p.calls = &facts, nil
	return func(name string, request canon.Object) connector.Outcome {
		outcome := call(name, request)
		p.calls = append(p.calls, recordedCall{name, request, outcome})
		return outcome
	}
}

// RecordInputs notes what the decision is made of.
func (p *Proposal) RecordInputs(facts kernel.Facts, reading *kernel.Reading, means kernel.DecideParams) {
	if p != nil {
		p.facts, p.reading, p.means = facts, reading, means
	}
}

// Submit hands the proposal over once its ruling is committed, unless too many wait. A repeat under a key has no ruling.
func (p *Proposal) Submit(r *kernel.Ruling) {
	if p == nil || r == nil {
		return
	}
	p.ruled = outcomeOf(r)
	select {
	case p.shadow.waiting <- p:
	default:
		p.shadow.skipped.Add(1)
	}
}

// inCanary reports whether the release on trial governed it.
func (p *Proposal) inCanary() bool {
	return p.snapshot.ForRequestor(p.grant.Requestor) != p.snapshot.Active
}
