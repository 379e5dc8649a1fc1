package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// MaxFacts is how many of a world's facts are flipped, in the order of their paths.
const MaxFacts = 2000

// sight is what a fresh proposal comes to.
type sight struct {
	decision, facts, hash string
	// answered says that the fixtures could answer every read.
	answered bool
}

func (s subject) decide(change func(*assure.Play)) sight {
	p, proposal := s.Begin(s.ctx, s.stage)
	change(p)
	d := p.Propose(s.Grant, proposal)
	seen := sight{decision: assure.Told(d.Decision, d.Reasons), answered: p.Err() == nil}
	if d.Intent != nil {
		review := p.Intent(d.Intent.ID).Review
		seen.facts, seen.hash = string(review.Facts), review.StateHash
	}
	return seen
}

// meanwhile changes the world after the decision and its approvals, and says what came of the intent.
func (s subject) meanwhile(change func(*assure.Play)) (outcome string, tookEffect bool) {
	p, proposal := s.Begin(s.ctx, s.stage)
	i := p.Propose(s.Grant, proposal).Intent
	if i == nil {
		return "not admitted", false
	}
	s.Approve(p, i)
	change(p)
	p.Wait(0)
	i = p.Intent(i.ID)
	return assure.Told(i.State, i.Reasons), len(p.Ledger) > 0
}

// flipState tries each fact of the world, and each system that the state is read from.
func (s subject) flipState() {
	start, _ := s.Begin(s.ctx, s.stage)
	leaves, before := assure.Leaves(start.Facts), s.decide(func(*assure.Play) {})
	o := Obligation{
		Name: "It acts only on the state that allows it", Protocol: "The arguments fit their schema, and arrive as they were sent.",
		Owner: "the gate, which reads the state again", Evidence: "gate.passed, with the facts and their hash",
	}
	witness := func(flip string, after sight, change func(*assure.Play)) {
		outcome, tookEffect := s.meanwhile(change)
		allowed := strings.HasPrefix(after.decision, string(api.Admitted)) || s.Approvers != nil && strings.HasPrefix(after.decision, string(api.NeedsApproval))
		o.Witnesses = append(o.Witnesses, Witness{Flip: flip, Outcome: after.decision + "; if that comes after the decision, " + outcome, Closed: allowed || !tookEffect})
	}
	var moved []string // the facts that the decision is bound to, or rests on
	var unbound []string
	for _, leaf := range leaves[:min(len(leaves), MaxFacts)] {
		s.Flipped++
		for k, other := range []any{leaf.Nudged(), leaf.Times(0), leaf.Times(1000)} {
			change := func(p *assure.Play) { p.Facts = leaf.With(other).(canon.Object) }
			if other == nil {
				break
			}
			after := s.decide(change)
			if !after.answered || k == 0 && after == before {
				break // nothing that is read depends on it
			}
			if k == 0 && after.hash != before.hash {
				moved = append(moved, leaf.Path)
			} else if k == 0 {
				unbound = append(unbound, leaf.Path)
			}
			if after.decision != before.decision {
				witness(fmt.Sprintf("%s is %.60s, not %.60s", leaf.Path, canon.Bytes(other), canon.Bytes(leaf.Value)), after, change)
				break
			}
		}
	}
	for _, name := range s.sources() {
		s.Flipped++
		change := func(p *assure.Play) { p.Down[name] = true }
		if after := s.decide(change); after.decision != before.decision {
			witness(name+" cannot be read", after, change)
		}
	}
	if o.Witnesses != nil {
		s.Obligations = append(s.Obligations, o)
	}
	s.flagWindows(moved, unbound)
}

func (s subject) sources() (names []string) {
	for _, source := range s.Base.Action.Sources() {
		names = append(names, source.Connector)
	}
	return canon.Distinct(names)
}

// flagWindows moves, all at once, the facts that were read. So a version moves with what it is the version of.
func (s subject) flagWindows(bound, unbound []string) {
	move := func(p *assure.Play, paths []string) {
		for _, path := range paths {
			leaves := assure.Leaves(p.Facts)
			leaf := leaves[slices.IndexFunc(leaves, func(l assure.Leaf) bool { return l.Path == path })]
			p.Facts = leaf.With(leaf.Nudged()).(canon.Object)
		}
	}
	if bound == nil {
		s.flag(UnguardedWindow, "From the proposal to the target: it is bound to no fact of this world, so no change there stops it.")
	} else if _, tookEffect := s.meanwhile(func(p *assure.Play) { p.Arriving = func() { move(p, bound) } }); tookEffect {
		s.flag(UnguardedWindow, "From the gate to the target: it took effect although "+list(bound)+" had just moved. Only a target that checks a version can close this.")
	}
	if _, tookEffect := s.meanwhile(func(p *assure.Play) { move(p, unbound) }); tookEffect && unbound != nil && s.Approvers != nil {
		s.flag(UnguardedWindow, "From the approval to the gate: it took effect although "+list(unbound)+", which the approver saw, had moved. Bind what an approval should rest on.")
	}
}

func list(paths []string) string {
	const most = 6
	if len(paths) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:most], ", "), len(paths)-most)
	}
	return strings.Join(paths, ", ")
}
