package sim

import (
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
)

// maxReadingAge is how long after its last call a reading may still be used at the gate.
const maxReadingAge = 5 * time.Second

// oracle is the simulator's own account of what has happened. The checks compare Doorsill's behaviour with it.
type oracle struct {
	intents []string // in order of creation
	// These maps are keyed by intent id.
	args           map[string]paymentArgs
	grants, values map[string]string
	transitions    map[string][]transition
	approved       map[string]string // the request that an approver was shown
	lastApproval   map[string]int    // the commit of the latest approval
	sent           map[string][]packet
	resolved       map[string]bool        // a person tried to resolve it
	repliedStates  map[string][]api.State // what agents were told

	inFlight map[packet]int
	barriers []*barrier
	// lastEvent and lastResume are the commits of the latest event and the latest resume.
	lastEvent, lastResume int
	// halted is set from a loss until someone resumes sending.
	halted bool
}

// barrier is an acknowledged request, such as a halt, after which some intents must not pass the gate.
type barrier struct {
	commit  int
	what    string
	blocks  func(*kernel.Intent) bool
	revokes bool // it revoked a grant, which the journal can preserve through a loss
}

func newOracle() oracle {
	return oracle{
		args: map[string]paymentArgs{}, grants: map[string]string{}, values: map[string]string{}, transitions: map[string][]transition{},
		approved: map[string]string{}, lastApproval: map[string]int{}, sent: map[string][]packet{},
		resolved: map[string]bool{}, repliedStates: map[string][]api.State{}, inFlight: map[packet]int{},
	}
}

// label returns a short name for an intent. Unlike the id, it is the same in every run of a seed.
func (h *history) label(id string) string {
	if !slices.Contains(h.oracle.intents, id) {
		h.oracle.intents = append(h.oracle.intents, id)
	}
	return fmt.Sprint("#", slices.Index(h.oracle.intents, id)+1)
}

// addBarrier records a barrier at the current task's last transaction.
func (h *history) addBarrier(what string, blocks func(*kernel.Intent) bool) *barrier {
	h.tracef("acknowledged: %s", what)
	b := &barrier{commit: h.current.commit, what: what, blocks: blocks}
	h.oracle.barriers = append(h.oracle.barriers, b)
	return b
}

// belongsTo reports whether a ledger entry is an intent's own, or is an identical payment by a forgotten intent.
func (h *history) belongsTo(e *ledgerEntry, id string) bool {
	return e.Intent == id || h.forgottenBy(e.Intent) != nil && e.args() == h.oracle.args[id]
}

// mistakenFor reports whether the target dropped an intent because it had the same key as e, a forgotten payment of
// another amount. That is a known limit: an action without a readback trusts the answer of a deduplicating target.
func (h *history) mistakenFor(e *ledgerEntry, id string) bool {
	dropped := slices.ContainsFunc(h.target.dropped, func(p packet) bool {
		return p.Intent == id && p.Key == e.Key && p.Amount != e.Amount
	})
	return h.variant.kind == dedupingNoReadback && h.forgottenBy(e.Intent) != nil && dropped
}

// ledgerConfirms reports whether the ledger justified calling an intent verified or reported at the given time.
func (h *history) ledgerConfirms(id string, state api.State, at time.Time) bool {
	return slices.ContainsFunc(h.target.paid(), func(e *ledgerEntry) bool {
		isOwn := h.belongsTo(e, id) || h.mistakenFor(e, id)
		return isOwn && !e.at.After(at) && (state != api.Verified || !e.decided.After(at))
	})
}

// checkReply checks a reply against the ledger, at the time that the reply is given.
func (h *history) checkReply(i *api.Intent) {
	if i.State.Done() && !h.ledgerConfirms(i.ID, i.State, time.Now()) {
		h.violatef("P4: an agent is told that %s is %s, and the target does not have it", h.label(i.ID), i.State)
	}
	if !i.State.Open() {
		h.oracle.repliedStates[i.ID] = append(h.oracle.repliedStates[i.ID], i.State)
	}
}

// checkSend checks a payment at the moment that it is sent.
func (h *history) checkSend(p packet, body []byte) {
	o, name := &h.oracle, h.label(p.Intent)
	h.tracef("%s is sent to %s", name, p.system)
	earlier := o.sent[p.Intent]
	o.sent[p.Intent] = append(earlier, p)
	h.Counts["sends"]++
	if len(earlier) > 0 {
		h.Counts["resends"]++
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

// checkContent checks that a payment is what was approved, and matches the state that its gate read.
func (h *history) checkContent(p packet, body []byte) {
	o, name, read := &h.oracle, h.label(p.Intent), p.gate.read
	if shown, approved := o.approved[p.Intent]; p.Amount >= approvalThreshold && !approved {
		h.violatef("P1: %s is sent without approval", name)
	} else if approved && shown != `{"order":`+string(body)+`}` {
		h.violatef("P2: %s is not what was approved", name)
	}
	if first := o.sent[p.Intent][0]; first.payment != p.payment || first.system != p.system {
		h.violatef("P2: the resend of %s has different content or a different destination", name)
	}
	if p.gate.release == h.release(h.variant).Digest && p.system != "bank" {
		h.violatef("P2: %s goes to a system that it was not created for", name)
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

// checkFence checks that no other change to the payment's invoice is in flight or pending. One in flight is
// allowed if the target makes it harmless, by a version check or by deduplication.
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

// checkOverlap reports a violation if p, which is being sent, overlaps with another intent's payment of the same
// invoice. A forgotten intent holds no fence, which is a known limit.
func (h *history) checkOverlap(p, other packet, violation string) {
	switch {
	case other.Invoice != p.Invoice || other.Intent == p.Intent:
	case h.forgottenBy(other.Intent) != nil || h.forgottenBy(p.Intent) != nil:
		h.Counts["limit: overlapped a forgotten change to its invoice"]++
	default:
		h.violatef(violation, h.label(p.Intent))
	}
}
