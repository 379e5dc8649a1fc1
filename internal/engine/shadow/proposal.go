package shadow

import (
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Proposal is a live one, with all that its decision rested on. A nil one notes nothing.
type Proposal struct {
	shadow    *Shadow
	governing *active.Governing
	grant     *kernel.Grant
	candidate *kernel.Candidate

	// before is the facts from before its reads.
	before  *kernel.Facts
	calls   []heard
	facts   kernel.Facts
	reading *kernel.Reading
	means   kernel.Means
	ruled   outcome
}

type heard struct {
	connector string
	request   canon.Object
	outcome   connector.Outcome
}

// Watch begins to note a proposal. It is nil unless a release is on trial, and for an undo.
func (s *Shadow) Watch(g *active.Governing, grant *kernel.Grant, c *kernel.Candidate) *Proposal {
	if s == nil || g.Rollout.Trial.Release == "" || c.Undoes != nil {
		return nil
	}
	return &Proposal{shadow: s, governing: g, grant: grant, candidate: c}
}

// Hears notes the facts that the reads begin from, and gives a caller that notes their answers.
func (p *Proposal) Hears(facts kernel.Facts, call contract.Caller) contract.Caller {
	if p == nil {
		return call
	}
	p.before, p.calls = &facts, nil
	return func(name string, request canon.Object) connector.Outcome {
		outcome := call(name, request)
		p.calls = append(p.calls, heard{name, request, outcome})
		return outcome
	}
}

// Rests notes what the decision is made of.
func (p *Proposal) Rests(facts kernel.Facts, reading *kernel.Reading, means kernel.Means) {
	if p != nil {
		p.facts, p.reading, p.means = facts, reading, means
	}
}

// Decided hands the proposal over once its ruling is committed, unless too many wait. A repeat under a key has no ruling.
func (p *Proposal) Decided(r *kernel.Ruling) {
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

// shared reports whether the release on trial governed it.
func (p *Proposal) shared() bool { return p.governing.For(p.grant.Requestor) != p.governing.Active }
