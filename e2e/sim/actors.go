package sim

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth"
)

var controller = api.Person{ID: "person:controller", Roles: []string{"controller"}}

// amounts lists what agents pay. A repeated value is more likely to be picked.
var amounts = []int{700, 700, 700, approvalThreshold}

// paymentArgs is a payment that an agent proposes.
type paymentArgs struct {
	action, invoice string
	amount          int
}

func (o paymentArgs) proposal() api.Proposal {
	return api.Proposal{Action: o.action, Args: fmt.Appendf(nil, `{"invoice": %q, "amount": "%d JPY"}`, o.invoice, o.amount)}
}

// createPrincipals creates the approver, the workers and two grants. The second grant has few uses.
func (h *history) createPrincipals() error {
	service := authService(h.replicas[0])
	for _, limit := range []*int64{nil, new(int64(grantUses))} {
		terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}, Uses: limit}
		issued, err := service.IssueGrant(h.ctx, admin, api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)})
		if err != nil {
			return err
		}
		grant, _, err := service.GrantByToken(h.ctx, issued.Token)
		if err != nil {
			return err
		}
		h.grants = append(h.grants, grant)
	}
	if _, err := service.EnrolPerson(h.ctx, admin, controller); err != nil {
		return err
	}
	if !h.variant.leased {
		return nil
	}
	h.enrolled = map[*process]api.Worker{}
	for _, w := range h.workers {
		issued, err := service.EnrolWorker(h.ctx, admin, api.Worker{ID: w.name, Connectors: []string{"teller"}})
		if err != nil {
			return err
		}
		worker, err := service.Worker(h.ctx, issued.Token)
		if err != nil {
			return err
		}
		h.enrolled[w] = *worker
	}
	return nil
}

func authService(r *replica) *auth.Service { return auth.New(r.store, r.releases, discardLog) }

// request schedules a call to a random replica after d.
func (h *history) request(d time.Duration, call func(context.Context, *replica)) {
	r := pick(h, h.replicas...)
	h.spawn(d, &r.process, func(ctx context.Context) {
		h.moveTo(&r.process) // a crash from before the request arrived does not affect it
		call(ctx, r)
	})
}

// scheduleActors schedules what agents, people and the outside world do.
func (h *history) scheduleActors() {
	favourite := pick(h, h.grants...)
	spread := pick(h, 30*time.Millisecond, time.Second, faultPeriod/2)
	for range 1 + h.random.IntN(5) {
		o := paymentArgs{pick(h, "pay", "pay", "express"), pick(h, "A", "A", "B"), pick(h, amounts...)}
		h.proposed = append(h.proposed, o)
		h.propose(h.randomDuration(spread), pick(h, h.grants[0], favourite), o.proposal())
	}
	for _, disruption := range []func(context.Context, *replica){h.amendInvoice, h.amendInvoice, h.revoke, h.halt, h.reload} {
		if h.chance(0.2) {
			h.request(h.randomDuration(faultPeriod/2), disruption)
		}
	}
}

