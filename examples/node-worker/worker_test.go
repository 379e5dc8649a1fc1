package nodeworker

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// node returns the command that runs worker.js, and a new bank that the worker pays at.
func node(t *testing.T, door, token string, keys signing.Keys) (*exec.Cmd, *treasury.Bank) {
	if _, err := exec.LookPath("node"); err != nil {
		prerequisite.Missing(t, "this test needs Node 20")
	}
	systems := treasury.New()
	bank := httptest.NewServer(systems)
	t.Cleanup(bank.Close)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	c := exec.CommandContext(ctx, "node", "worker.js")
	c.Env = append(c.Environ(), "BANK_URL="+bank.URL, "DOORSILL_SERVER="+door, "DOORSILL_TOKEN="+token,
		"DOORSILL_ID=workload:payer", "DOORSILL_KEYS="+strings.Join(keys.Public(), "\n"))
	return c, systems.Bank
}

func TestWorkerPaysOnceAndReadsBack(t *testing.T) {
	const free = "127.0.0.1:0"
	ctx, data := t.Context(), t.TempDir()
	s := servertest.Must(server.Start(ctx, server.Config{Release: "doorsill.yaml", Data: data, Listen: server.Doors{Agent: free, Worker: free, Operator: free}}))(t)
	t.Cleanup(func() { _ = s.Stop(context.Background()) })
	admin := client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}
	enrolled := servertest.Must(admin.EnrolWorker(ctx, api.Worker{ID: "workload:payer", Connectors: []string{"bank"}}))(t)
	terms := api.Terms{Requestor: "person:clerk", Agent: "agent:payer", Actions: []string{"*"}}
	agent := client.Agent{URL: s.URLs.Agent, Token: servertest.Must(admin.IssueGrant(ctx, api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)}))(t).Token}

	worker, bank := node(t, s.URLs.Worker, enrolled.Token, servertest.Must(server.ReadKeys(server.KeyFile(data, "")))(t))
	worker.Stderr = t.Output()
	if err := worker.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = worker.Wait() })
	payment := api.Proposal{Action: "payment.release", Args: []byte(`{"invoice": "INV-1001", "amount": "500 GBP", "beneficiary": "acme"}`)}
	for range 2 {
		d := servertest.Must(agent.Propose(ctx, payment, client.Options{Wait: time.Minute}))(t)
		if d.Intent == nil || d.Intent.State != api.Verified {
			t.Fatalf("%s", canon.Bytes(d))
		}
	}
	if ledger := bank.Ledger(); len(ledger) != 1 || ledger[0].Amount != treasury.GBP(500) {
		t.Errorf("the ledger has %v", ledger)
	}
}

// A real server never issues an invalid lease, so this test uses a fake worker door. That door rejects every reported
// outcome, which makes the worker exit.
func TestWorkerPaysOnlyOnAValidOrder(t *testing.T) {
	keys := signing.Keys(nil).Rotated()
	sign := func(l *api.Lease, by signing.Keys) {
		l.WorkOrderHash, l.Signature = kernel.OrderHash(l.WorkOrder), servertest.Must(by.SignOrder(canon.Bytes(l.WorkOrder)))(t)
	}
	for want, tamper := range map[string]func(*api.Lease){
		"409: answered":  func(*api.Lease) {},
		"a trusted key":  func(l *api.Lease) { sign(l, keys.Rotated()) },
		"bad signature":  func(l *api.Lease) { l.Signature = l.Signature[:len(l.Signature)-86] + strings.Repeat("A", 86) },
		"its hash":       func(l *api.Lease) { l.WorkOrderHash += "0" },
		"another worker": func(l *api.Lease) { l.WorkOrder.Audience = "workload:other"; sign(l, keys) },
		"another claim":  func(l *api.Lease) { l.WorkOrder.Nonce = "earlier"; sign(l, keys) },
		"409: not_sent":  func(l *api.Lease) { l.WorkOrder.NotAfter = time.Now(); sign(l, keys) },
	} {
		t.Run(want, func(t *testing.T) {
			door := httptest.NewServer(fakeWorkerDoor(func(l *api.Lease) { sign(l, keys); tamper(l) }))
			t.Cleanup(door.Close)
			worker, bank := node(t, door.URL, "any", keys)
			output, _ := worker.CombinedOutput()
			_, thrown, _ := strings.Cut(string(output), "\nError: ")
			if paid := len(bank.Ledger()) > 0; !strings.Contains(thrown, want) || paid != (want == "409: answered") {
				t.Errorf("the ledger has %v, and it said %s", bank.Ledger(), output)
			}
		})
	}
}

func fakeWorkerDoor(finish func(*api.Lease)) http.HandlerFunc {
	payment := canon.Encode(treasury.Order{Reference: "1", Invoice: "INV-1001", Amount: treasury.GBP(500), Beneficiary: "acme"})
	return func(w http.ResponseWriter, r *http.Request) {
		var report api.Outcome
		_ = json.NewDecoder(r.Body).Decode(&report)
		switch r.FormValue("kind") {
		case api.EffectOrder:
			lease := api.Lease{WorkOrder: api.WorkOrder{
				Kind: api.EffectOrder, Audience: "workload:payer", Nonce: r.FormValue("nonce"), NotAfter: time.Now().Add(time.Minute), Request: payment,
			}}
			finish(&lease)
			_ = json.NewEncoder(w).Encode(lease)
		case api.ReadOrder:
			<-r.Context().Done()
		default:
			http.Error(w, report.Delivery, http.StatusConflict)
		}
	}
}
