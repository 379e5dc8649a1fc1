package sim

import (
	"slices"
	"time"
)

// payment is a request to the bank.
type payment struct {
	Intent  string `json:"intent"`
	Key     string `json:"key"`
	Action  string `json:"action"`
	Invoice string `json:"invoice"`
	Amount  int    `json:"amount"`
	Version int    `json:"version"`
}

func (p payment) order() order { return order{p.Action, p.Invoice, p.Amount} }

func (o order) sameConsequence(p payment) bool { return o.action == p.Action && o.invoice == p.Invoice }

// packet is a payment on its way.
type packet struct {
	payment
	system string
	gate   *gate
}

type invoice struct {
	status  string
	version int
}

// served is an invoice as one read saw it.
type served struct {
	name string
	invoice
	at time.Time
	// lastCall is when the last call of its reading returned.
	lastCall time.Time
}

// entry is one line of the ledger.
type entry struct {
	packet
	at, visible time.Time
	// It is reserved until decided, and then settled or declined.
	decided  time.Time
	declined bool
}

func (e *entry) status() string {
	switch {
	case time.Now().Before(e.decided):
		return "reserved"
	case e.declined:
		return "declined"
	}
	return "settled"
}

// target is an ERP and a bank. Its ledger is the judge.
type target struct {
	*history
	invoices map[string]*invoice
	ledger   []*entry
	// dropped is the payments that it answered as accepted, and ignored for their key.
	dropped []packet
	// bumps says that a payment changes its invoice's version. Where it does
	// not, the gate's state check cannot hide a second send.
	bumps bool
}

func newTarget(h *history) *target {
	return &target{
		history: h, bumps: h.variant.kind == conditional || h.chance(0.3),
		invoices: map[string]*invoice{"A": {status: "approved", version: 1}, "B": {status: "approved", version: 1}},
	}
}

// receive takes a payment, which a readback will show by visible at the latest.
func (t *target) receive(p packet, visible time.Time) (status string) {
	kind, bill := t.variant.kind, t.invoices[p.Invoice]
	known := slices.ContainsFunc(t.ledger, func(e *entry) bool { return e.Key == p.Key && time.Since(e.at) < dedupesFor })
	switch {
	case kind.dedupes() && known:
		t.note("the ledger drops %s, whose key it knows", t.name(p.Intent))
		t.dropped = append(t.dropped, p)
		return "accepted"
	case kind == conditional && p.Version != bill.version, t.fault("refusal", t.odds.network/10):
		return "refused"
	case t.fault("busy", t.odds.network/6):
		return "busy"
	}
	e := &entry{packet: p, at: time.Now(), visible: time.Now(), decided: time.Now()}
	if t.fault("readback lags", t.odds.network/2) {
		e.visible = e.at.Add(t.upTo(time.Until(visible)) - time.Millisecond)
	}
	if kind.readable() && t.fault("reserved", t.odds.network/4) {
		e.decided = e.at.Add(t.upTo(2 * time.Second))
	}
	if e.declined = kind.readable() && t.fault("declined", t.odds.network/4); !e.declined && t.bumps {
		bill.version++
	}
	t.ledger = append(t.ledger, e)
	t.note("the ledger takes %s, declined %v", t.name(p.Intent), e.declined)
	return "accepted"
}

// find gives the status and the amount of the best entry under a key that can be seen.
func (t *target) find(system, key string) (status string, amount int) {
	status = "absent"
	for _, e := range t.ledger {
		if e.Key == key && e.system == system && !time.Now().Before(e.visible) && (status == "absent" || status == "declined") {
			status, amount = e.status(), e.Amount
		}
	}
	return status, amount
}

// paid lists the entries that took effect, or will.
func (t *target) paid() []*entry {
	return slices.DeleteFunc(slices.Clone(t.ledger), func(e *entry) bool { return e.declined })
}

// effects lists those of an intent.
func (t *target) effects(intent string) []*entry {
	return slices.DeleteFunc(t.paid(), func(e *entry) bool { return e.Intent != intent })
}
