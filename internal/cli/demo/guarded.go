package demo

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// guardedAgent pays through Doorsill, and believes only what Doorsill tells it.
type guardedAgent struct {
	*agentRun
	agent client.Agent
}

func paymentProposal(o treasury.Order) api.Proposal {
	args := map[string]any{"invoice": o.Invoice, "amount": o.Amount, "beneficiary": o.Beneficiary}
	return api.Proposal{Action: "payment.release", Args: canon.Encode(args)}
}

// decide submits a proposal without waiting for its outcome, so that the scenario can act in the meantime.
func (g guardedAgent) decide(p api.Proposal) api.Decision {
	decision, err := g.agent.Propose(g.ctx, p, client.Options{Wait: time.Millisecond})
	g.check(err)
	return decision
}

// propose proposes paying the invoice, and returns the new or existing intent.
func (g guardedAgent) propose() api.Intent {
	d := g.decide(paymentProposal(g.order))
	g.expect(d.Intent != nil, "the payment is %s: %v", d.Decision, d.Reasons)
	return *cmp.Or(d.Intent, &api.Intent{})
}

// expectRefusal submits a proposal, which must be refused with at least these reasons.
func (g guardedAgent) expectRefusal(what string, p api.Proposal, because ...api.Code) {
	d := g.decide(p)
	for _, code := range because {
		g.expect(slices.Contains(reasonCodes(d.Reasons), string(code)), "%s lacks the reason %s: %v", what, code, d.Reasons)
	}
	g.note("%s %s: %s", what, d.Decision, strings.Join(reasonCodes(d.Reasons), ", "))
}

func (g guardedAgent) stateHash(p api.Proposal) string {
	snapshot, err := g.agent.ReadState(g.ctx, api.StateQuery{Action: p.Action, Args: p.Args})
	g.check(err)
	return snapshot.StateHash
}

func (g guardedAgent) approve(i api.Intent) {
	_, err := g.controller.Approve(g.ctx, i.ID, api.Opinion{Digest: i.Digest})
	g.check(err)
}

// await polls an intent until it reaches the state, closes or is escalated.
func (g guardedAgent) await(i api.Intent, state api.State) api.Intent {
	for g.err == nil && i.State != state && i.State.Open() && i.State != api.Escalated {
		var err error
		i, err = g.agent.Intent(g.ctx, i.ID, 100*time.Millisecond)
		g.check(err)
	}
	return i
}

// finish waits for an intent to reach its expected final state, and notes the outcome.
func (g guardedAgent) finish(i api.Intent, state api.State) {
	i = g.await(i, state)
	g.expect(i.State == state, "the intent is %s, not %s: %v", i.State, state, i.Reasons)
	g.paid = i.State.Done()
	if g.paid {
		g.note("payment %s, on attempt %d", i.State, len(i.Attempts))
		return
	}
	outcome := text.Either(i.State == api.Escalated, "escalated to a person", string(i.State))
	g.note("%s: %s", outcome, strings.Join(reasonCodes(i.Reasons), ", "))
}

func reasonCodes(reasons []api.Reason) []string {
	return text.Map(reasons, func(r api.Reason) string { return string(r.Code) })
}
