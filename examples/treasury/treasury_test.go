package treasury_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/examples/treasury"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
)

func TestReleaseLoadsWithoutWarnings(t *testing.T) {
	r, err := release.Load("doorsill.yaml", server.ReleaseOptions(mcp.Options{}))
	if err != nil {
		t.Fatal(err)
	}
	if len(r.Warnings) > 0 {
		t.Error(r.Warnings)
	}
}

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

func TestRead(t *testing.T) {
	_, agent := startServer(t)
	d := propose(t, agent, "invoice.read", `{"invoice": "INV-1002"}`)
	if d.Intent != nil || !strings.Contains(string(d.Result), `"5000.00"`) {
		t.Errorf("got the intent %v and the result %s", d.Intent, d.Result)
	}
}

func TestRescheduleAndUndo(t *testing.T) {
	erp, agent := startServer(t)
	due := func() string { return erp.Invoices()[0].Due }
	move := func(to string) string {
		d := propose(t, agent, "invoice.reschedule", fmt.Sprintf(`{"invoice": "INV-1001", "due": %q}`, to))
		if due() != to {
			t.Fatalf("it is due on %s, not %s", due(), to)
		}
		return d.Intent.ID
	}
	before := due()
	undo, err := agent.Compensate(t.Context(), move("2030-03-01"), time.Minute)
	if err != nil || undo.State != api.Verified || due() != before {
		t.Fatalf("after the undo it is due on %s: %+v, %v", due(), undo, err)
	}

	overtaken := move("2030-04-01")
	erp.Edit("INV-1001", func(i *treasury.Invoice) { i.Due = "2030-05-01" })
	_, err = agent.Compensate(t.Context(), overtaken, time.Minute)
	if refusal, is := errors.AsType[*api.Problem](err); !is || len(refusal.Reasons) == 0 || due() != "2030-05-01" {
		t.Errorf("an undo after a later change left %s: %v", due(), err)
	}
}

// startServer puts the real server in front of a new treasury.
func startServer(t *testing.T) (*treasury.ERP, client.Agent) {
	const anyPort = "127.0.0.1:0"
	tr := treasury.New()
	target := httptest.NewServer(tr)
	t.Cleanup(target.Close)
	s, err := server.Start(t.Context(), server.Config{
		Release: "doorsill.yaml", Data: t.TempDir(), Environ: []string{"TREASURY_URL=" + target.URL},
		Listen: server.Doors{Agent: anyPort, Worker: anyPort, Operator: anyPort},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Stop(t.Context()) })
	grant, err := client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}.IssueGrant(t.Context(), api.NewGrant{
		Terms: api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}}, TTL: api.Duration(time.Hour),
	})
	if err != nil {
		t.Fatal(err)
	}
	return tr.ERP, client.Agent{URL: s.URLs.Agent, Token: grant.Token}
}

func propose(t *testing.T, agent client.Agent, action, args string) api.Decision {
	t.Helper()
	d, err := agent.Propose(t.Context(), api.Proposal{Action: action, Args: []byte(args)}, client.Options{Wait: time.Minute})
	if err != nil || d.Status() != http.StatusOK {
		t.Fatalf("%s: %+v, %v", action, d, err)
	}
	return d
}
