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
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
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

// The demo embeds a copy of this release, because product code cannot embed a file of examples.
func TestDemoRunsThisRelease(t *testing.T) {
	options := server.ReleaseOptions(mcp.Options{})
	example, err := release.Load("doorsill.yaml", options)
	if err != nil {
		t.Fatal(err)
	}
	demo, err := release.Parse("doorsill.yaml", []byte(treasury.Release), options)
	if err != nil {
		t.Fatal(err)
	}
	if demo.Digest != example.Digest {
		t.Errorf("update internal/cli/demo/treasury/doorsill.yaml to match: %+v", release.Diff(demo, example))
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
