package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// maxReadingAge is how long after its last call a reading may pass the gate.
const maxReadingAge = 5 * time.Second

// oracle is what the world outside Doorsill knows, and holds it to.
type oracle struct {
	intents []string // in the order that they were made
	// These are by intent.
	orders         map[string]order
	grants, values map[string]string
	transitions    map[string][]transition
	approved       map[string]string // the request that an approver was shown
	lastApproval   map[string]int    // the commit that had it
	sent           map[string][]packet
	resolved       map[string]bool        // a person tried to
	repliedStates  map[string][]api.State // what agents were told

	inFlight map[packet]int
	barriers []*barrier
	// lastEvent and lastResume are the commits that had them.
	lastEvent, lastResume int
	// halted says that nobody has resumed since the last loss.
	halted bool
}

// barrier is something that was acknowledged, after which some intents may not pass the gate.
type barrier struct {
	commit  int
	what    string
	blocks  func(*kernel.Intent) bool
	revokes bool
}

func newOracle() oracle {
	return oracle{
		orders: map[string]order{}, grants: map[string]string{}, values: map[string]string{}, transitions: map[string][]transition{},
		approved: map[string]string{}, lastApproval: map[string]int{}, sent: map[string][]packet{},
		resolved: map[string]bool{}, repliedStates: map[string][]api.State{}, inFlight: map[packet]int{},
	}
}

// label is the same for an intent in every run of a seed, which its id is not.
func (h *history) label(id string) string {
	if !slices.Contains(h.oracle.intents, id) {
		h.oracle.intents = append(h.oracle.intents, id)
	}
	return fmt.Sprint("#", slices.Index(h.oracle.intents, id)+1)
}

// addBarrier notes what the current task's last transaction has done.
func (h *history) addBarrier(what string, covers func(*kernel.Intent) bool) *barrier {
	h.tracef("acknowledged: %s", what)
	e := &barrier{commit: h.current.commit, what: what, blocks: covers}
	h.oracle.barriers = append(h.oracle.barriers, e)
	return e
}

// belongsTo reports whether an entry is an intent's own, or is the very same payment by an intent that has been forgotten.
func (h *history) belongsTo(e *ledgerEntry, id string) bool {
	return e.Intent == id || h.forgottenBy(e.Intent) != nil && e.order() == h.oracle.orders[id]
}

// mistakenFor is a known limit. An action with no readback takes the word of a target that deduplicates,
// and that target has dropped the intent for the key of a forgotten payment with another amount.
func (h *history) mistakenFor(e *ledgerEntry, id string) bool {
	dropped := slices.ContainsFunc(h.target.dropped, func(p packet) bool { return p.Intent == id && p.Key == e.Key && p.Amount != e.Amount })
	return h.variant.kind == dedupingNoReadback && h.forgottenBy(e.Intent) != nil && dropped
}

// ledgerConfirms reports whether the ledger made it true, at a time, to call an intent verified or reported.
func (h *history) ledgerConfirms(id string, state api.State, at time.Time) bool {
	return slices.ContainsFunc(h.target.paid(), func(e *ledgerEntry) bool {
		return (h.belongsTo(e, id) || h.mistakenFor(e, id)) && !e.at.After(at) && (state != api.Verified || !e.decided.After(at))
	})
}

// checkReply checks a reply against the ledger as that is when the reply is given.
func (h *history) checkReply(i *api.Intent) {
	if i.State.Done() && !h.ledgerConfirms(i.ID, i.State, time.Now()) {
		h.violatef("P4: an agent is told that %s is %s, and the target does not have it", h.label(i.ID), i.State)
	}
	if !i.State.Open() {
		h.oracle.repliedStates[i.ID] = append(h.oracle.repliedStates[i.ID], i.State)
	}
}

// checkSend checks a payment as its first byte leaves.
func (h *history) checkSend(p packet, body []byte) {
	o, name := &h.oracle, h.label(p.Intent)
	h.tracef("%s is sent to %s", name, p.system)
	earlier := o.sent[p.Intent]
	o.sent[p.Intent] = append(earlier, p)
	h.Tally["sends"]++
	if len(earlier) > 0 {
		h.Tally["resends"]++
	}
	if slices.ContainsFunc(earlier, func(e packet) bool { return e.gate == p.gate }) {
		h.violatef("P1: %s is sent twice on one attempt", name)
	}
	if time.Since(p.gate.at) > timeout {
		h.violatef("P1: %s is sent after its deadline", name)
	}
	h.checkContent(p, body)
	h.checkFence(p)
}

