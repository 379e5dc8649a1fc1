package treasury_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
)

func TestRoutes(t *testing.T) {
	const order = `{"reference": "r", "invoice": "INV-1001", "amount": {"currency": "GBP", "value": "500.00"}, "beneficiary": "acme"}`
	tr := treasury.New()
	for _, step := range []struct {
		request, body string
		status, paid  int
	}{
		{"POST /payments", `{"reference": "r"}`, 400, 0},
		{"POST /faults/INV-1001/misspelt", "", 400, 0},
		{"POST /faults/INV-1001/false-success", "", 204, 0},
		{"POST /payments", order, 201, 0},
		{"GET /payments/r", "", 404, 0},
		{"POST /payments", order, 201, 1},
		{"GET /payments/r", "", 200, 1},
		{"POST /faults/INV-1001/false-success", "", 204, 1},
		{"DELETE /faults/INV-1001", "", 204, 1},
		{"POST /payments", order, 201, 2}, // the same reference is paid again
		{"GET /invoices/INV-9", "", 404, 2},
		{"PATCH /invoices/INV-1001", `{"version": 1, "status": "duplicate"}`, 200, 2},
		{"PATCH /invoices/INV-1001", `{"version": 1, "status": "approved"}`, 412, 2},
	} {
		method, path, _ := strings.Cut(step.request, " ")
		w := httptest.NewRecorder()
		tr.ServeHTTP(w, httptest.NewRequest(method, path, strings.NewReader(step.body)))
		if paid := len(tr.Bank.Ledger()); w.Code != step.status || paid != step.paid {
			t.Fatalf("%+v: got %d with %d paid: %s", step, w.Code, paid, w.Body)
		}
	}
	for query, want := range map[string]int{"": 2, "?invoice=INV-1001": 2, "?invoice=INV-1002": 0} {
		w := httptest.NewRecorder()
		tr.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/ledger"+query, nil))
		if strings.Count(w.Body.String(), "settled") != want {
			t.Errorf("/ledger%s should list %d payments: %s", query, want, w.Body)
		}
	}
}
