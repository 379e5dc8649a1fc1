package treasury

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
)

// Order asks the bank for a payment.
type Order struct {
	Reference      string `json:"reference"`
	Invoice        string `json:"invoice"`
	InvoiceVersion int    `json:"invoice_version"`
	Amount         Money  `json:"amount"`
	Beneficiary    string `json:"beneficiary"`
}

// Payment is one line of the ledger. Its status is reserved, settled or reversed.
type Payment struct {
	ID     string `json:"id"`
	Status string `json:"status"`
	Order
}

// Bank pays every order, even if its reference is a repeat. Deduplicating would hide a double send.
type Bank struct {
	mu     sync.Mutex
	ledger []Payment
	orders int
	faults map[string]Fault // by invoice, for its next payment
	hidden map[string]bool  // invoices whose payments cannot be looked up
}

// Ledger lists every payment, oldest first.
func (b *Bank) Ledger() []Payment {
	b.mu.Lock()
	defer b.mu.Unlock()
	return append([]Payment{}, b.ledger...)
}

func (b *Bank) list(w http.ResponseWriter, r *http.Request) {
	only := r.URL.Query().Get("invoice")
	writeJSON(w, http.StatusOK, slices.DeleteFunc(b.Ledger(), func(p Payment) bool { return only != "" && p.Invoice != only }))
}

func (b *Bank) pay(w http.ResponseWriter, r *http.Request) {
	var o Order
	err := decode(w, r, &o)
	if err != nil || slices.Contains([]string{o.Reference, o.Invoice, o.Amount.Currency, o.Amount.Value, o.Beneficiary}, "") {
		writeError(w, http.StatusBadRequest,
			"send JSON with reference, invoice, amount (currency and value, as text) and beneficiary")
		return
	}
	payment, answer := b.record(o)
	if !answer {
		<-r.Context().Done()
		panic(http.ErrAbortHandler) // returning would send an empty 200
	}
	writeJSON(w, http.StatusCreated, payment)
}

// record adds an order to the ledger, applying the invoice's fault if it has one, and reports whether to reply.
func (b *Bank) record(o Order) (p Payment, answer bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	fault := b.faults[o.Invoice]
	delete(b.faults, o.Invoice)
	b.orders++
	p = Payment{fmt.Sprintf("PAY-%04d", b.orders), "settled", o}
	switch fault {
	case Reserved, Reversed:
		p.Status = string(fault)
	case Outage:
		b.hidden[o.Invoice] = true
	}
	if fault != NeverArrives && fault != FalseSuccess {
		b.ledger = append(b.ledger, p)
	}
	return p, fault == "" || fault == FalseSuccess
}

func (b *Bank) get(w http.ResponseWriter, r *http.Request) {
	b.mu.Lock()
	defer b.mu.Unlock()
	reference := r.PathValue("reference")
	switch n := slices.IndexFunc(b.ledger, func(p Payment) bool { return p.Reference == reference }); {
	case n < 0:
		writeError(w, http.StatusNotFound, "there is no payment with the reference %q", reference)
	case b.hidden[b.ledger[n].Invoice]:
		writeError(w, http.StatusServiceUnavailable, "payments cannot be looked up now")
	default:
		writeJSON(w, http.StatusOK, b.ledger[n])
	}
}
