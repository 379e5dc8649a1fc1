package sim

import (
	"cmp"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
)

// transition is one state that an intent had. The oracle keeps its own list, because the database may lose commits
// and its clock may be wrong.
type transition struct {
	state  api.State
	commit int
	at     time.Time
}

// gatePass is one attempt that passed the gate.
type gatePass struct {
	intent  string
	attempt int
	release string // the digest of the release that the intent was created under
	commit  int
	at      time.Time
	// read is the state that the gate relied on.
	read *stateRead
}

// observe is called with each event when it commits.
func (h *history) observe(e kernel.Event) {
	o := &h.oracle
	o.lastEvent = h.commits
	if state, has := e.Data["state"].(string); has && e.Action != "" {
		earlier := o.transitions[e.Subject]
		if len(earlier) == 0 {
			h.recordIntent(e.Subject)
		}
		if len(earlier) == 0 || earlier[len(earlier)-1].state != api.State(state) {
			h.tracef("%s is %s", h.label(e.Subject), state)
		}
		o.transitions[e.Subject] = append(earlier, transition{api.State(state), h.commits, time.Now()})
	}
	switch e.Type {
	case evidence.SendingResumed:
		h.tracef("sending is resumed")
		o.halted, o.lastResume = false, h.commits
	case evidence.ApprovalGiven:
		o.lastApproval[e.Subject] = h.commits
	case evidence.GatePassed:
		h.checkGate(e.Subject)
	default:
	}
}

// recordIntent gives the oracle the arguments and the grant of a new intent.
func (h *history) recordIntent(id string) {
	i := h.storedIntent(id)
	o := paymentArgs{action: i.Terms.Action}
	if invoice, pays := i.Normal.Args["invoice"].(string); pays {
		o.invoice, o.amount = invoice, int(i.Normal.Amount.Minor())
	}
	h.oracle.values[id], _ = i.Normal.Args["value"].(string)
	h.oracle.args[id], h.oracle.grants[id] = o, i.Origin.Grant
}

// checkGate checks what must hold when an intent passes the gate.
func (h *history) checkGate(id string) {
	i := h.storedIntent(id)
	t, name := h.current, h.label(id)
	t.gate = &gatePass{
		intent: id, attempt: len(i.Attempts), release: i.Terms.Release,
		commit: h.commits, at: time.Now(), read: cmp.Or(t.reads[id], t.reads[""]),
	}
	if h.oracle.halted {
		h.violatef("history was lost and nobody has resumed, but %s passed the gate", name)
	}
	for _, b := range h.oracle.barriers {
		if h.survivedLosses(b) && b.blocks(i) {
			h.violatef("%s, but %s passed the gate", b.what, name)
		}
	}
	if commit, approved := h.oracle.lastApproval[id]; approved && h.lossAfter(commit) {
		h.violatef("P1: %s passed the gate on an approval from before the loss", name)
	}
	if read := t.gate.read; read != nil && time.Since(read.lastCall) > maxReadingAge {
		h.violatef("P2: %s passed the gate %s after its reading", name, time.Since(read.lastCall))
	}
}

// survivedLosses reports whether a barrier is still in force after every loss. A lost revocation that is in the
// journal is applied again straight after the loss.
func (h *history) survivedLosses(b *barrier) bool {
	commit := b.commit
	for _, l := range h.losses {
		switch {
		case commit <= l.from || commit > l.to:
		case b.revokes && commit <= l.journaled:
			commit = l.to + 1
		default:
			return false
		}
	}
	return true
}

// forgottenBy returns the loss that removed an intent entirely, or nil. Such an intent is called forgotten.
func (h *history) forgottenBy(id string) *loss {
	transitions := h.oracle.transitions[id]
	if len(transitions) == 0 {
		return nil
	}
	return h.lossOf(transitions[0].commit)
}

// lostState reports whether an intent reached a state in a commit that was later lost.
func (h *history) lostState(id string, state api.State) bool {
	return slices.ContainsFunc(h.oracle.transitions[id], func(m transition) bool {
		return m.state == state && h.lossOf(m.commit) != nil
	})
}

// checkReported checks that a sender which did not crash has recorded its outcome, however many of its commits
// failed.
func (h *history) checkReported(g *gatePass) {
	if g == nil || h.lossAfter(g.commit) {
		return
	}
	if !h.storedIntent(g.intent).Attempts[g.attempt-1].Reported {
		h.violatef("the sender of %s knew its outcome, and did not record it", h.label(g.intent))
	}
}
