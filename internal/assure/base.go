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

// Base is a proposal in a passing scenario that, left alone, is done and has an effect. Variations start from one.
type Base struct {
	Action   *release.Action
	Scenario *Scenario
	// Grant is the name of the one that proposes.
	Grant string
	// Approvers are those whose approval it takes.
	Approvers []string
	// Effects is what it adds to the ledger.
	Effects []string

	step int
}

// Place is where its proposal is written, as file:line.
func (b *Base) Place() string { return place(b.Scenario.Steps[b.step].at) }

// Bases finds them in the passing scenarios of a report whose worlds answer for themselves.
// Of those that are alike in action, approval, case and claims, it takes the first.
func (s *Stage) Bases(ctx context.Context, report *Report) (all []*Base) {
	type likeness struct {
		action                   string
		approved, inCase, claims bool
	}
	seen := map[likeness]bool{}
	for _, result := range report.Scenarios {
		for k, step := range result.scenario.Steps {
			action, _ := step.at.Get("propose").Scalar().(string)
			if result.Failure != nil || result.scenario.Setting.dictates() || action == "" || step.at.Get("repeat_of").Exists() || s.release.Actions[action].Effect == contract.Read {
				continue
			}
			b := &Base{Action: s.release.Actions[action], Scenario: result.scenario, Grant: step.grant, step: k}
			if b.try(ctx, s) {
				like := likeness{action, b.Approvers != nil, step.at.Get("case").Exists(), step.at.Get("claims").Exists()}
				if !seen[like] {
					seen[like], all = true, append(all, b)
				}
			}
		}
	}
	return all
}

// try plays the proposal with the approvals that the scenario goes on to give, and nothing else.
func (b *Base) try(ctx context.Context, s *Stage) bool {
	p, proposal := b.Begin(ctx, s)
	d := p.Propose(b.Grant, proposal)
	if d.Intent == nil || d.Duplicate {
		return false
	}
	for _, later := range b.Scenario.Steps[b.step:] {
		if later.Verb == "approve" && p.Intent(d.Intent.ID).State == api.AwaitingApproval && p.Approve(later.person, d.Intent.ID, d.Intent.Digest) == nil {
			b.Approvers = append(b.Approvers, later.person)
		}
	}
	p.Wait(0)
	b.Effects = slices.Clone(p.Ledger)
	return Taken(p.Intent(d.Intent.ID)) && p.Err() == nil && len(b.Effects) > 0
}

// Taken reports whether an intent is done, or has been seen under way at its target.
func Taken(i *api.Intent) bool {
	return i.State.Done() || slices.ContainsFunc(i.Reasons, func(r api.Reason) bool { return r.Code == api.EffectPending })
}

// Uncovered names the release's changes that are the action of no base.
func (s *Stage) Uncovered(bases []*Base) []string {
	return slices.DeleteFunc(canon.Keys(s.release.Actions), func(name string) bool {
		return s.release.Actions[name].Effect == contract.Read || slices.ContainsFunc(bases, func(b *Base) bool { return b.Action.Name == name })
	})
}

// Told is a state or a decision with the codes of its reasons, as in stopped (grant_revoked).
func Told[T ~string](word T, reasons []api.Reason) string {
	var codes []string
	for _, r := range reasons {
		codes = append(codes, string(r.Code))
	}
	if codes == nil {
		return string(word)
	}
	return string(word) + " (" + strings.Join(slices.Compact(codes), ", ") + ")"
}

// Begin plays what comes before the proposal, and gives that. The ledger then starts afresh, nothing is amiss,
// and the gate is held.
func (b *Base) Begin(ctx context.Context, s *Stage) (*Play, api.Proposal) {
	p := s.Begin(ctx, b.Scenario.Setting)
	for _, step := range b.Scenario.Steps[:b.step] {
		p.step(step)
	}
	p.Fault, p.Down = "", map[string]bool{}
	p.Wait(0)
	p.Ledger = []string{}
	p.HoldGate(true)
	return p, b.Scenario.Steps[b.step].proposal(p)
}

// Approve gives an intent that waits the approvals that the base takes.
func (b *Base) Approve(p *Play, i *api.Intent) {
	for _, person := range b.Approvers {
		_ = p.Approve(person, i.ID, i.Digest) // a refusal leaves it waiting
	}
}

// Settle waits until the contract has nothing left to try.
func (b *Base) Settle(p *Play) {
	r := b.Action.Recovery
	attempt := b.Action.Release.Connectors[b.Action.Execute.Connector()].Timeout + r.SettlesWithin
	p.Wait(r.EscalateAfter + time.Duration(r.Attempts)*attempt + time.Minute)
}

// MoveState changes the first fact of the world that the proposal is bound to, and names it. It names none if there is none.
func (b *Base) MoveState(p *Play, proposal api.Proposal) (path string) {
	hash := func() string {
		snapshot, _, err := p.Engine.ReadState(p.ctx, p.request(b.Grant).Grant, api.StateQuery{Action: proposal.Action, Args: proposal.Args})
		p.Must(err)
		return snapshot.StateHash
	}
	before, facts, failure := hash(), p.Facts, p.World.Err
	for _, leaf := range Leaves(facts) {
		p.Facts = leaf.With(leaf.Nudged()).(canon.Object)
		if after := hash(); after != before && after != "" {
			return leaf.Path
		}
		p.Facts, p.World.Err = facts, failure // that may have been no world that the fixtures know
	}
	return ""
}
