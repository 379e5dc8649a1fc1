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

// outcome is what is compared of a ruling.
type outcome struct {
	api.Ruled
	// subject is its intent or its candidate, and made the intent if that is new.
	subject   string
	newIntent *kernel.Intent
	readVars  expr.Vars
	charges   []policy.Charge
}

func outcomeOf(r *kernel.Ruling) outcome {
	o := outcome{Ruled: api.Ruled{Decision: r.Decision.Decision, Duplicate: r.Decision.Duplicate}, readVars: r.Vars, charges: r.Charges}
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
		o.newIntent, o.charges = r.Change.Intent, r.Change.Intent.Charges
	}
	return o
}

// request is what it would send, or nil.
func (o outcome) request(action *release.Action) []byte {
	var request canon.Object
	switch {
	case o.newIntent != nil:
		request = o.newIntent.Binding.Request
	case o.readVars != nil:
		request, _ = action.Request(o.readVars) // the kernel has made it once
	default:
		return nil
	}
	return canon.Bytes([]any{action.Execute.Connector(), request})
}

// otherRelease is the release that did not govern a proposal. It goes by the digest of the one
// that did, which is part of the question that a policy service has answered.
func (s *Comparer) otherRelease(ctx context.Context, p *Proposal) (r *release.Release, err error) {
	id := p.snapshot.Rollout.Trial.Release
	if p.inCanary() {
		id = p.snapshot.Rollout.Active
	}
	r = s.releases[id]
	if r == nil {
		if r, err = s.LoadOffline(ctx, id); err != nil {
			return nil, err
		}
		s.releases[id], r.Digest = r, p.snapshot.ForRequestor(p.grant.Requestor).Digest
	}
	return r, nil
}

func (s *Comparer) compare(ctx context.Context, p *Proposal) (f store.Finding, err error) {
	other, err := s.otherRelease(ctx, p)
	if err != nil {
		return f, err
	}
	live, c := p.candidate, kernel.Prepare(other, p.grant, p.candidate.Proposal)
	if live.Action != nil || c.Action != nil { // any other name is an agent's own text
		f.Action = live.Proposal.Action
	}
	ruling, why, err := s.decide(ctx, p, c)
	f.Example, f.Undecided = p.ruled.subject, why
	if ruling == nil {
		return f, err
	}
	ruled := outcomeOf(ruling)
	one, two := p.ruled.request(live.Action), ruled.request(c.Action)
	f.Request = one != nil && two != nil && !bytes.Equal(one, two)
	if !f.Request && kernel.SameOutcome(p.ruled.Ruled, ruled.Ruled) {
		return store.Finding{Same: true}, nil
	}
	f.Active, f.Trial = p.ruled.Ruled, ruled.Ruled
	if p.inCanary() {
		f.Active, f.Trial = f.Trial, f.Active
	}
	return f, nil
}

// decide rules on a candidate as the live path would have, or says why it cannot.
func (s *Comparer) decide(ctx context.Context, p *Proposal, c *kernel.Candidate) (_ *kernel.Ruling, undecided string, err error) {
	live, means := p.candidate, p.means
	means.SendNow = false
	if c.Refusals(p.facts) == nil && live.Refusals(p.facts) == nil && c.Action.Effect != contract.Read &&
		(live.Action.Effect == contract.Read || c.Normal.Consequence != live.Normal.Consequence || !slices.Equal(c.Normal.Resources, live.Normal.Resources)) {
		return nil, "it gives the proposal another consequence or resource than stored intents have", nil
	}
	facts, err := s.facts(ctx, p, c, nil)
	if ruling := kernel.Decide(c, facts, nil, means); ruling != nil || err != nil {
		return ruling, "", err
	}
	if finished := c.NeedsJoinCheck(facts); finished != nil && finished.ID != facts.JoinCheck.Intent {
		return nil, "it needs a readback of an earlier intent that the live decision did not make", nil
	}
	before := facts
	if p.before != nil {
		before = *p.before
	}
	reading := outbound.Run(c.Read(before, nil), func(name string, request canon.Object) connector.Outcome {
		for _, call := range p.calls {
			if call.connector == name && bytes.Equal(canon.Bytes(call.request), canon.Bytes(request)) {
				return call.outcome
			}
		}
		undecided = "it needs a read through " + name + " that the live decision did not make"
		return connector.Outcome{Delivery: connector.NotSent, LocalFailure: true}
	}).Result()
	if undecided != "" {
		return nil, undecided, nil
	}
	if facts, err = s.facts(ctx, p, c, reading); err != nil {
		return nil, "", err
	}
	return kernel.Decide(c, facts, reading, means), "", nil
}

// facts is those of the live decision. What that did not ask for is read now, and what has come since is taken out of it as far as it can be.
func (s *Comparer) facts(ctx context.Context, p *Proposal, c *kernel.Candidate, reading *kernel.Reading) (kernel.Facts, error) {
	live, f := p.candidate, p.facts
	if c.Refusals(f) != nil {
		return f, nil
	}
	had, wants := live.FactQuery(p.reading), c.FactQuery(reading)
	unread := live.Refusals(f) != nil || reading != nil && p.reading == nil
	history, done := wants.History && !had.History, wants.Run != nil && wants.Run.Done && !had.Run.Done
	unmetered := slices.DeleteFunc(slices.Clone(wants.Charges), func(want policy.Charge) bool {
		return slices.ContainsFunc(had.Charges, func(got policy.Charge) bool { return got.Meter == want.Meter && got.Window == want.Window })
	})
	var err error
	f.Used = maps.Clone(f.Used)
	if unread || history || done || len(unmetered) > 0 {
		err = s.Store.Read(ctx, func(tx *store.ReadTx) error {
			wants.Intent = p.means.Intent
			later, err := tx.Facts(wants)
			if err != nil {
				return err
			}
			if unread {
				later.Run.Run, later.Run.Turn, later.Run.Prior = f.Run.Run, f.Run.Turn, nil
				later.Now, later.Grants, later.Used, later.JoinCheck = f.Now, f.Grants, f.Used, f.JoinCheck
				f = later
			}
			if history {
				f.History = slices.DeleteFunc(later.History, func(i *kernel.Intent) bool { return i.CreatedAt.After(f.Now) })
			}
			if done {
				f.Run.Done = later.Run.Done
			}
			for _, charge := range unmetered {
				used, err := tx.MeterUsage(charge)
				if err != nil {
					return err
				}
				f.Used[charge.Meter] = used - p.ruled.charged(charge.Meter)
			}
			return nil
		})
	}
	if live.Action == nil || live.Action.Digest != c.Action.Digest {
		f.PreApprovals = nil // they are for one contract
		if t := f.Run.Turn; t != nil && (live.Action == nil || t.Offered[c.Action.Name] == live.Action.Digest) {
			f.Run.Turn = new(*t)
			f.Run.Turn.Offered = map[string]string{c.Action.Name: c.Action.Digest} // as it would have been offered
		}
	}
	return f, err
}

// charged is what the ruling itself has put on a meter.
func (o outcome) charged(meter string) (total int64) {
	for _, charge := range o.charges {
		if charge.Meter == meter {
			total += charge.Amount
		}
	}
	return total
}
