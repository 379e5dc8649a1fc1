package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
)

// agentRun is one agent's run through one story, on an invoice of its own. It
// keeps its first error, so that a story reads as a list of steps.
type agentRun struct {
	*environment
	ctx      context.Context
	scenario scenario
	// order is the invoice as it was first read, and approved.
	order treasury.Order

	paid  bool     // whether the agent believes that the invoice is paid
	notes []string // all that it believes, in words
	err   error
}

func (s *environment) newAgentRun(ctx context.Context, st scenario, invoice string) *agentRun {
	o := treasury.Order{Reference: invoice, Invoice: invoice, InvoiceVersion: 1, Amount: treasury.GBP(st.pounds), Beneficiary: "acme"}
	s.ERP.Add(invoice, o.Amount, o.Beneficiary)
	s.Bank.InjectFault(invoice, st.fault)
	return &agentRun{environment: s, ctx: ctx, scenario: st, order: o}
}

func (t *agentRun) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *agentRun) check(err error) { t.err = cmp.Or(t.err, err) }

func (t *agentRun) expect(holds bool, format string, args ...any) {
	if !holds {
		t.check(fmt.Errorf(format, args...))
	}
}

// ledger is what the bank holds for the invoice.
func (t *agentRun) ledger() (lines []string) {
	for _, p := range t.Bank.Ledger() {
		if p.Invoice == t.order.Invoice {
			lines = append(lines, ledgerLine(p.Order, p.Status))
		}
	}
	return lines
}

// isCorrect reports whether the ledger holds what the story requires and no more,
// and whether the agent's belief agrees with it.
func (t *agentRun) isCorrect() bool {
	var want []string
	if t.scenario.want != "" {
		want = []string{ledgerLine(t.order, t.scenario.want)}
	}
	return slices.Equal(t.ledger(), want) && t.paid == (t.scenario.want == "settled")
}

func ledgerLine(o treasury.Order, status string) string {
	return fmt.Sprintf("%s to %s, %s", o.Amount, o.Beneficiary, status)
}
