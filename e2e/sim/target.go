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
	gate   *gatePass
}

type invoice struct {
	status  string
	version int
}

// stateRead is an invoice as one read saw it.
type stateRead struct {
	name string
	invoice
	at time.Time
	// lastCall is when the last call of its reading returned.
	lastCall time.Time
}

// ledgerEntry is one line of the ledger.
type ledgerEntry struct {
	packet
	at, visible time.Time
	// It is reserved until decided, and then settled or declined.
	decided  time.Time
	declined bool
}

func (e *ledgerEntry) status() string {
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
	ledger   []*ledgerEntry
	// dropped is the payments that it answered as accepted, and ignored for their key.
	dropped []packet
	// bumpsVersion says that a payment changes its invoice's version. Where it does
	// not, the gate's state check cannot hide a second send.
	bumpsVersion bool
}

func newTarget(h *history) *target {
	return &target{
		history: h, bumpsVersion: h.variant.kind == conditional || h.chance(0.3),
		invoices: map[string]*invoice{"A": {status: "approved", version: 1}, "B": {status: "approved", version: 1}},
	}
}

// receive takes a payment, which a readback will show by visible at the latest.
func (t *target) receive(p packet, visible time.Time) (status string) {
	kind, bill := t.variant.kind, t.invoices[p.Invoice]
	known := slices.ContainsFunc(t.ledger, func(e *ledgerEntry) bool { return e.Key == p.Key && time.Since(e.at) < dedupesFor })
	switch {
	case kind.dedupes() && known:
		t.tracef("the ledger drops %s, whose key it knows", t.label(p.Intent))
		t.dropped = append(t.dropped, p)
		return "accepted"
	case kind == conditional && p.Version != bill.version, t.fault("refusal", t.rates.network/10):
		return "refused"
	case t.fault("busy", t.rates.network/6):
		return "busy"
	}
	e := &ledgerEntry{packet: p, at: time.Now(), visible: time.Now(), decided: time.Now()}
	if t.fault("readback lags", t.rates.network/2) {
		e.visible = e.at.Add(t.randomDuration(time.Until(visible)) - time.Millisecond)
	}
	if kind.readable() && t.fault("reserved", t.rates.network/4) {
		e.decided = e.at.Add(t.randomDuration(2 * time.Second))
	}
	e.declined = kind.readable() && t.fault("declined", t.rates.network/4)
	if !e.declined && t.bumpsVersion {
		bill.version++
	}
	t.ledger = append(t.ledger, e)
	t.tracef("the ledger takes %s, declined %v", t.label(p.Intent), e.declined)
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
func (t *target) paid() []*ledgerEntry {
	return slices.DeleteFunc(slices.Clone(t.ledger), func(e *ledgerEntry) bool { return e.declined })
}

// effects lists those of an intent.
func (t *target) effects(intent string) []*ledgerEntry {
	return slices.DeleteFunc(t.paid(), func(e *ledgerEntry) bool { return e.Intent != intent })
}
