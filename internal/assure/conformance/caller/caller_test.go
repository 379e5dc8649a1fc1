package caller_test

import (
	"cmp"
	"flag"
	"fmt"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure/conformance/caller"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// Each door's test mostly waits for a call to time out, so by default they all run at once.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", strconv.Itoa(len(caller.Doors()))) // the command line is parsed later, and wins
	m.Run()
}

// fixture is a server whose target is the example treasury. Each test case uses its own invoice.
type fixture struct {
	*Site
	*treasury.Treasury
	t    *testing.T
	door caller.Door
}

func newFixture(t *testing.T, door caller.Door) fixture {
	f := fixture{Start(t, server.Config{Hold: time.Millisecond}), treasury.New(), t, door}
	target := httptest.NewServer(f.Treasury)
	t.Cleanup(target.Close)
	f.Serve(treasury.Release, "http://127.0.0.1:7400", target.URL, "timeout: 10s", "timeout: 2s")
	return f
}

func (f fixture) payment(invoice string, pounds int) api.Proposal {
	return api.Proposal{
		Action: "payment.release",
		Args:   fmt.Appendf(nil, `{"invoice":%q,"amount":"%d GBP","beneficiary":"acme"}`, invoice, pounds),
	}
}

// invoice adds an invoice, and returns the proposal that pays it.
func (f fixture) invoice(name string, pounds int) api.Proposal {
	f.ERP.Add(name, treasury.GBP(pounds), "acme")
	return f.payment(name, pounds)
}

// propose makes a proposal, waits until its intent ends or reaches the awaited state, and returns a summary.
func (f fixture) propose(agent client.Agent, p api.Proposal, awaited api.State) string {
	d := Must(f.door.Propose(f.t.Context(), agent, p, 0))(f.t)
	words := []string{string(d.Decision)}
	for _, r := range d.Reasons {
		words = append(words, string(r.Code))
	}
	if d.Duplicate {
		words = append(words, "duplicate")
	}
	if d.Intent != nil {
		i := *d.Intent
		for limit := time.Now().Add(Patience); i.State != awaited && i.State.Open() && time.Now().Before(limit); {
			i = Must(agent.Intent(f.t.Context(), i.ID, 20*time.Millisecond))(f.t)
		}
		words = append(words, string(i.State))
	}
	return fmt.Sprint(strings.Join(words, " "), ", paid ", len(f.Bank.Ledger()))
}

func TestEveryDoorGivesTheSameDecisions(t *testing.T) {
	for n, door := range caller.Doors() {
		t.Run(door.Name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, door)
			agent, other := f.Agent, f
			other.door = caller.Doors()[(n+1)%len(caller.Doors())]
			limited := func(terms api.Terms) client.Agent {
				return client.Agent{URL: agent.URL, Token: f.Grant(terms).Token}
			}
			step := func(want string, p api.Proposal, awaited ...api.State) {
				t.Helper()
				Want(t, want, f.propose(agent, p, cmp.Or(awaited...)))
			}

			step("admitted, paid 0", api.Proposal{Action: "invoice.read", Args: []byte(`{"invoice":"INV-1001"}`)})
			step("admitted verified, paid 1", f.invoice("plain", 100))
			step("admitted duplicate verified, paid 1", api.Proposal{
				Action: "payment.release",
				Args:   []byte(`{"beneficiary":"acme","amount":{"value":100,"currency":"GBP"},"invoice":"plain"}`),
			})
			Want(t, "admitted duplicate verified, paid 1", other.propose(agent, f.payment("plain", 100), ""))
			step("blocked already_done precondition_failed, paid 1", f.payment("plain", 101))
			step("needs_approval approval_required awaiting_approval, paid 1", f.invoice("large", 5000),
				api.AwaitingApproval)

			step("blocked precondition_failed, paid 1", f.payment("INV-1001", 499))
			step("blocked invalid_arguments, paid 1", f.payment("INV-1001", -500))
			step("blocked invalid_arguments, paid 1", api.Proposal{
				Action: "payment.release",
				Args:   []byte(`{"invoice":"INV-1001","amount":"500 GBP","beneficiary":"acme","approved":true}`),
			})
			step("blocked unknown_action, paid 1", api.Proposal{Action: "vault_open", Args: []byte(`{}`)})
			step("blocked invalid_arguments, paid 1", f.payment("missing", 1))
			step("blocked budget_exhausted approval_required, paid 1", f.invoice("vast", 19000))
			Want(t, "blocked outside_grant, paid 1",
				f.propose(limited(api.Terms{Resources: []string{"invoice:other"}}), f.payment("INV-1001", 500), ""))
			Want(t, "blocked amount_over_ceiling, paid 1",
				f.propose(limited(api.Terms{MaxAmount: &api.Money{Currency: "GBP", Value: "10"}}),
					f.payment("INV-1001", 500), ""))
			Want(t, "blocked unknown_action, paid 1",
				f.propose(limited(api.Terms{Actions: []string{"invoice.read"}}), f.payment("INV-1001", 500), ""))

			f.Bank.InjectFault("doubt", treasury.Outage)
			step("admitted unknown, paid 2", f.invoice("doubt", 100), api.Unknown)
			step("paused prior_unknown duplicate unknown, paid 2", f.payment("doubt", 100), api.Unknown)
			Want(t, "paused prior_unknown duplicate unknown, paid 2",
				other.propose(agent, f.payment("doubt", 100), api.Unknown))
			step("paused prior_unknown, paid 2", api.Proposal{
				Action: "invoice.reschedule", Args: []byte(`{"invoice":"doubt","due":"2031-01-01"}`),
			})
			f.Bank.Recover("doubt")
			doubted := Must(f.Admin.Intents(t.Context(), "", client.Page{}))(t).Intents[0]
			Want(t, "verified", Must(agent.Intent(t.Context(), doubted.ID, Patience))(t).State)
			step("admitted duplicate verified, paid 2", f.payment("doubt", 100))
		})
	}
}
