package sim

import (
	"bytes"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/record"
)

// audit compares the stored intents with the ledger at the end of the history.
func (h *history) audit() {
	for _, id := range h.oracle.intents {
		i := h.storedIntent(id)
		pays := h.oracle.args[id].invoice != ""
		if pays {
			h.auditTransitions(id)
		}
		switch {
		case h.forgottenBy(id) != nil:
			h.Counts["intents forgotten"]++
		case i == nil:
			h.violatef("P3: %s is lost", h.label(id))
		case pays:
			h.auditState(i)
		}
	}
	h.auditDuplicates()
	h.auditBudgets()
}

// auditState checks an intent's final state.
func (h *history) auditState(i *kernel.Intent) {
	name, effects := h.label(i.ID), h.target.effects(i.ID)
	h.tracef("%s ends %s after %d attempts", name, i.State, len(i.Attempts))
	h.Counts["intents"]++
	h.Counts["ended "+string(i.State)]++
	if len(i.Attempts) == 1 && i.Attempts[0].Ambiguous && !i.Loss.At.IsZero() {
		h.Counts["forgotten effect found"]++
	}
	isMistaken := func(e *ledgerEntry) bool { return h.mistakenFor(e, i.ID) }
	if i.State.Done() && slices.ContainsFunc(h.target.paid(), isMistaken) {
		h.Counts["limit: reported, and dropped for a forgotten payment of another amount"]++
	}
	if len(h.Violations) > 0 { // the history was cut short
		return
	}
	for _, told := range h.oracle.repliedStates[i.ID] {
		switch {
		case told == i.State:
		case told == api.Failed && i.State == api.Escalated && h.oracle.resolved[i.ID] && h.variant.leased:
			// The target accepted the payment and then declined it. A worker's late report of the acceptance
			// overrides a person's resolution, so the intent is escalated.
		case h.lostState(i.ID, told):
			h.Counts["limit: an outcome that an agent was told is lost"]++
		default:
			h.violatef("P4: an agent was told that %s is %s, and it ends %s", name, told, i.State)
		}
	}
	switch {
	case i.State.Open() && i.State != api.Escalated:
		h.violatef("%s is still %s long after the faults stopped", name, i.State)
	case i.State != api.Escalated || len(effects) == 0 || !h.variant.kind.readable():
	case !h.variant.checksAmount && !slices.ContainsFunc(i.Attempts, func(a kernel.Attempt) bool { return !a.Forgotten }):
		// All its sends were forgotten, and a readback by key alone cannot tell them from another request's.
		h.Counts["limit: a lost send is left to a person"]++
	case h.variant.kind == unboundedDelay && !h.variant.checksAmount && !i.Loss.At.IsZero() && i.Answer == nil:
		// A forgotten send of another amount may arrive at any time, and neither an answer nor the readback shows
		// which intent caused the effect.
		h.Counts["limit: an unanswered send after a loss is left to a person"]++
	case h.variant.kind == unboundedDelay && h.sharesKeyWithForgotten(effects[0]):
		h.Counts["limit: the readback finds a forgotten payment of another amount"]++
	default:
		h.violatef("%s is in the ledger, and stays escalated", name)
	}
}

// sharesKeyWithForgotten reports whether the ledger has a forgotten payment of another amount under an entry's key.
func (h *history) sharesKeyWithForgotten(own *ledgerEntry) bool {
	return slices.ContainsFunc(h.target.paid(), func(e *ledgerEntry) bool {
		return e.Key == own.Key && e.Amount != own.Amount && h.forgottenBy(e.Intent) != nil
	})
}

// auditTransitions checks every state that an intent has had against the ledger at that time. A state that was
// lost is not checked against the sends that came after the loss.
func (h *history) auditTransitions(id string) {
	name, transitions := h.label(id), h.oracle.transitions[id]
	for _, m := range transitions {
		l := h.lossOf(m.commit)
		covered := func(p packet) bool { return l == nil || p.gate.commit <= l.to }
		effects := slices.DeleteFunc(h.target.effects(id), func(e *ledgerEntry) bool { return !covered(e.packet) })
		switch state := m.state; {
		case state.Void() && len(effects) > 0, state == api.Stopped && slices.ContainsFunc(h.oracle.sent[id], covered):
			h.violatef("P4: %s was called %s, and the target has it", name, state)
		case state.Done() && !h.ledgerConfirms(id, state, m.at):
			h.violatef("P4: %s was called %s before it had happened", name, state)
		case (state == api.Queued || state == api.AwaitingApproval) && len(effects) > 0 && !effects[0].at.After(m.at):
			h.violatef("P4: %s was called %s after it had happened", name, state)
		}
	}
	if slices.ContainsFunc(transitions, func(m transition) bool { return m.state == api.Unknown }) {
		h.Counts["were unknown"]++
	}
}

// auditDuplicates checks that the ledger has each consequence at most once, apart from the known limits, which it
// counts.
func (h *history) auditDuplicates() {
	paid := h.target.paid()
	slices.SortStableFunc(paid, func(a, b *ledgerEntry) int { return a.gate.commit - b.gate.commit })
	for n, second := range paid {
		for _, first := range paid[:n] {
			if !first.args().sameConsequence(second.payment) {
				continue
			}
			limit := h.knownLimit(first, second)
			if limit == "" {
				h.violatef("P3: %s of %s is in the ledger twice, for %s and %s",
					first.Action, first.Invoice, h.label(first.Intent), h.label(second.Intent))
				return
			}
			h.Counts["limit: paid twice, "+limit]++
		}
	}
}

// knownLimit returns the reason why Doorsill could not have known of the first payment when it sent the second. It
// returns "" if Doorsill should have known.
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

// followsLostFailure reports whether a payment replaced a failed intent of the same consequence, and that failure
// was later lost.
func (h *history) followsLostFailure(e *ledgerEntry) bool {
	for id, transitions := range h.oracle.transitions {
		failed := func(m transition) bool {
			return m.state == api.Failed && m.commit < e.gate.commit && h.lossOf(m.commit) != nil
		}
		if id != e.Intent && h.oracle.args[id].sameConsequence(e.payment) && slices.ContainsFunc(transitions, failed) {
			return true
		}
	}
	return false
}

// auditBudgets checks the budget and the limited grant's uses. It leaves out forgotten intents, which Doorsill
// cannot count.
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
		h.Counts["limit: over budget by forgotten effects"]++
	}
}

// auditExport verifies the exported record as an auditor would, with only the public key.
func (h *history) auditExport() {
	var export bytes.Buffer
	err := record.New(record.Config{Store: h.store, Keys: h.signingKeys}).Export(h.ctx, &export)
	h.Export = export.Bytes()
	if err == nil {
		_, err = evidence.Verifier{Keys: h.keys.Verifiers(h.store.Origin())}.Verify(&export)
	}
	if err != nil {
		h.violatef("P7: the export does not verify: %v", err)
	}
}
