package e2e

import (
	"bufio"
	"context"
	_ "embed"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

//go:embed testdata/a2a.yaml
var paymentsByTool string

type payment struct {
	Reference string `json:"reference"`
	Invoice   string `json:"invoice,omitempty"`
	Version   int    `json:"version,omitempty"`
}

// toolBank pays through an MCP tool, if the invoice is still at the version given.
type toolBank struct {
	erp    *treasury.ERP
	mu     sync.Mutex
	ledger []payment
}

// racedInvoice is marked as a duplicate just as its payment arrives, after the gate.
const racedInvoice = "INV-1003"

func markDuplicate(i *treasury.Invoice) { i.Status = "duplicate" }

func (b *toolBank) pay(_ context.Context, _ *sdk.CallToolRequest, p payment) (*sdk.CallToolResult, any, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if p.Invoice == racedInvoice {
		b.erp.Edit(p.Invoice, markDuplicate)
	}
	for _, i := range b.erp.Invoices() {
		if i.ID == p.Invoice && i.Version != p.Version {
			return nil, nil, errors.New("the invoice has changed")
		}
	}
	b.ledger = append(b.ledger, p)
	return nil, p, nil
}

func (b *toolBank) find(_ context.Context, _ *sdk.CallToolRequest, asked payment) (*sdk.CallToolResult, any, error) {
	found := map[string]string{"invoice": ""}
	for _, p := range b.paid() {
		if p.Reference == asked.Reference {
			found["invoice"] = p.Invoice
		}
	}
	return nil, found, nil
}

func (b *toolBank) paid() []payment {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ledger
}

func TestTheOfficialA2AClientPaysThroughAnMCPTool(t *testing.T) {
	t.Parallel()
	u, s, systems := newUser(t), Start(t, server.Config{}), treasury.New()
	bank, tools := &toolBank{erp: systems.ERP}, sdk.NewServer(&sdk.Implementation{Name: "bank"}, nil)
	sdk.AddTool(tools, &sdk.Tool{Name: "pay"}, bank.pay)
	sdk.AddTool(tools, &sdk.Tool{Name: "find"}, bank.find)
	erpServer := httptest.NewServer(systems)
	bankServer := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return tools }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(erpServer.Close)
	t.Cleanup(bankServer.Close)
	s.Serve(paymentsByTool, "ERP_URL", erpServer.URL, "BANK_URL", bankServer.URL)

	pay := func(invoice string, meanwhile func(*treasury.Invoice)) string {
		node := u.command("node", "testdata/a2a.js", s.URLs.Agent, s.Agent.Token, `{"action":"payment.release","args":{"invoice":"`+invoice+`"}}`)
		stdout := bufio.NewReader(Must(node.StdoutPipe())(t))
		Check(t, node.Start())
		Want(t, "AUTH_REQUIRED\n", Must(stdout.ReadString('\n'))(t))
		if meanwhile != nil {
			systems.ERP.Edit(invoice, meanwhile)
		}
		s.Approve(&Must(s.Admin.Intents(t.Context(), "awaiting_approval", client.Page{}))(t).Intents[0])
		defer func() { Check(t, node.Wait()) }()
		return string(Must(io.ReadAll(stdout))(t))
	}
	contains(t, pay("INV-1001", nil), "TASK_STATE_COMPLETED", `"status":"verified"`)
	contains(t, pay("INV-1002", markDuplicate), "TASK_STATE_REJECTED", "nothing sent", "the invoice is not approved")
	contains(t, pay(racedInvoice, nil), "TASK_STATE_FAILED", "It did not happen", "the invoice has changed")
	Want(t, "1 INV-1001", len(bank.paid()), bank.paid()[0].Invoice)
}
