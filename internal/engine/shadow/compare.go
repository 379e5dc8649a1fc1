package shadow

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
	"github.com/doorsill/doorsill/internal/store"
)

// outcome is the part of a ruling that is compared.
type outcome struct {
	api.Ruled
	// subject is the id of the ruling's intent, or of its candidate if it has none.
	subject   string
	newIntent *kernel.Intent
	readVars  expr.Vars
	charges   []policy.Charge
}

func outcomeOf(r *kernel.Ruling) outcome {
	o := outcome{readVars: r.Vars, charges: r.Charges}
	o.Ruled = api.Ruled{Decision: r.Decision.Decision, Duplicate: r.Decision.Duplicate}
	for _, why := range r.Decision.Reasons {
		o.Reasons = append(o.Reasons, why.Code)
	}
	o.Reasons = canon.Distinct(o.Reasons)
	for _, e := range r.Events {
		if e.Type == evidence.DecisionMade {
			o.subject = e.Subject
			o.Rules, _ = e.Data["rules"].([]string)
			o.Quorums, _ = e.Data["quorums"].([]api.Quorum)
		}
	}
	if r.Change != nil && !o.Duplicate {
		o.newIntent = r.Change.Intent
		o.charges = r.Change.Intent.Charges
	}
	return o
}

// request returns the connector and the request that the ruling would send, or nil.
func (o outcome) request(action *release.Action) []byte {
	var request canon.Object
	switch {
	case o.newIntent != nil:
		request = o.newIntent.Binding.Request
	case o.readVars != nil:
		request, _ = action.Request(o.readVars) // the kernel has already rendered it without an error
	default:
		return nil
	}
	return canon.Bytes([]any{action.Execute.Connector(), request})
}

// otherRelease returns the release that did not govern a proposal. It is given the digest of the one that did,
// because that digest is part of the question that a policy service has already answered.
func (s *Comparer) otherRelease(ctx context.Context, p *Proposal) (*release.Release, error) {
	id := p.snapshot.Rollout.Trial.Release
	if p.inCanary() {
		id = p.snapshot.Rollout.Active
	}
	if s.offline[id] == nil {
		r, err := s.releases.LoadOffline(ctx, id)
		if err != nil {
			return nil, err
		}
		r.Digest = p.snapshot.ForRequestor(p.grant.Requestor).Digest
		s.offline[id] = r
	}
	return s.offline[id], nil
}

// compare decides a proposal under the other release, and returns how that differs from the live decision.
func (s *Comparer) compare(ctx context.Context, p *Proposal) (f store.Finding, err error) {
	other, err := s.otherRelease(ctx, p)
	if err != nil {
		return f, err
	}
	live, c := p.candidate, kernel.Prepare(other, p.grant, p.candidate.Proposal)
	if live.Action != nil || c.Action != nil { // an unknown name is text that an agent wrote
		f.Action = live.Proposal.Action
	}
	ruling, undecided, err := s.decide(ctx, p, c)
	f.Example = p.live.subject
	f.Undecided = undecided
	if ruling == nil {
		return f, err
	}
	second := outcomeOf(ruling)
	liveRequest, secondRequest := p.live.request(live.Action), second.request(c.Action)
	f.Request = liveRequest != nil && secondRequest != nil && !bytes.Equal(liveRequest, secondRequest)
	if !f.Request && kernel.SameOutcome(p.live.Ruled, second.Ruled) {
		return store.Finding{Same: true}, nil
	}
	f.Active, f.Trial = p.live.Ruled, second.Ruled
	if p.inCanary() {
		f.Active, f.Trial = f.Trial, f.Active
	}
	return f, nil
}

