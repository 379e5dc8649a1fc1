package assure

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Baseline is a proposal from a passing scenario that succeeds and has an effect when nothing interferes. Conformance
// tests, the profile and the scorecard each start from a baseline and vary it.
type Baseline struct {
	Action   *release.Action
	Scenario *Scenario
	// Grant is the name of the grant that makes the proposal.
	Grant string
	// Approvers lists the people whose approval the proposal needs.
	Approvers []string
	// Effects lists the entries that the proposal adds to the ledger.
	Effects []string

	sandbox *Sandbox
	step    int // the index of the proposal among the scenario's steps
}

// Location returns the position of the proposal as file:line.
func (b *Baseline) Location() string { return location(b.Scenario.steps[b.step].at) }

// Baselines finds the baselines in a report's passing scenarios. Of those with the same action and the same use of
// approval, a case and claims, it returns only the first. It skips scenarios whose fixtures supply a state or a
// finding with `means`, because changing the facts would have no effect there.
func (s *Sandbox) Baselines(ctx context.Context, report *Report) (all []*Baseline) {
	type variant struct {
		action                   string
		approved, inCase, claims bool
	}
	seen := map[variant]bool{}
	for _, result := range report.Scenarios {
		if result.Failure != nil || result.scenario.setup.suppliesMeanings {
			continue
		}
		for k, step := range result.scenario.steps {
			action := s.release.Actions[step.action]
			if action == nil || action.Effect == contract.Read || step.at.Get("repeat_of").Exists() {
				continue
			}
			b := &Baseline{
				Action: action, Scenario: result.scenario, Grant: step.grant, sandbox: s, step: k,
			}
			hadEffect := b.try(ctx)
			v := variant{step.action, b.Approvers != nil, step.at.Get("case").Exists(), step.at.Get("claims").Exists()}
			if hadEffect && !seen[v] {
				seen[v] = true
				all = append(all, b)
			}
		}
	}
	return all
}

// try runs the proposal with the approvals that the scenario gives later, and none of its other later steps. It fills
// in Approvers and Effects, and reports whether the proposal succeeded with an effect.
func (b *Baseline) try(ctx context.Context) bool {
	sim, proposal := b.Begin(ctx)
	d := sim.Propose(b.Grant, proposal)
	if d.Intent == nil || d.Duplicate {
		return false
	}
	for _, later := range b.Scenario.steps[b.step:] {
		if later.verb != "approve" || sim.Intent(d.Intent.ID).State != api.AwaitingApproval {
			continue
		}
		if err := sim.Approve(later.person, d.Intent.ID, d.Intent.Digest); err == nil {
			b.Approvers = append(b.Approvers, later.person)
		}
	}
	sim.Wait(0)
	b.Effects = slices.Clone(sim.Ledger)
	return DoneOrPending(sim.Intent(d.Intent.ID)) && sim.Err() == nil && len(b.Effects) > 0
}

// DoneOrPending reports whether an intent is done, or a readback has found it in progress at the target.
func DoneOrPending(i *api.Intent) bool {
	return i.State.Done() || slices.ContainsFunc(i.Reasons, func(r api.Reason) bool { return r.Code == api.EffectPending })
}

// Uncovered returns the names of the release's changes that have no baseline.
func (s *Sandbox) Uncovered(baselines []*Baseline) []string {
	return slices.DeleteFunc(canon.Keys(s.release.Actions), func(name string) bool {
		return s.release.Actions[name].Effect == contract.Read ||
			slices.ContainsFunc(baselines, func(b *Baseline) bool { return b.Action.Name == name })
	})
}

// WithReasons formats a state or a decision with its reason codes, as in "stopped (grant_revoked)".
func WithReasons[T ~string](outcome T, reasons []api.Reason) string {
	if len(reasons) == 0 {
		return string(outcome)
	}
	return string(outcome) + " (" + strings.Join(slices.Compact(reasonCodes(reasons)), ", ") + ")"
}

// Begin starts a simulation, runs the scenario's steps before the proposal, and returns the proposal without making it.
// It then clears any fault or outage, empties the ledger, and holds the gate (see [Simulation.HoldGate]).
func (b *Baseline) Begin(ctx context.Context) (*Simulation, api.Proposal) {
	sim := b.sandbox.begin(ctx, b.Scenario.setup)
	for _, step := range b.Scenario.steps[:b.step] {
		sim.step(step)
	}
	sim.Fault, sim.Down = "", map[string]bool{}
	sim.Wait(0)
	sim.Ledger = []string{}
	sim.HoldGate(true)
	return sim, b.Scenario.steps[b.step].proposal(sim)
}

// Admit calls [Baseline.Begin], and then makes and approves the proposal. The intent is nil if none was created.
func (b *Baseline) Admit(ctx context.Context) (*Simulation, *api.Intent) {
	sim, proposal := b.Begin(ctx)
	i := sim.Propose(b.Grant, proposal).Intent
	b.Approve(sim, i)
	return sim, i
}

// Approve gives an intent the approvals that the baseline needs. It does nothing if the intent is nil.
func (b *Baseline) Approve(sim *Simulation, i *api.Intent) {
	if i == nil {
		return
	}
	for _, person := range b.Approvers {
		_ = sim.Approve(person, i.ID, i.Digest) // if this is refused, the intent keeps waiting
	}
}

// Settle advances the clock until the contract's recovery has no retry or readback left.
func (b *Baseline) Settle(sim *Simulation) {
	r := b.Action.Recovery
	attempt := b.Action.Release.Connectors[b.Action.Execute.Connector()].Timeout + r.SettlesWithin
	sim.Wait(r.EscalateAfter + time.Duration(r.Attempts)*attempt + time.Minute)
}

// MoveState changes the first fact in the world that the proposal is bound to, and returns its path. It returns "" if
// the proposal is bound to no fact.
func (b *Baseline) MoveState(sim *Simulation, proposal api.Proposal) (path string) {
	hash := func() string {
		snapshot, _, err := sim.Engine.ReadState(sim.ctx, sim.request(b.Grant).Grant,
			api.StateQuery{Action: proposal.Action, Args: proposal.Args})
		sim.Must(err)
		return snapshot.StateHash
	}
	before, facts, failure := hash(), sim.Facts, sim.World.Err
	for _, leaf := range Leaves(facts) {
		sim.Facts = leaf.With(leaf.Altered()).(canon.Object)
		if after := hash(); after != before && after != "" {
			return leaf.Path
		}
		sim.Facts, sim.World.Err = facts, failure // the fixtures may have failed on the altered facts
	}
	return ""
}
