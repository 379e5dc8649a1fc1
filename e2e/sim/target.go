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

func (p payment) args() paymentArgs { return paymentArgs{p.Action, p.Invoice, p.Amount} }

func (o paymentArgs) sameConsequence(p payment) bool {
	return o.action == p.Action && o.invoice == p.Invoice
}

// packet is a payment in flight.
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
	// lastCall is when the last call of the same reading returned.
	lastCall time.Time
}

// ledgerEntry is one line of the ledger.
type ledgerEntry struct {
	packet
	// at is when the payment arrived, and visible is when readbacks start to find it.
	at, visible time.Time
	// The payment's status is "reserved" until decided, and then "settled" or "declined".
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

// target simulates an ERP and a bank. Its ledger is the ground truth for every check.
type target struct {
	*history
	invoices map[string]*invoice
	ledger   []*ledgerEntry
	// dropped has the payments that it answered as accepted but ignored, because it knew their key.
	dropped []packet
	// bumpsVersion is set if a payment changes its invoice's version. Without that, the gate's state check cannot
	// mask a second send.
	bumpsVersion bool
}

func newTarget(h *history) *target {
	return &target{
		history: h, bumpsVersion: h.variant.kind == conditional || h.chance(0.3),
		invoices: map[string]*invoice{"A": {status: "approved", version: 1}, "B": {status: "approved", version: 1}},
	}
}

// receive handles a payment. If the payment is accepted, readbacks find it no later than visible.
func (t *target) receive(p packet, visible time.Time) (status string) {
	kind, current := t.variant.kind, t.invoices[p.Invoice]
	known := slices.ContainsFunc(t.ledger, func(e *ledgerEntry) bool {
		return e.Key == p.Key && time.Since(e.at) < dedupesFor
	})
	switch {
	case kind.dedupes() && known:
		t.tracef("the bank drops %s as a duplicate", t.label(p.Intent))
		t.dropped = append(t.dropped, p)
		return "accepted"
	case kind == conditional && p.Version != current.version, t.fault("refusal", t.rates.network/10):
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
		current.version++
	}
	t.ledger = append(t.ledger, e)
	t.tracef("the bank accepts %s, declined %v", t.label(p.Intent), e.declined)
	return "accepted"
}

// find returns the status and amount of the first visible entry with a key. It prefers one that was not declined.
func (t *target) find(system, key string) (status string, amount int) {
	status = "absent"
	for _, e := range t.ledger {
		matches := e.Key == key && e.system == system && !time.Now().Before(e.visible)
		if matches && (status == "absent" || status == "declined") {
			status, amount = e.status(), e.Amount
		}
	}
	return status, amount
}

// paid lists the entries that took effect, or will.
func (t *target) paid() []*ledgerEntry {
	return slices.DeleteFunc(slices.Clone(t.ledger), func(e *ledgerEntry) bool { return e.declined })
}

// effects lists an intent's entries that took effect, or will.
func (t *target) effects(intent string) []*ledgerEntry {
	return slices.DeleteFunc(t.paid(), func(e *ledgerEntry) bool { return e.Intent != intent })
}
