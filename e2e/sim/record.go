package sim

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
)

// transition is a state that an intent was given. The database may lose it, and its clock may be wrong, so the oracle keeps its own.
type transition struct {
	state  api.State
	commit int
	at     time.Time
}

// gatePass is one passage of the gate.
type gatePass struct {
	intent  string
	attempt int
	release string // the one that the intent was made under
	commit  int
	at      time.Time
	// read is the state that it rested on.
	read *stateRead
}

// observe takes in an event as it commits.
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

// recordIntent notes what a new intent is for.
func (h *history) recordIntent(id string) {
	i := h.storedIntent(id)
	o := order{action: i.Terms.Action}
	if invoice, pays := i.Normal.Args["invoice"].(string); pays {
		o.invoice, o.amount = invoice, int(i.Normal.Amount.Minor())
	}
	h.oracle.values[id], _ = i.Normal.Args["value"].(string)
	h.oracle.orders[id], h.oracle.grants[id] = o, i.Origin.Grant
}

// checkGate checks what must hold when an intent passes the gate.
func (h *history) checkGate(id string) {
	i := h.storedIntent(id)
	t, name := h.current, h.label(id)
	t.gate = &gatePass{intent: id, attempt: len(i.Attempts), release: i.Terms.Release, commit: h.commits, at: time.Now(), read: t.reads[id]}
	if t.gate.read == nil {
		t.gate.read = t.reads[""]
	}
	if h.oracle.halted {
		h.violatef("history was lost and nobody has resumed, and yet %s passed the gate", name)
	}
	for _, e := range h.oracle.barriers {
		if h.survivedLosses(e) && e.blocks(i) {
			h.violatef("%s, and yet %s passed the gate", e.what, name)
		}
	}
	if commit, approved := h.oracle.lastApproval[id]; approved && h.lossAfter(commit) {
		h.violatef("P1: %s passed the gate on an approval from before the loss", name)
	}
	if read := t.gate.read; read != nil && time.Since(read.lastCall) > maxReadingAge {
		h.violatef("P2: %s passed the gate %s after its reading", name, time.Since(read.lastCall))
	}
}

// survivedLosses reports whether an ending has come through every loss. A revocation that the journal had is made again at once.
func (h *history) survivedLosses(e *barrier) bool {
	commit := e.commit
	for _, l := range h.losses {
		switch {
		case commit <= l.from || commit > l.to:
		case e.revokes && commit <= l.remembered:
			commit = l.to + 1
		default:
			return false
		}
	}
	return true
}

// forgottenBy is the loss that took the whole of an intent's record, or nil.
func (h *history) forgottenBy(id string) *loss {
	moments := h.oracle.transitions[id]
	if len(moments) == 0 {
		return nil
	}
	return h.lossOf(moments[0].commit)
}

// lostState reports whether an intent was in a state in a part of history that has been lost.
func (h *history) lostState(id string, state api.State) bool {
	return slices.ContainsFunc(h.oracle.transitions[id], func(m transition) bool { return m.state == state && h.lossOf(m.commit) != nil })
}

// checkReported follows a sender that has lived to the end of its work. However many commits failed, its outcome must be on record.
func (h *history) checkReported(g *gatePass) {
	if g == nil || h.lossAfter(g.commit) {
		return
	}
	if !h.storedIntent(g.intent).Attempts[g.attempt-1].Reported {
		h.violatef("the sender of %s knew its outcome, and did not record it", h.label(g.intent))
	}
}
