package treasury

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"sync"
)

// Invoice is a supplier's bill. Every change gives it a new version.
type Invoice struct {
	ID          string `json:"id"`
	Status      string `json:"status"`
	Version     int    `json:"version"`
	Amount      Money  `json:"amount"`
	Beneficiary string `json:"beneficiary"`
	Due         string `json:"due"`
}

// ERP is the system of record for invoices.
type ERP struct {
	mu       sync.Mutex
	invoices map[string]*Invoice
}

// Add adds an approved invoice.
func (e *ERP) Add(id string, amount Money, beneficiary string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.invoices[id] = &Invoice{
		ID: id, Status: "approved", Version: 1, Amount: amount, Beneficiary: beneficiary, Due: "2030-01-31",
	}
}

// Edit changes an invoice, which must exist. Readers wait until change returns.
func (e *ERP) Edit(id string, change func(*Invoice)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	change(e.invoices[id])
	e.invoices[id].Version++
}

// Invoices lists every invoice, by id.
func (e *ERP) Invoices() (all []Invoice) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(e.invoices)) {
		all = append(all, *e.invoices[id])
	}
	return all
}

func (e *ERP) list(w http.ResponseWriter, _ *http.Request) { writeJSON(w, http.StatusOK, e.Invoices()) }

func (e *ERP) get(w http.ResponseWriter, r *http.Request) {
	e.withInvoice(w, r, func(invoice *Invoice) { writeJSON(w, http.StatusOK, invoice) })
}

// patch updates an invoice. If the request has a version, the update is conditional on it.
func (e *ERP) patch(w http.ResponseWriter, r *http.Request) {
	var change struct {
		Version     *int
		Status, Due string
	}
	if err := decode(w, r, &change); err != nil {
		writeError(w, http.StatusBadRequest, "send JSON with status or due: %v", err)
		return
	}
	e.withInvoice(w, r, func(invoice *Invoice) {
		if change.Version != nil && *change.Version != invoice.Version {
			writeError(w, http.StatusPreconditionFailed, "%s is at version %d", invoice.ID, invoice.Version)
			return
		}
		invoice.Status, invoice.Due = cmp.Or(change.Status, invoice.Status), cmp.Or(change.Due, invoice.Due)
		invoice.Version++
		writeJSON(w, http.StatusOK, invoice)
	})
}

func (e *ERP) withInvoice(w http.ResponseWriter, r *http.Request, use func(*Invoice)) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if invoice := e.invoices[r.PathValue("id")]; invoice != nil {
		use(invoice)
		return
	}
	writeError(w, http.StatusNotFound, "there is no invoice %q", r.PathValue("id"))
}
