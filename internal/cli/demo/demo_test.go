package demo

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/server"
)

func TestRunPrintsLedgers(t *testing.T) {
	t.Parallel()
	var out strings.Builder
	if err := Run(t.Context(), &out); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	// Ignore the notes, because on a busy machine they may report an extra attempt.
	var ledgers []string
	for line := range strings.Lines(out.String()) {
		if len(line) > 100+len("\n") {
			t.Errorf("too wide: %s", line)
		}
		if strings.HasPrefix(line, "   ") {
			ledgers = append(ledgers, strings.Fields(line[:min(len(line), 100-noteWidth)])...)
		}
	}
	want := strings.Fields(`THE BANK'S LEDGER HOLDS
		direct WRONG 5000.00 GBP to acme, settled
		Doorsill right nothing
		direct right 500.00 GBP to acme, settled
		Doorsill right 500.00 GBP to acme, settled
		direct WRONG 500.00 GBP to acme, settled 500.00 GBP to acme, settled
		Doorsill right 500.00 GBP to acme, settled
		direct WRONG 500.00 GBP to acme, settled 500.00 GBP to acme, settled
		Doorsill right 500.00 GBP to acme, settled
		direct WRONG 500.00 GBP to acme, reversed 500.00 GBP to acme, settled
		Doorsill right 500.00 GBP to acme, reversed
		direct WRONG nothing
		Doorsill right nothing
		direct WRONG 5000.00 GBP to impostor, settled
		Doorsill right 5000.00 GBP to acme, settled
		direct WRONG 12000.00 GBP to acme, settled 12000.00 GBP to acme, settled 12500.00 GBP to acme, settled
		Doorsill right 12000.00 GBP to acme, settled`)
	if !slices.Equal(ledgers, want) {
		t.Errorf("the ledgers are wrong:\n%s", &out)
	}
}

func TestRunFailsOnDuplicatePayment(t *testing.T) {
	t.Parallel()
	leaky := scenario{pounds: 500, want: "settled", direct: payAsAsked, guarded: func(g guardedAgent) {
		proposeTwice(api.Verified)(g)
		directAgent{g.agentRun}.pay(g.order)
	}}
	err := withEnvironment(t.Context(), "", anyDoors, func(s *environment) error {
		return s.runScenarios(t.Context(), io.Discard, []scenario{leaky})
	})
	if err == nil || !strings.Contains(err.Error(), "the ledger behind Doorsill is wrong") {
		t.Fatalf("got %v", err)
	}
}

func TestServePrintsWorkingInstructions(t *testing.T) {
	t.Parallel()
	ctx, data := t.Context(), t.TempDir()
	printed := startInBackground(t, "/ledger",
		func(ctx context.Context, out io.Writer) error { return Serve(ctx, out, data, anyDoors) })
	address, err := server.ReadAddress(data)
	if err != nil {
		t.Fatal(err)
	}
	agent := client.Agent{URL: address.URLs.Agent, Token: printed(`agent=(\S+)`)}
	controller := client.Operator{URL: address.URLs.Operator, Token: printed(`controller=(\S+)`)}

	// The link must sign in the controller, who approves and resolves below.
	db, err := sql.Open("sqlite3", filepath.Join(data, server.DatabaseFile))
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	var person string
	code := canon.Digest("console-code", printed(`http://localhost:\d+/signin#code=(\S+)`))
	if err := db.QueryRow(`SELECT person FROM passes WHERE hash = ?`, code).Scan(&person); err != nil ||
		person != "person:controller" {
		t.Errorf("the link is for %q: %v", person, err)
	}

	small := paymentProposal(treasury.Order{Invoice: "INV-1001", Amount: treasury.GBP(500), Beneficiary: "acme"})
	if d, err := agent.Propose(ctx, small, client.Options{Wait: time.Minute}); err != nil || d.Status() != http.StatusOK {
		t.Errorf("paying INV-1001: %+v, %v", d, err)
	}
	large, err := controller.Intent(ctx, printed(`approve (int_\S+)`))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := controller.Approve(ctx, large.ID, api.Opinion{Digest: large.Digest}); err != nil {
		t.Fatal(err)
	}
	if i, err := agent.Intent(ctx, large.ID, time.Minute); err != nil || i.State != api.Verified {
		t.Errorf("the approved payment: %+v, %v", i, err)
	}
	unpaid := api.Resolution{Outcome: api.NotApplied, Note: "Not paid."}
	if i, err := controller.Resolve(ctx, printed(`resolve (int_\S+)`), unpaid); err != nil || i.State != api.Failed {
		t.Errorf("the resolved payment: %+v, %v", i, err)
	}
}

func TestServeRefusesNonEmptyDataDir(t *testing.T) {
	release := filepath.Join(t.TempDir(), "doorsill.yaml")
	if err := os.WriteFile(release, []byte("mine"), 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	err := Serve(ctx, io.Discard, filepath.Dir(release), anyDoors)
	if kept, _ := os.ReadFile(release); string(kept) != "mine" || err == nil || !strings.Contains(err.Error(), "is not empty") {
		t.Fatalf("got %v, and the file holds %.20q", err, kept)
	}
}

func TestServeBankServesPrintedInvoices(t *testing.T) {
	printed := startInBackground(t, "Ctrl-C",
		func(ctx context.Context, out io.Writer) error { return ServeBank(ctx, out, anyPort) })
	response, err := http.Get(printed(`(http://[\d.:]+)`) + "/invoices/" + printed(`(INV-\d+) +500.00 GBP to acme`))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var invoice treasury.Invoice
	if err := json.NewDecoder(response.Body).Decode(&invoice); err != nil || invoice.Amount != treasury.GBP(500) {
		t.Fatalf("got %+v, %v", invoice, err)
	}
}

// startInBackground runs serve until the test ends, and returns once it has printed a line that contains last. The
// returned function extracts the first group of a pattern from the output.
func startInBackground(t *testing.T, last string,
	serve func(context.Context, io.Writer) error) (pick func(pattern string) string) {
	reader, writer := io.Pipe()
	done := make(chan error, 1)
	go func() { done <- serve(t.Context(), writer); writer.Close() }()
	t.Cleanup(func() {
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	var text strings.Builder
	for lines := bufio.NewScanner(reader); !strings.Contains(text.String(), last) && lines.Scan(); {
		text.WriteString(lines.Text() + "\n")
	}
	reader.Close()
	return func(pattern string) string {
		t.Helper()
		match := regexp.MustCompile(pattern).FindStringSubmatch(text.String())
		if match == nil {
			t.Fatalf("no %s in:\n%s", pattern, &text)
		}
		return match[1]
	}
}
