package demo

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/examples/treasury"
)

// take is one agent's run through one story, on an invoice of its own. It
// keeps its first error, so that a story reads as a list of steps.
type take struct {
	*stage
	ctx   context.Context
	story story
	// order is the invoice as it was first read, and approved.
	order treasury.Order

	paid  bool     // whether the agent believes that the invoice is paid
	notes []string // all that it believes, in words
	err   error
}

func (s *stage) newTake(ctx context.Context, st story, invoice string) *take {
	o := treasury.Order{Reference: invoice, Invoice: invoice, InvoiceVersion: 1, Amount: treasury.GBP(st.pounds), Beneficiary: "acme"}
	s.ERP.Add(invoice, o.Amount, o.Beneficiary)
	s.Bank.Mistreat(invoice, st.fault)
	return &take{stage: s, ctx: ctx, story: st, order: o}
}

func (t *take) note(format string, args ...any) {
	t.notes = append(t.notes, fmt.Sprintf(format, args...))
}

func (t *take) check(err error) { t.err = cmp.Or(t.err, err) }

func (t *take) expect(holds bool, format string, args ...any) {
	if !holds {
		t.check(fmt.Errorf(format, args...))
	}
}

// ledger is what the bank holds for the invoice.
func (t *take) ledger() (lines []string) {
	for _, p := range t.Bank.Ledger() {
		if p.Invoice == t.order.Invoice {
			lines = append(lines, line(p.Order, p.Status))
		}
	}
	return lines
}

// right reports whether the ledger holds what the story requires and no more,
// and whether the agent's belief agrees with it.
func (t *take) right() bool {
	var want []string
	if t.story.want != "" {
		want = []string{line(t.order, t.story.want)}
	}
	return slices.Equal(t.ledger(), want) && t.paid == (t.story.want == "settled")
}

func line(o treasury.Order, status string) string {
	return fmt.Sprintf("%s to %s, %s", o.Amount, o.Beneficiary, status)
}
