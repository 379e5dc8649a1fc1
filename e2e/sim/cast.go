package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/store"
)

var controller = api.Person{ID: "person:controller", Roles: []string{"controller"}}

// amounts is what agents pay, with its odds.
var amounts = []int{700, 700, 700, approvalThreshold}

// order is what an agent wants paid.
type order struct {
	action, invoice string
	amount          int
}

func (o order) proposal() api.Proposal {
	return api.Proposal{Action: o.action, Args: fmt.Appendf(nil, `{"invoice": %q, "amount": "%d JPY"}`, o.invoice, o.amount)}
}

// createPrincipals makes two grants, of which the second has few uses, and the others who act.
func (h *history) createPrincipals() error {
	auth := auth.New(h.store, h.replicas[0].releases, h.replicas[0].releases.Log)
	for _, limit := range []*int64{nil, new(int64(grantUses))} {
		terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}, Uses: limit}
		made, err := auth.IssueGrant(h.ctx, admin, api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)})
		grant, _, unknown := auth.GrantByToken(h.ctx, made.Token)
		if err := errors.Join(err, unknown); err != nil {
			return err
		}
		h.grants = append(h.grants, grant)
	}
	_, err := auth.EnrolPerson(h.ctx, admin, controller)
	h.enrolled = map[*process]api.Worker{}
	for _, w := range h.workers {
		if err == nil && h.variant.leased {
			_, err = auth.EnrolWorker(h.ctx, admin, api.Worker{ID: w.name, Connectors: []string{"teller"}})
			h.enrolled[w] = *inspect(h, func(tx *store.ReadTx) (*api.Worker, error) { return tx.Worker(w.name) })
		}
	}
	return err
}

// request has someone call a replica after a while.
func (h *history) request(d time.Duration, call func(context.Context, *replica)) {
	r := pick(h, h.replicas...)
	h.spawn(d, &r.process, func(ctx context.Context) { h.moveTo(&r.process); call(ctx, r) })
}

// scheduleActors schedules what agents, people and the outside world do.
func (h *history) scheduleActors() {
	favourite := pick(h, h.grants...)
	crowd := pick(h, 30*time.Millisecond, time.Second, faultPeriod/2)
	for range 1 + h.random.IntN(5) {
		o := order{pick(h, "pay", "pay", "express"), pick(h, "A", "A", "B"), pick(h, amounts...)}
		h.orders = append(h.orders, o)
		h.propose(h.randomDuration(crowd), pick(h, h.grants[0], favourite), o.proposal())
	}
	for _, upset := range []func(context.Context, *replica){h.amendInvoice, h.amendInvoice, h.revoke, h.halt, h.reload} {
		if h.chance(0.2) {
			h.request(h.randomDuration(faultPeriod/2), upset)
		}
	}
}

// propose is an agent, which often proposes again whatever it was told.
func (h *history) propose(d time.Duration, grant *kernel.Grant, p api.Proposal) {
	if h.fault("proposed again", 0.4) {
		h.propose(d+h.randomDuration(pick(h, 10*time.Millisecond, faultPeriod)), pick(h, h.grants...), p)
	}
	h.request(d, func(ctx context.Context, r *replica) {
		decision, err := r.Propose(ctx, engine.Request{Grant: grant}, p)
		if err != nil || decision.Intent == nil {
			h.tracef("%s %s: %s %v", p.Action, p.Args, decision.Decision, err != nil)
			return
		}
		h.tracef("%s %s: %s, %s is %s", p.Action, p.Args, decision.Decision, h.label(decision.Intent.ID), decision.Intent.State)
		h.checkReply(decision.Intent)
		if !decision.Duplicate {
			h.scheduleFollowUps(grant, decision.Intent)
		}
	})
}

// scheduleFollowUps schedules what people and its agent do about a new intent.
func (h *history) scheduleFollowUps(grant *kernel.Grant, i *api.Intent) {
	later := func(odds float64, within time.Duration, call func(context.Context, *replica)) {
		if h.chance(odds) {
			h.request(h.randomDuration(within), call)
		}
	}
	if i.State == api.AwaitingApproval {
		later(0.9, time.Second, func(ctx context.Context, r *replica) { h.approve(ctx, r, i.ID) })
	}
	later(0.1, 2*time.Second, func(ctx context.Context, r *replica) {
		if _, err := r.CancelAsAgent(ctx, grant, i.ID); err == nil {
			h.addBarrier("P5: "+h.label(i.ID)+" was cancelled", func(sent *kernel.Intent) bool { return sent.ID == i.ID })
		}
	})
	later(0.2, 2*time.Second, func(ctx context.Context, r *replica) {
		if shown, err := r.ReadBackAsAgent(ctx, grant, i.ID); err == nil {
			h.checkReply(shown)
		}
	})
	later(0.4, pick(h, 2*time.Second, faultPeriod), func(ctx context.Context, r *replica) { h.resolve(ctx, r, i.ID) })
}

