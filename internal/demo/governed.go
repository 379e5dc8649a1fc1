package demo

import (
	"cmp"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/examples/treasury"
)

// governed is an agent that proposes to Doorsill, and reports only what it is told.
type governed struct {
	*take
	agent client.Agent
}

func payment(o treasury.Order) api.Proposal {
	args := map[string]any{"invoice": o.Invoice, "amount": o.Amount, "beneficiary": o.Beneficiary}
	return api.Proposal{Action: "payment.release", Args: encode(args)}
}

// propose returns at once, with the intent that the proposal made or joined.
func (g governed) propose(p api.Proposal) api.Intent {
	decision, err := g.agent.Propose(g.ctx, p, client.Options{})
	g.check(err)
	if decision.Intent == nil {
		g.note("%s:", decision.Decision)
		g.explain(decision.Reasons)
	}
	return *cmp.Or(decision.Intent, &api.Intent{})
}

func (g governed) stateHash(p api.Proposal) string {
	snapshot, err := g.agent.ReadState(g.ctx, api.StateQuery{Action: p.Action, Args: p.Args})
	g.check(err)
	return snapshot.StateHash
}

func (g governed) approve(i api.Intent) {
	_, err := g.controller.Approve(g.ctx, i.ID, api.Opinion{Digest: i.Digest})
	g.check(err)
}

// await follows an intent until it is in a state, or will not move by itself.
func (g governed) await(i api.Intent, state api.State) api.Intent {
	for g.err == nil && i.State != state && i.State.Open() && i.State != api.Escalated {
		var err error
		i, err = g.agent.Intent(g.ctx, i.ID, 100*time.Millisecond)
		g.check(err)
	}
	return i
}

// finish notes how an intent ends, which must be in this state.
func (g governed) finish(i api.Intent, state api.State) {
	i = g.await(i, state)
	g.expect(i.State == state, "the intent is %s, not %s: %v", i.State, state, i.Reasons)
	if i.State.Done() {
		g.note("%s, on attempt %d", i.State, len(i.Attempts))
		return
	}
	g.note("%s:", i.State)
	g.explain(i.Reasons)
}

func (g governed) explain(reasons []api.Reason) {
	for _, r := range reasons {
		g.note("  %s: %s", r.Code, r.Message)
	}
}
