package treasury

import (
	"net/http"
	"slices"
)

// Fault is a way in which the bank mishandles a payment. With every fault except FalseSuccess, the caller gets no reply
// and times out.
type Fault string

// The faults that can be injected.
const (
	NeverArrives Fault = "never-arrives" // nothing is paid
	Reserved     Fault = "reserved"      // the money is held, and settles on [Bank.Recover]
	ReplyLost    Fault = "reply-lost"    // it is paid
	Reversed     Fault = "reversed"      // it is paid, and immediately reversed
	Outage       Fault = "outage"        // it is paid, and cannot be looked up until [Bank.Recover]
	FalseSuccess Fault = "false-success" // the reply says settled, and nothing is paid
)

var faults = []Fault{NeverArrives, Reserved, ReplyLost, Reversed, Outage, FalseSuccess}

// InjectFault applies a fault to the next payment of an invoice, and to that one only.
func (b *Bank) InjectFault(invoice string, fault Fault) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.faults[invoice] = fault
}

// Recover clears an invoice's faults. Reserved payments settle, and lookups work again.
func (b *Bank) Recover(invoice string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.faults, invoice)
	delete(b.hidden, invoice)
	for n, p := range b.ledger {
		if p.Invoice == invoice && p.Status == "reserved" {
			b.ledger[n].Status = "settled"
		}
	}
}

func (b *Bank) handleInjectFault(w http.ResponseWriter, r *http.Request) {
	fault := Fault(r.PathValue("fault"))
	if !slices.Contains(faults, fault) {
		writeError(w, http.StatusBadRequest, "there is no fault %q; choose one of %v", fault, faults)
		return
	}
	b.InjectFault(r.PathValue("invoice"), fault)
	w.WriteHeader(http.StatusNoContent)
}

func (b *Bank) handleRecover(w http.ResponseWriter, r *http.Request) {
	b.Recover(r.PathValue("invoice"))
	w.WriteHeader(http.StatusNoContent)
}
