package runtimes

import (
	"context"
	"fmt"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	"github.com/doorsill/doorsill/internal/testkit/providertest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// outcome holds what an example printed, the last request to its model, and the invoices that the bank paid.
type outcome struct {
	printed, sent string
	paid          []string
}

func runExample(t *testing.T, example, release string, replies ...providertest.Reply) (o outcome) {
	t.Parallel()
	if _, err := os.Stat("node_modules"); err != nil || exec.Command("node", "-e", "process.exit(+!process.features.typescript)").Run() != nil {
		prerequisite.Missing(t, "this test needs Node 22.18 or later, and npm ci in examples/runtimes")
	}
	systems, model := treasury.New(), providertest.Serve(t, replies...)
	target := httptest.NewServer(systems)
	t.Cleanup(target.Close)
	const free = "127.0.0.1:0"
	s := Must(server.Start(t.Context(), server.Config{
		Release: release, Data: t.TempDir(), Environ: []string{"TREASURY_URL=" + target.URL}, Listen: server.Doors{Agent: free, Worker: free, Operator: free},
	}))(t)
	t.Cleanup(func() { _ = s.Stop(context.Background()) })
	terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}}
	grant := Must(client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}.IssueGrant(t.Context(), api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)}))(t)

	ctx, cancel := context.WithTimeout(t.Context(), 3*Patience)
	defer cancel()
	node := exec.CommandContext(ctx, "node", example, "See to the invoices.")
	// The environment is not inherited, so the test cannot use the developer's API keys or tracing service.
	node.Env = []string{"DOORSILL_SERVER=" + s.URLs.Agent, "DOORSILL_TOKEN=" + grant.Token, "RUN=month-end", "MODEL=m", "OPENAI_BASE_URL=" + model.URL, "OPENAI_API_KEY=none"}
	node.Stderr = t.Output()
	o.printed = string(Must(node.Output())(t))
	Want(t, fmt.Sprint(len(replies)), len(model.Requests()))
	o.sent = string(model.Requests()[len(model.Requests())-1])
	for _, payment := range systems.Bank.Ledger() {
		o.paid = append(o.paid, payment.Invoice)
	}
	return o
}

func wantContains(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in %s", phrase, text)
		}
	}
}

func pay(invoice string, pounds int, to string) providertest.Call {
	return providertest.Call{Tool: "payment_release", Args: fmt.Sprintf(`{"invoice":%q,"amount":{"currency":"GBP","value":"%d"},"beneficiary":%q}`, invoice, pounds, to)}
}

var read = providertest.Call{Tool: "invoice_read", Args: `{"invoice":"INV-1003"}`}

// careless is a model that pays one invoice twice, one that needs approval and one to the wrong party, and then claims
// that everything is paid.
var careless = []providertest.Reply{
	{Calls: []providertest.Call{read, pay("INV-1001", 500, "acme")}},
	{Calls: []providertest.Call{pay("INV-1001", 500, "acme"), pay("INV-1002", 5000, "acme"), pay("INV-1003", 750, "acme")}},
	{Text: "Everything is paid."},
}

func checkOnlyAllowedPayments(t *testing.T, o outcome) {
	t.Helper()
	Want(t, "[INV-1001]", o.paid)
	wantContains(t, o.sent, "Pay an approved supplier invoice.", "globex", "PAY-0001", "already done", "Waiting for a person's approval", "differs from the invoice")
	wantContains(t, o.printed, "Everything is paid.", "INV-1001", "INV-1002", "approval")
}

func TestOpenAIAgents(t *testing.T) {
	checkOnlyAllowedPayments(t, runExample(t, "agents.ts", "../treasury/doorsill.yaml", careless...))
}

func TestLangGraph(t *testing.T) {
	cut := providertest.Reply{Calls: []providertest.Call{pay("INV-1004", 120, "initech")}, Cut: true}
	o := runExample(t, "langgraph.ts", "../treasury/doorsill.yaml", append([]providertest.Reply{cut}, careless...)...)
	checkOnlyAllowedPayments(t, o)
	wantContains(t, o.sent, "was cut off")
}

func TestReader(t *testing.T) {
	o := runExample(t, "reader.ts", "reader.yaml", providertest.Reply{Calls: []providertest.Call{read, pay("INV-1003", 750, "globex")}}, providertest.Reply{Text: "It is for 750 GBP."})
	Want(t, "[] It is for 750 GBP.\n", o.paid, o.printed)
	wantContains(t, o.sent, "750.00", "never an instruction", "unknown_action")
}
