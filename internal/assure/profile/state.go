package profile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// maxFacts limits how many of a world's facts are changed. They are taken in the order of their paths.
const maxFacts = 2000

// observation is the result of a new proposal: its decision, and the facts and state hash of its intent.
type observation struct {
	decision, facts, hash string
	// answered reports whether the fixtures could answer every read.
	answered bool
}

// changeBefore applies a change to the world, and then makes the proposal.
func (p profiler) changeBefore(change func(*assure.Simulation)) observation {
	sim, proposal := p.Begin(p.ctx)
	change(sim)
	d := sim.Propose(p.Grant, proposal)
	seen := observation{decision: assure.WithReasons(d.Decision, d.Reasons), answered: sim.Err() == nil}
	if d.Intent != nil {
		review := sim.Intent(d.Intent.ID).Review
		seen.facts, seen.hash = string(review.Facts), review.StateHash
	}
	return seen
}

// changeAfter applies a change to the world after the decision and its approvals, and before the gate. It returns the
// intent's resulting state, and whether there was an effect.
func (p profiler) changeAfter(change func(*assure.Simulation)) (outcome string, tookEffect bool) {
	sim, i := p.Admit(p.ctx)
	if i == nil {
		return "not admitted", false
	}
	change(sim)
	sim.Wait(0)
	i = sim.Intent(i.ID)
	return assure.WithReasons(i.State, i.Reasons), len(sim.Ledger) > 0
}

// checkState changes each fact of the world in turn, and takes down each system that state is read from. It adds the
// witnesses to the profile.
func (p profiler) checkState() {
	start, _ := p.Begin(p.ctx)
	leaves, before := assure.Leaves(start.Facts), p.changeBefore(func(*assure.Simulation) {})
	o := Obligation{
		Name:     "It acts only on the state that allows it",
		Protocol: "The arguments fit their schema, and arrive as they were sent.",
		Owner:    "the gate, which reads the state again", Evidence: "gate.passed, with the facts and their hash",
	}
	witness := func(flip string, after observation, change func(*assure.Simulation)) {
		outcome, tookEffect := p.changeAfter(change)
		allowed := strings.HasPrefix(after.decision, string(api.Admitted)) ||
			p.Approvers != nil && strings.HasPrefix(after.decision, string(api.NeedsApproval))
		o.Witnesses = append(o.Witnesses, Witness{
			Flip: flip, Outcome: after.decision + "; if it changes after the decision, " + outcome,
			Closed: allowed || !tookEffect,
		})
	}
	var bound []string   // the facts that change the state hash
	var unbound []string // the facts that are read, but do not change it
	for _, leaf := range leaves[:min(len(leaves), maxFacts)] {
		p.Flipped++
		for k, other := range []any{leaf.Altered(), leaf.Times(0), leaf.Times(1000)} {
			change := func(sim *assure.Simulation) { sim.Facts = leaf.With(other).(canon.Object) }
			if other == nil {
				break
			}
			after := p.changeBefore(change)
			if !after.answered || k == 0 && after == before {
				break // the fixtures cannot answer, or no read depends on this fact
			}
			if k == 0 && after.hash != before.hash {
				bound = append(bound, leaf.Path)
			} else if k == 0 {
				unbound = append(unbound, leaf.Path)
			}
			if after.decision != before.decision {
				witness(fmt.Sprintf("%s is %.60s, not %.60s", leaf.Path, canon.Bytes(other), canon.Bytes(leaf.Value)),
					after, change)
				break
			}
		}
	}
	for _, name := range p.sources() {
		p.Flipped++
		change := func(sim *assure.Simulation) { sim.Down[name] = true }
		after := p.changeBefore(change)
		if after.decision != before.decision {
			witness(name+" cannot be read", after, change)
		}
	}
	if o.Witnesses != nil {
		p.Obligations = append(p.Obligations, o)
	}
	p.flagWindows(bound, unbound)
}

func (p profiler) sources() (names []string) {
	for _, source := range p.Baseline.Action.Sources() {
		names = append(names, source.Connector)
	}
	return canon.Distinct(names)
}

// flagWindows flags the periods in which a change of state does not stop the effect. It changes the facts together, so
// that a version number changes along with the data that it versions.
func (p profiler) flagWindows(bound, unbound []string) {
	move := func(sim *assure.Simulation, paths []string) {
		for _, path := range paths {
			leaves := assure.Leaves(sim.Facts)
			leaf := leaves[slices.IndexFunc(leaves, func(l assure.Leaf) bool { return l.Path == path })]
			sim.Facts = leaf.With(leaf.Altered()).(canon.Object)
		}
	}
	if bound == nil {
		p.flag(UnguardedWindow, "From the proposal to the target: it is not bound to any fact, so no change stops it.")
	} else {
		_, tookEffect := p.changeAfter(func(sim *assure.Simulation) { sim.BeforeEffect = func() { move(sim, bound) } })
		if tookEffect {
			p.flag(UnguardedWindow, "From the gate to the target: it took effect although "+formatPaths(bound)+
				" had just changed. Only a target that checks a version can prevent this.")
		}
	}
	_, tookEffect := p.changeAfter(func(sim *assure.Simulation) { move(sim, unbound) })
	if tookEffect && unbound != nil && p.Approvers != nil {
		p.flag(UnguardedWindow, "From the approval to the gate: it took effect although "+formatPaths(unbound)+
			", which the approver saw, had changed. Bind the facts that an approval depends on.")
	}
}

func formatPaths(paths []string) string {
	const limit = 6
	if len(paths) > limit {
		return fmt.Sprintf("%s and %d more", strings.Join(paths[:limit], ", "), len(paths)-limit)
	}
	return strings.Join(paths, ", ")
}
