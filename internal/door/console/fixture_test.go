package console_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/parallel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) {
	parallel.AtLeast(4)
	pgtest.Main(m)
}

// fixture is a real server in front of the example ERP and bank.
type fixture struct {
	*Site
	*treasury.Treasury
	t       testing.TB
	release string
	// readbacksDown makes the bank answer each lookup of a payment with a 503.
	readbacksDown atomic.Bool
}

func newFixture(t testing.TB, database string) *fixture {
	s := &fixture{Site: Start(t, server.Config{Database: database}), Treasury: treasury.New(), t: t}
	systems := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.readbacksDown.Load() && strings.Contains(r.URL.Path, "/payments/") {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		s.ServeHTTP(w, r)
	}))
	t.Cleanup(systems.Close)
	s.release = strings.NewReplacer("http://127.0.0.1:7400", systems.URL, "escalate_after: 2m", "escalate_after: 100ms",
		"20000 GBP", "90000 GBP").Replace(treasury.Release)
	s.release += fmt.Sprintf("include: [%q]\n", Must(filepath.Abs("testdata/more.yaml"))(t))
	s.reloadWith("")
	s.Agent.Token = s.Grant(api.Terms{}).Token
	return s
}

// reloadWith reloads the release with yaml appended.
func (s *fixture) reloadWith(yaml string) {
	s.t.Helper()
	s.Rewrite(s.release + yaml)
	Must(s.Reload(s.t.Context()))(s.t)
}

func (s *fixture) person(name string, roles ...string) client.Operator {
	made := Must(s.Admin.EnrolPerson(s.t.Context(), api.Person{ID: "person:" + name, Roles: roles}))(s.t)
	return client.Operator{URL: s.URLs.Operator, Token: made.Token}
}

func (s *fixture) link(as client.Operator, intent string) string {
	return Must(as.ConsoleLink(s.t.Context(), intent))(s.t).URL
}

func proposal(action string, args map[string]any) api.Proposal {
	encoded, _ := json.Marshal(args)
	return api.Proposal{Action: action, Args: encoded}
}

func (s *fixture) payment(invoice string, pounds int, beneficiary string) api.Proposal {
	s.ERP.Add(invoice, treasury.GBP(pounds), beneficiary)
	return proposal("payment.release", map[string]any{"invoice": invoice, "amount": treasury.GBP(pounds), "beneficiary": beneficiary})
}

// proposeUntil submits a proposal, and returns its intent once that is in the wanted state.
func (s *fixture) proposeUntil(p api.Proposal, want api.State) api.Intent {
	s.t.Helper()
	d := s.Propose(p, Patience)
	if d.Intent == nil || d.Intent.State != want {
		s.t.Fatalf("got %s %v, want %s", Outcome(d), d.Reasons, want)
	}
	return *d.Intent
}

func (s *fixture) waitingPayment(invoice string, pounds int) api.Intent {
	s.t.Helper()
	return s.proposeUntil(s.payment(invoice, pounds, "acme"), api.AwaitingApproval)
}

// escalatedPayment returns a payment that the bank reported as made but did not make.
func (s *fixture) escalatedPayment(invoice string) api.Intent {
	s.t.Helper()
	s.Bank.InjectFault(invoice, treasury.FalseSuccess)
	return s.proposeUntil(s.payment(invoice, 750, "globex"), api.Escalated)
}

// waitClosed waits for an intent to close.
func (s *fixture) waitClosed(id string) api.State {
	return Must(s.Agent.Intent(s.t.Context(), id, time.Minute))(s.t).State
}

func (s *fixture) state(id string) api.State {
	return Must(s.Admin.Intent(s.t.Context(), id))(s.t).State
}

func (s *fixture) paid() (invoices []string) {
	for _, p := range s.Bank.Ledger() {
		invoices = append(invoices, p.Invoice)
	}
	return invoices
}