// approve is a controller, who sometimes takes the approval back.
func (h *history) approve(ctx context.Context, r *replica, id string) {
	shown, err := r.ShowIntent(ctx, admin, id)
	if err != nil {
		return
	}
	h.oracle.approved[id] = string(shown.Review.Request)
	_, _ = r.Approve(ctx, controller, id, api.Opinion{Digest: shown.Digest})
	if h.monitor != nil && len(h.losses) == 0 && h.chance(0.7) { // chance alone would seldom save an approval that is still to be used
		h.takeSnapshot()
		h.scheduleLoss(h.randomDuration(time.Second))
	}
	if !h.chance(0.3) {
		return
	}
	h.request(h.randomDuration(pick(h, 50*time.Millisecond, 2*time.Second)), func(ctx context.Context, r *replica) {
		if _, err := r.RevokeApproval(ctx, controller, id, ""); err == nil {
			commit := h.current.commit
			h.addBarrier("P1: the approval of "+h.label(id)+" was taken back", func(sent *kernel.Intent) bool { return sent.ID == id && h.oracle.lastApproval[id] < commit })
		}
	})
}

// resolve is a person who says truly what the ledger holds at that instant, which may be too soon.
func (h *history) resolve(ctx context.Context, r *replica, id string) {
	h.current.skipDelay = true
	shown, err := r.ShowIntent(ctx, admin, id)
	if err != nil {
		return
	}
	word := api.Resolution{Outcome: api.NotApplied, Note: "looked", Revision: shown.Revision}
	for _, e := range h.target.ledger {
		switch {
		case !h.belongsTo(e, id):
		case e.status() == "reserved":
			return
		case !e.declined:
			word.Outcome = api.Applied
		}
	}
	otherAmount := func(e *ledgerEntry) bool {
		return h.forgottenBy(e.Intent) != nil && h.oracle.orders[id].sameConsequence(e.payment)
	}
	if word.Outcome == api.NotApplied && slices.ContainsFunc(h.target.paid(), otherAmount) {
		return // neither answer is true
	}
	h.oracle.resolved[id] = true
	if _, err := r.Resolve(ctx, admin, id, word); err == nil {
		h.tracef("%s is resolved as %s", h.label(id), word.Outcome)
		h.Tally["resolved"]++
	}
}

func (h *history) amendInvoice(context.Context, *replica) {
	name := pick(h, "A", "B")
	bill := h.target.invoices[name]
	bill.version, bill.status = bill.version+1, pick(h, "approved", "duplicate")
	h.tracef("invoice %s is now %s", name, bill.status)
	h.Tally["state moved"]++
}

func (h *history) revoke(ctx context.Context, r *replica) {
	grant := pick(h, h.grants...)
	if _, err := auth.New(r.store, r.releases, r.releases.Log).RevokeGrant(ctx, admin, grant.ID); err == nil {
		h.addBarrier("P5: its grant was revoked", func(sent *kernel.Intent) bool { return sent.Origin.Grant == grant.ID }).revokes = true
		h.Tally["revoked"]++
	}
}

func (h *history) halt(ctx context.Context, r *replica) {
	h.request(h.randomDuration(3*time.Second)+time.Second, func(ctx context.Context, r *replica) { _, _ = r.Resume(ctx, admin, api.HaltRequest{}) })
	if _, err := r.Halt(ctx, admin, api.HaltRequest{}); err == nil {
		commit := h.current.commit
		h.addBarrier("P5: sending was halted", func(*kernel.Intent) bool { return h.oracle.lastResume < commit })
	}
}

// reload activates a release that blocks invoice B, or one whose bank is elsewhere.
func (h *history) reload(ctx context.Context, r *replica) {
	next := h.variant
	next.moved = !next.leased && h.chance(0.5)
	next.frozen = !next.moved
	if r.releases.Activate(ctx, h.release(next)) == nil && next.frozen {
		h.addBarrier("P1: policy blocked it", func(sent *kernel.Intent) bool { return sent.Normal.Args["invoice"] == "B" })
	}
}
