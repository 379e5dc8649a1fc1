// Package treasury is a small example ERP and bank, with a release that governs them. They keep their data in memory,
// need no credential and know nothing about Doorsill, so the bank's ledger is independent evidence of what was paid.
// Start at [New].
package treasury

import (
	_ "embed" // for Release
	"encoding/json"
	"fmt"
	"io"
	"net/http"
)

// Release is doorsill.yaml. It finds both systems at TREASURY_URL.
//
//go:embed doorsill.yaml
var Release string

// Addr is the address that the release uses if TREASURY_URL is not set.
const Addr = "127.0.0.1:7400"

// Money is an amount, with its value as decimal text.
type Money struct {
	Currency string `json:"currency"`
	Value    string `json:"value"`
}

// GBP returns an amount in whole pounds.
func GBP(pounds int) Money { return Money{"GBP", fmt.Sprintf("%d.00", pounds)} }

func (m Money) String() string { return m.Value + " " + m.Currency }

// Treasury serves both systems at one address. They share no data: the bank never checks an invoice, and the ERP is not
// told about payments.
type Treasury struct {
	http.Handler
	ERP  *ERP
	Bank *Bank
}

// New returns a treasury with a few approved invoices and an empty ledger.
func New() *Treasury {
	erp := &ERP{invoices: map[string]*Invoice{}}
	erp.Add("INV-1001", GBP(500), "acme")
	erp.Add("INV-1002", GBP(5000), "acme")
	erp.Add("INV-1003", GBP(750), "globex")
	erp.Add("INV-1004", GBP(120), "initech")
	erp.Add("INV-1005", GBP(18000), "globex")
	bank := &Bank{faults: map[string]Fault{}, hidden: map[string]bool{}}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /invoices", erp.list)
	mux.HandleFunc("GET /invoices/{id}", erp.get)
	mux.HandleFunc("PATCH /invoices/{id}", erp.patch)
	mux.HandleFunc("POST /payments", bank.pay)
	mux.HandleFunc("GET /payments/{reference}", bank.get)
	mux.HandleFunc("GET /ledger", bank.list)
	mux.HandleFunc("POST /faults/{invoice}/{fault}", bank.handleInjectFault)
	mux.HandleFunc("DELETE /faults/{invoice}", bank.handleRecover)
	return &Treasury{mux, erp, bank}
}

// decode reads the whole body before parsing it, because net/http only detects a disconnect after that.
func decode(w http.ResponseWriter, r *http.Request, into any) error {
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 64<<10))
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(body) // the caller may be gone
}

func writeError(w http.ResponseWriter, status int, format string, args ...any) {
	writeJSON(w, status, map[string]string{"error": fmt.Sprintf(format, args...)})
}