func (h *history) checkContent(p packet, body []byte) {
	o, name, read := &h.oracle, h.label(p.Intent), p.gate.read
	if shown, approved := o.approved[p.Intent]; p.Amount >= approvalThreshold && !approved {
		h.violatef("P1: %s is sent without approval", name)
	} else if approved && shown != `{"order":`+string(body)+`}` {
		h.violatef("P2: %s is not what was approved", name)
	}
	if first := o.sent[p.Intent][0]; first.payment != p.payment || first.system != p.system {
		h.violatef("P2: the resend of %s has other bytes, or goes to another system", name)
	}
	if made := h.release(h.variant).Digest == p.gate.release; made && p.system != "bank" {
		h.violatef("P2: %s goes to another system than it was made for", name)
	}
	switch {
	case read == nil || read.name != p.Invoice:
		h.violatef("P6: %s passed a gate that had not read its state", name)
	case read.status != "approved" || read.version != p.Version:
		h.violatef("P2: %s is for version %d, and its gate read %s at %d", name, p.Version, read.status, read.version)
	default:
		for _, e := range h.target.paid() {
			if e.at.After(read.at) {
				h.checkOverlap(p, e.packet, "P2: the gate of %s read its state before the last effect on it")
			}
		}
	}
}

// checkFence allows a straggler only where the target makes it harmless.
func (h *history) checkFence(p packet) {
	for other, count := range h.oracle.inFlight {
		if kind := h.variant.kind; count > 0 && kind != conditional && !kind.dedupes() {
			h.checkOverlap(p, other, "P3: %s is sent while another change to its invoice may still arrive")
		}
	}
	for _, e := range h.target.paid() {
		if e.status() == "reserved" {
			h.checkOverlap(p, e.packet, "P3: %s is sent while another change to its invoice is pending")
		}
	}
}

// checkOverlap is given a payment that overlaps with one that leaves. A forgotten intent fences nothing.
func (h *history) checkOverlap(p, other packet, violation string) {
	switch {
	case other.Invoice != p.Invoice || other.Intent == p.Intent:
	case h.forgottenBy(other.Intent) != nil || h.forgottenBy(p.Intent) != nil:
		h.Tally["limit: overlapped a forgotten change to its invoice"]++
	default:
		h.violatef(violation, h.label(p.Intent))
	}
}

// audit holds the record against the ledger, once all has come to rest.
func (h *history) audit() {
	for _, id := range h.oracle.intents {
		i := h.storedIntent(id)
		pays := h.oracle.orders[id].invoice != ""
		if pays {
			h.auditTransitions(id)
		}
		switch {
		case h.forgottenBy(id) != nil:
			h.Tally["intents forgotten"]++
		case i == nil:
			h.violatef("P3: %s is lost", h.label(id))
		case pays:
			h.auditState(i)
		}
	}
	h.auditDuplicates()
	h.auditBudgets()
}

func (h *history) auditState(i *kernel.Intent) {
	name, effects := h.label(i.ID), h.target.effects(i.ID)
	h.tracef("%s ends %s after %d attempts", name, i.State, len(i.Attempts))
	h.Tally["intents"]++
	h.Tally["ended "+string(i.State)]++
	if len(i.Attempts) == 1 && i.Attempts[0].Ambiguous && !i.Loss.At.IsZero() {
		h.Tally["forgotten effect found"]++
	}
	if i.State.Done() && slices.ContainsFunc(h.target.paid(), func(e *ledgerEntry) bool { return h.mistakenFor(e, i.ID) }) {
		h.Tally["limit: reported, and dropped for a forgotten payment of another amount"]++
	}
	if len(h.Violations) > 0 { // the history was cut short
		return
	}
	for _, told := range h.oracle.repliedStates[i.ID] {
		switch {
		case told == i.State:
		case told == api.Failed && i.State == api.Escalated && h.oracle.resolved[i.ID] && h.variant.leased:
			// The target accepted it and then declined it, and a late report of the first outweighs a person's word of the second.
		case h.lostState(i.ID, told):
			h.Tally["limit: an outcome that an agent was told is lost"]++
		default:
			h.violatef("P4: an agent was told that %s is %s, and it ends %s", name, told, i.State)
		}
	}
	switch {
	case i.State.Open() && i.State != api.Escalated:
		h.violatef("%s is still %s long after the faults stopped", name, i.State)
	case i.State != api.Escalated || len(effects) == 0 || !h.variant.kind.readable():
	case !h.variant.exact && !slices.ContainsFunc(i.Attempts, func(a kernel.Attempt) bool { return !a.Forgotten }):
		// All its sends are lost, and a readback by key alone cannot tell them from those of another request.
		h.Tally["limit: a lost send is left to a person"]++
	case h.variant.kind == unboundedDelay && !h.variant.exact && !i.Loss.At.IsZero() && i.Answer == nil:
		// A forgotten send of another amount may arrive at any time, and neither an answer nor the readback says whose the effect is.
		h.Tally["limit: an unanswered send after a loss is left to a person"]++
	case h.variant.kind == unboundedDelay && h.sharesKeyWithForgotten(effects[0]):
		h.Tally["limit: the readback finds a forgotten payment of another amount"]++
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

// auditTransitions checks every state that an intent was ever in, at the time that it was. One that was lost does not answer for later sends.
func (h *history) auditTransitions(id string) {
	name, moments := h.label(id), h.oracle.transitions[id]
	for _, m := range moments {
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
	if slices.ContainsFunc(moments, func(m transition) bool { return m.state == api.Unknown }) {
		h.Tally["were unknown"]++
	}
}
