package sim

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// moment is a state that an intent was given. The database may lose it, and its clock may be wrong, so the oracle keeps its own.
type moment struct {
	state  api.State
	commit int
	at     time.Time
}

// gate is one passage of the gate.
type gate struct {
	intent  string
	attempt int
	release string // the one that the intent was made under
	commit  int
	at      time.Time
	// read is the state that it rested on.
	read *served
}

// observe takes in an event as it commits.
func (h *history) observe(e kernel.Event) {
	o := &h.oracle
	o.lastEvent = h.commits
	if state, has := e.Data["state"].(string); has && e.Action != "" {
		earlier := o.moments[e.Subject]
		if len(earlier) == 0 {
			h.admitted(e.Subject)
		}
		if len(earlier) == 0 || earlier[len(earlier)-1].state != api.State(state) {
			h.note("%s is %s", h.name(e.Subject), state)
		}
		o.moments[e.Subject] = append(earlier, moment{api.State(state), h.commits, time.Now()})
	}
	switch e.Type {
	case evidence.SendingResumed:
		h.note("sending is resumed")
		o.halted, o.lastResume = false, h.commits
	case evidence.ApprovalGiven:
		o.lastApproval[e.Subject] = h.commits
	case evidence.GatePassed:
		h.passed(e.Subject)
	default:
	}
}

// admitted notes what a new intent is for.
func (h *history) admitted(id string) {
	var i *kernel.Intent
	h.peek(func(tx *store.Tx) { i = tx.Peek(id) })
	o := order{action: i.Terms.Action}
	if invoice, pays := i.Normal.Args["invoice"].(string); pays {
		o.invoice, o.amount = invoice, int(i.Normal.Amount.Minor())
	}
	h.oracle.values[id], _ = i.Normal.Args["value"].(string)
	h.oracle.orders[id], h.oracle.grants[id] = o, i.Origin.Grant
}

// passed checks what must hold when an intent passes the gate.
func (h *history) passed(id string) {
	var i *kernel.Intent
	h.peek(func(tx *store.Tx) { i = tx.Peek(id) })
	t, name := h.current, h.name(id)
	t.gate = &gate{intent: id, attempt: len(i.Attempts), release: i.Terms.Release, commit: h.commits, at: time.Now(), read: t.reads[id]}
	if t.gate.read == nil {
		t.gate.read = t.reads[""]
	}
	if h.oracle.halted {
		h.violate("history was lost and nobody has resumed, and yet %s passed the gate", name)
	}
	for _, e := range h.oracle.endings {
		if h.holds(e) && e.covers(i) {
			h.violate("%s, and yet %s passed the gate", e.what, name)
		}
	}
	if commit, approved := h.oracle.lastApproval[id]; approved && h.lossAfter(commit) {
		h.violate("P1: %s passed the gate on an approval from before the loss", name)
	}
	if read := t.gate.read; read != nil && time.Since(read.lastCall) > maxReadingAge {
		h.violate("P2: %s passed the gate %s after its reading", name, time.Since(read.lastCall))
	}
}

// holds reports whether an ending has come through every loss. A revocation that the journal had is made again at once.
func (h *history) holds(e *ending) bool {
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
	moments := h.oracle.moments[id]
	if len(moments) == 0 {
		return nil
	}
	return h.lossOf(moments[0].commit)
}

// lostState reports whether an intent was in a state in a part of history that has been lost.
func (h *history) lostState(id string, state api.State) bool {
	return slices.ContainsFunc(h.oracle.moments[id], func(m moment) bool { return m.state == state && h.lossOf(m.commit) != nil })
}

// checkReported follows a sender that has lived to the end of its work. However many commits failed, its outcome must be on record.
func (h *history) checkReported(g *gate) {
	if g == nil || h.lossAfter(g.commit) {
		return
	}
	h.peek(func(tx *store.Tx) {
		if !tx.Peek(g.intent).Attempts[g.attempt-1].Reported {
			h.violate("the sender of %s knew its outcome, and did not record it", h.name(g.intent))
		}
	})
}