// propose schedules an agent's proposal after d. The agent often proposes it again, whatever the reply was.
func (h *history) propose(d time.Duration, grant *kernel.Grant, p api.Proposal) {
	if h.fault("proposed again", 0.4) {
		h.propose(d+h.randomDuration(pick(h, 10*time.Millisecond, faultPeriod)), pick(h, h.grants...), p)
	}
	h.request(d, func(ctx context.Context, r *replica) {
		decision, err := r.engine.Propose(ctx, engine.Request{Grant: grant}, p)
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

// scheduleFollowUps schedules the requests that people and the agent make about a new intent.
func (h *history) scheduleFollowUps(grant *kernel.Grant, i *api.Intent) {
	later := func(probability float64, within time.Duration, call func(context.Context, *replica)) {
		if h.chance(probability) {
			h.request(h.randomDuration(within), call)
		}
	}
	if i.State == api.AwaitingApproval {
		later(0.9, time.Second, func(ctx context.Context, r *replica) { h.approve(ctx, r, i.ID) })
	}
	later(0.1, 2*time.Second, func(ctx context.Context, r *replica) {
		if _, err := r.engine.CancelAsAgent(ctx, grant, i.ID); err == nil {
			isCancelled := func(sent *kernel.Intent) bool { return sent.ID == i.ID }
			h.addBarrier("P5: "+h.label(i.ID)+" was cancelled", isCancelled)
		}
	})
	later(0.2, 2*time.Second, func(ctx context.Context, r *replica) {
		if shown, err := r.engine.ReadBackAsAgent(ctx, grant, i.ID); err == nil {
			h.checkReply(shown)
		}
	})
	later(0.4, pick(h, 2*time.Second, faultPeriod), func(ctx context.Context, r *replica) { h.resolve(ctx, r, i.ID) })
}

// approve has the controller approve an intent, and sometimes revoke the approval later.
func (h *history) approve(ctx context.Context, r *replica, id string) {
	shown, err := r.engine.ShowIntent(ctx, admin, id)
	if err != nil {
		return
	}
	h.oracle.approved[id] = string(shown.Review.Request)
	_, _ = r.engine.Approve(ctx, controller, id, api.Opinion{Digest: shown.Digest})
	// A snapshot at a random time would seldom contain an approval that has not been used yet.
	if h.monitor != nil && len(h.losses) == 0 && h.chance(0.7) {
		h.takeSnapshot()
		h.scheduleLoss(h.randomDuration(time.Second))
	}
	if !h.chance(0.3) {
		return
	}
	h.request(h.randomDuration(pick(h, 50*time.Millisecond, 2*time.Second)), func(ctx context.Context, r *replica) {
		if _, err := r.engine.RevokeApproval(ctx, controller, id, ""); err == nil {
			commit := h.current.commit
			h.addBarrier("P1: the approval of "+h.label(id)+" was revoked", func(sent *kernel.Intent) bool {
				return sent.ID == id && h.oracle.lastApproval[id] < commit
			})
		}
	})
}

// resolve has a person resolve an intent according to what the ledger contains at that instant. That may be too
// early, because a request may still be in flight.
func (h *history) resolve(ctx context.Context, r *replica, id string) {
	h.current.skipDelay = true
	shown, err := r.engine.ShowIntent(ctx, admin, id)
	if err != nil {
		return
	}
	resolution := api.Resolution{Outcome: api.NotApplied, Note: "looked", Revision: shown.Revision}
	for _, e := range h.target.ledger {
		switch {
		case !h.belongsTo(e, id):
		case e.status() == "reserved":
			return
		case !e.declined:
			resolution.Outcome = api.Applied
		}
	}
	otherAmount := func(e *ledgerEntry) bool {
		return h.forgottenBy(e.Intent) != nil && h.oracle.args[id].sameConsequence(e.payment)
	}
	if resolution.Outcome == api.NotApplied && slices.ContainsFunc(h.target.paid(), otherAmount) {
		return // neither answer is true
	}
	h.oracle.resolved[id] = true
	if _, err := r.engine.Resolve(ctx, admin, id, resolution); err == nil {
		h.tracef("%s is resolved as %s", h.label(id), resolution.Outcome)
		h.Counts["resolved"]++
	}
}

func (h *history) amendInvoice(context.Context, *replica) {
	name := pick(h, "A", "B")
	amended := h.target.invoices[name]
	amended.version++
	amended.status = pick(h, "approved", "duplicate")
	h.tracef("invoice %s is now %s", name, amended.status)
	h.Counts["state changed"]++
}

func (h *history) revoke(ctx context.Context, r *replica) {
	grant := pick(h, h.grants...)
	if _, err := authService(r).RevokeGrant(ctx, admin, grant.ID); err == nil {
		b := h.addBarrier("P5: its grant was revoked", func(sent *kernel.Intent) bool { return sent.Origin.Grant == grant.ID })
		b.revokes = true
		h.Counts["revoked"]++
	}
}

func (h *history) halt(ctx context.Context, r *replica) {
	h.request(h.randomDuration(3*time.Second)+time.Second, resume)
	if _, err := r.engine.Halt(ctx, admin, api.HaltRequest{}); err == nil {
		commit := h.current.commit
		h.addBarrier("P5: sending was halted", func(*kernel.Intent) bool { return h.oracle.lastResume < commit })
	}
}

// resume ignores an error, since the oracle learns of a resume from its event.
func resume(ctx context.Context, r *replica) { _, _ = r.engine.Resume(ctx, admin, api.HaltRequest{}) }

// reload activates a release that blocks invoice B, or one that points the bank connector at another system.
func (h *history) reload(ctx context.Context, r *replica) {
	next := h.variant
	next.bankMoved = !next.leased && h.chance(0.5)
	next.blocksInvoiceB = !next.bankMoved
	if err := r.releases.Activate(ctx, h.release(next)); err == nil && next.blocksInvoiceB {
		h.addBarrier("P1: policy blocked it", func(sent *kernel.Intent) bool { return sent.Normal.Args["invoice"] == "B" })
	}
}
