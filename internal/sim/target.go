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

type invoice struct {
	status  string
	version int
}

// served is an invoice as one read saw it.
type served struct {
	name string
	invoice
	at time.Time
}

// entry is one line of the ledger.
type entry struct {
	payment
	system      string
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
func (t *target) receive(system string, p payment, visible time.Time) (status string) {
	kind, bill := t.variant.kind, t.invoices[p.Invoice]
	known := slices.ContainsFunc(t.ledger, func(e *entry) bool { return e.Key == p.Key && time.Since(e.at) < dedupesFor })
	switch {
	case kind.dedupes() && known:
		return "accepted"
	case kind == conditional && p.Version != bill.version, t.fault("refusal", t.odds.network/10):
		return "refused"
	case t.fault("busy", t.odds.network/6):
		return "busy"
	}
	e := &entry{payment: p, system: system, at: time.Now(), visible: time.Now(), decided: time.Now()}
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

// find gives the status of the best entry under a key that can be seen.
func (t *target) find(system, key string) string {
	status := "absent"
	for _, e := range t.ledger {
		if e.Key == key && e.system == system && !time.Now().Before(e.visible) && (status == "absent" || status == "declined") {
			status = e.status()
		}
	}
	return status
}

// effects lists the entries of an intent that took effect, or will.
func (t *target) effects(intent string) []*entry {
	return slices.DeleteFunc(slices.Clone(t.ledger), func(e *entry) bool { return e.Intent != intent || e.declined })
}
