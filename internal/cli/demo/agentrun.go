package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
)

// agentRun is one agent's run of one scenario, with its own invoice. It stores the first error, so that a scenario's
// steps need no error handling.
type agentRun struct {
	*environment
	ctx      context.Context
	scenario scenario
	// order matches the invoice as it was originally approved.
	order treasury.Order

	paid  bool     // whether the agent believes that the invoice is paid
	notes []string // what the agent believes, for the report
	err   error
}

func (s *environment) newAgentRun(ctx context.Context, sc scenario, invoice string) *agentRun {
	o := treasury.Order{
		Reference: invoice, Invoice: invoice, InvoiceVersion: 1, Amount: treasury.GBP(sc.pounds), Beneficiary: "acme",
	}
	s.ERP.Add(invoice, o.Amount, o.Beneficiary)
	s.Bank.InjectFault(invoice, sc.fault)
	return &agentRun{environment: s, ctx: ctx, scenario: sc, order: o}
}

func (t *agentRun) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *agentRun) check(err error) { t.err = cmp.Or(t.err, err) }

func (t *agentRun) expect(ok bool, format string, args ...any) {
	if !ok {
		t.check(fmt.Errorf(format, args...))
	}
}

// ledger returns the bank's payments for the invoice.
func (t *agentRun) ledger() (lines []string) {
	for _, p := range t.Bank.Ledger() {
		if p.Invoice == t.order.Invoice {
			lines = append(lines, ledgerLine(p.Order, p.Status))
		}
	}
	return lines
}

// isCorrect reports whether the ledger has exactly what the scenario requires, and the agent's belief agrees with it.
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