// decide makes the second decision. If the captured inputs are not enough for that, it returns the reason as
// undecided.
func (s *Comparer) decide(ctx context.Context, p *Proposal, c *kernel.Candidate) (_ *kernel.Ruling, undecided string, err error) {
	params := p.params
	params.SendNow = false
	if p.hasOtherKeys(c) {
		return nil, "it gives the proposal another consequence or resource than stored intents have", nil
	}
	facts, err := s.facts(ctx, p, c, nil)
	if err != nil {
		return nil, "", err
	}
	if ruling := kernel.Decide(c, facts, nil, params); ruling != nil {
		return ruling, "", nil
	}
	if finished := c.NeedsJoinCheck(facts); finished != nil && finished.ID != facts.JoinCheck.Intent {
		return nil, "it needs a readback of an earlier intent that the live decision did not make", nil
	}
	before := facts
	if p.factsBeforeReads != nil {
		before = *p.factsBeforeReads
	}
	reading := outbound.Run(c.Read(before, nil), func(name string, request canon.Object) connector.Outcome {
		recorded, found := p.recordedOutcome(name, request)
		if !found {
			undecided = "it needs a read through " + name + " that the live decision did not make"
		}
		return recorded
	}).Result()
	if undecided != "" {
		return nil, undecided, nil
	}
	facts, err = s.facts(ctx, p, c, reading)
	if err != nil {
		return nil, "", err
	}
	return kernel.Decide(c, facts, reading, params), "", nil
}

// hasOtherKeys reports whether c is a change with a different consequence or resources than the live candidate. The
// stored intents have the live keys, so they cannot show whether c is a duplicate or is fenced.
func (p *Proposal) hasOtherKeys(c *kernel.Candidate) bool {
	live := p.candidate
	if c.Refusals(p.facts) != nil || live.Refusals(p.facts) != nil || c.Action.Effect == contract.Read {
		return false
	}
	return live.Action.Effect == contract.Read || c.Normal.Consequence != live.Normal.Consequence ||
		!slices.Equal(c.Normal.Resources, live.Normal.Resources)
}

// facts returns the facts of the live decision. Any that only the second decision needs are read now, and what has
// happened since the live decision is removed from them as far as possible.
func (s *Comparer) facts(ctx context.Context, p *Proposal, c *kernel.Candidate, reading *kernel.Reading) (kernel.Facts, error) {
	live, f := p.candidate, p.facts
	if c.Refusals(f) != nil {
		return f, nil
	}
	had, wants := live.FactQuery(p.reading), c.FactQuery(reading)
	wants.Intent = p.params.Intent
	// The live decision loaded few facts if it ended before its reads.
	needsAll := live.Refusals(f) != nil || reading != nil && p.reading == nil
	needsHistory := wants.History && !had.History
	needsDoneSteps := wants.Run != nil && wants.Run.Done && !had.Run.Done
	newCharges := slices.DeleteFunc(slices.Clone(wants.Charges), func(want policy.Charge) bool {
		return slices.ContainsFunc(had.Charges, func(got policy.Charge) bool {
			return got.Meter == want.Meter && got.Window == want.Window
		})
	})

	f.MeterUsage = maps.Clone(f.MeterUsage)
	if needsAll || needsHistory || needsDoneSteps || len(newCharges) > 0 {
		err := s.store.Read(ctx, func(tx *store.ReadTx) error {
			later, err := tx.Facts(wants)
			if err != nil {
				return err
			}
			if needsAll { // but keep the facts that every decision has
				later.Run.Run, later.Run.Turn, later.Run.Prior = f.Run.Run, f.Run.Turn, nil
				later.Now, later.Grants, later.MeterUsage, later.JoinCheck = f.Now, f.Grants, f.MeterUsage, f.JoinCheck
				f = later
			}
			if needsHistory {
				f.History = slices.DeleteFunc(later.History, func(i *kernel.Intent) bool { return i.CreatedAt.After(f.Now) })
			}
			if needsDoneSteps {
				f.Run.Done = later.Run.Done
			}
			for _, charge := range newCharges {
				used, err := tx.MeterUsage(charge)
				if err != nil {
					return err
				}
				f.MeterUsage[charge.Meter] = used - p.live.charged(charge.Meter)
			}
			return nil
		})
		if err != nil {
			return f, err
		}
	}

	if live.Action == nil || live.Action.Digest != c.Action.Digest {
		f.PreApprovals = nil // a pre-approval is for one contract
		// Under the other release, the turn would have offered that release's contract.
		if t := f.Run.Turn; t != nil && (live.Action == nil || t.Offered[c.Action.Name] == live.Action.Digest) {
			f.Run.Turn = new(*t)
			f.Run.Turn.Offered = map[string]string{c.Action.Name: c.Action.Digest}
		}
	}
	return f, nil
}

// charged returns how much the ruling itself has added to a meter.
func (o outcome) charged(meter string) (total int64) {
	for _, charge := range o.charges {
		if charge.Meter == meter {
			total += charge.Amount
		}
	}
	return total
}
