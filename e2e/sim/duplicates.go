package sim

import (
	"slices"

	"github.com/doorsill/doorsill/api"
)

// auditDuplicates requires the ledger to have each consequence once, except within a known limit, which it counts.
func (h *history) auditDuplicates() {
	paid := h.target.paid()
	slices.SortStableFunc(paid, func(a, b *ledgerEntry) int { return a.gate.commit - b.gate.commit })
	for n, second := range paid {
		for _, first := range paid[:n] {
			if !first.order().sameConsequence(second.payment) {
				continue
			}
			limit := h.knownLimit(first, second)
			if limit == "" {
				h.violatef("P3: %s of %s is in the ledger twice, for %s and %s", first.Action, first.Invoice, h.label(first.Intent), h.label(second.Intent))
				return
			}
			h.Tally["limit: paid twice, "+limit]++
		}
	}
}

// knownLimit says why Doorsill could not have known of the first payment when it sent the second. It is empty if it could.
func (h *history) knownLimit(first, second *ledgerEntry) string {
	kind, l := h.variant.kind, h.forgottenBy(first.Intent)
	switch {
	case l == nil || second.gate.commit <= l.to:
		return ""
	case kind == noReadback:
		return "with no readback and no deduplication"
	case kind == dedupingNoReadback && second.at.Sub(first.at).Abs() >= dedupesFor:
		return "with no readback, after the target has forgotten the key"
	case kind == unboundedDelay && first.visible.After(l.at.Add(timeout)):
		return "with no settle window to wait for"
	case kind.readable() && first.system != second.system:
		return "at a system that the readback does not ask"
	case first.Key != second.Key && h.followsLostFailure(first):
		return "under a key that came from a lost failure"
	}
	return ""
}

// followsLostFailure reports whether a payment took the place of another intent of its consequence, whose failure has been lost.
func (h *history) followsLostFailure(e *ledgerEntry) bool {
	for id, moments := range h.oracle.transitions {
		failed := func(m transition) bool {
			return m.state == api.Failed && m.commit < e.gate.commit && h.lossOf(m.commit) != nil
		}
		if id != e.Intent && h.oracle.orders[id].sameConsequence(e.payment) && slices.ContainsFunc(moments, failed) {
			return true
		}
	}
	return false
}

// auditBudgets counts the effects of the intents on record. Doorsill cannot count forgotten ones.
func (h *history) auditBudgets() {
	var spent, forgotten, used int
	for _, e := range h.target.paid() {
		if h.forgottenBy(e.Intent) != nil {
			forgotten += e.Amount
			continue
		}
		spent += e.Amount
		if h.oracle.grants[e.Intent] == h.grants[1].ID {
			used++
		}
	}
	if spent > budget || used > grantUses {
		h.violatef("P1: %d is spent of a budget of %d, and %d of %d uses", spent, budget, used, grantUses)
	} else if spent+forgotten > budget {
		h.Tally["limit: over budget by forgotten effects"]++
	}
}
