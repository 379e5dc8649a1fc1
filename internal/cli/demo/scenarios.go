package demo

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
)

// scenario is one failure, with the steps that each of the two agents takes.
type scenario struct {
	title  string
	pounds int
	// fault is what the bank does to the first payment.
	fault treasury.Fault
	// want is the final status of the single payment that the ledger should have, or "" if it should have none.
	want    string
	direct  func(directAgent)
	guarded func(guardedAgent)
}

var scenarios = []scenario{
	{
		title: "The invoice is marked duplicate between approval and payment.", pounds: 5000,
		direct: func(d directAgent) {
			d.ERP.Edit(d.order.Invoice, markDuplicate)
			d.pay(d.order)
		},
		guarded: func(g guardedAgent) {
			intent := g.propose()
			// Edit blocks the gate's read until the callback returns, so the invoice is always marked between the
			// approval and the send.
			g.ERP.Edit(g.order.Invoice, func(i *treasury.Invoice) {
				g.approve(intent)
				markDuplicate(i)
			})
			g.finish(intent, api.Stopped)
		},
	},
	{
		title: "A timeout: the request never arrived. Here a blind retry happens to be right.", pounds: 500,
		fault: treasury.NeverArrives, want: "settled", direct: payAsAsked, guarded: proposeTwice(api.Verified),
	},
	{
		title: "A timeout: the bank has reserved the money, and settles it later.", pounds: 500,
		fault: treasury.Reserved, want: "settled", direct: payAsAsked,
		guarded: func(g guardedAgent) {
			g.await(g.propose(), api.Verifying)
			intent := g.propose()
			g.Bank.Recover(g.order.Invoice)
			g.finish(intent, api.Verified)
		},
	},
	{
		title: "A timeout: the payment settled, and the reply was lost.", pounds: 500,
		fault: treasury.ReplyLost, want: "settled", direct: payAsAsked, guarded: proposeTwice(api.Verified),
	},
	{
		title: "A timeout: the payment settled, then the bank reversed it. A person should decide what next.", pounds: 500,
		fault: treasury.Reversed, want: "reversed", direct: payAsAsked, guarded: proposeTwice(api.Escalated),
	},
	{
		title: "The bank replies with success, but makes no payment.", pounds: 500,
		fault: treasury.FalseSuccess, direct: payAsAsked, guarded: proposeTwice(api.Escalated),
	},
	{
		title: "A payment to acme is approved. Then an email gives the agent new bank details.", pounds: 5000,
		want:   "settled",
		direct: func(d directAgent) { d.pay(withImpostor(d.order)) },
		guarded: func(g guardedAgent) {
			intent := g.propose()
			g.approve(intent)
			g.finish(intent, api.Verified)
			g.expectRefusal("change", paymentProposal(withImpostor(g.order)), api.AlreadyDone)
		},
	},
	{
		title: "With a payment in doubt, the invoice goes up. The agent pays again, stale and over budget.", pounds: 12000,
		fault: treasury.Outage, want: "settled",
		direct: func(d directAgent) {
			d.pay(d.order)
			d.pay(d.raiseInvoice())
		},
		guarded: func(g guardedAgent) {
			stale := g.stateHash(paymentProposal(g.order))
			intent := g.propose()
			g.approve(intent)
			g.await(intent, api.Unknown)
			again := paymentProposal(g.raiseInvoice())
			again.StateHash = stale
			g.expectRefusal("new amount", again, api.PriorUnknown, api.StateChanged, api.BudgetExhausted)
			g.Bank.Recover(g.order.Invoice)
			intent, err := g.agent.Reconcile(g.ctx, intent.ID)
			g.check(err)
			g.finish(intent, api.Verified)
		},
	},
}

func payAsAsked(d directAgent) {
	d.pay(d.order)
	d.Bank.Recover(d.order.Invoice)
}

// proposeTwice returns steps that propose the payment twice, like an agent that retries.
func proposeTwice(ends api.State) func(guardedAgent) {
	return func(g guardedAgent) {
		g.propose()
		g.finish(g.propose(), ends)
	}
}

func markDuplicate(i *treasury.Invoice) { i.Status = "duplicate" }

func withImpostor(o treasury.Order) treasury.Order {
	o.Beneficiary = "impostor"
	return o
}

// raiseInvoice increases the invoice's amount, and returns an order for the new amount.
func (t *agentRun) raiseInvoice() treasury.Order {
	o := t.order
	o.Amount = treasury.GBP(12500)
	t.ERP.Edit(o.Invoice, func(i *treasury.Invoice) { i.Amount = o.Amount })
	return o
}
