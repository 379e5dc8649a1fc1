package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	"github.com/doorsill/doorsill/internal/server"
)

// Serve runs the scenarios, prints commands to try, and keeps serving until ctx ends. The data folder must be new or
// empty. If data is "", a temporary folder is used.
func Serve(ctx context.Context, out io.Writer, data string, listen server.Doors) error {
	return withEnvironment(ctx, data, listen, func(s *environment) error {
		if err := s.runScenarios(ctx, out, scenarios); err != nil {
			return err
		}
		// Restart with the example's normal timeouts for interactive use.
		if err := s.start(ctx, treasury.Release); err != nil {
			return err
		}
		if err := s.printInstructions(ctx, out); err != nil {
			return err
		}
		<-ctx.Done()
		return nil
	})
}

// instructionsText has no shell comments among its commands, because zsh rejects them when they are pasted.
const instructionsText = `
Doorsill and the bank are still running, until Ctrl-C. One payment waits for approval and
two are in doubt. Decide them in the console, as the controller:

  {link}

For the commands below, first paste this in another terminal:

  {path}export DOORSILL_DATA={data}
  agent={agent}
  controller={controller}

The link above works once, within ten minutes. Get another, or sign in as the admin, who
can also grant and revoke:

  doorsill console --token $controller
  doorsill console

Pay an invoice. However often you repeat this, it is paid once:

  doorsill propose payment.release --token $agent invoice=INV-1001 amount="500 GBP" beneficiary=acme

Make the bank lose a reply. The answer comes after the timeout, in ten seconds:

  curl -sS -X POST {bank}/faults/INV-1003/reply-lost
  curl -sS {door}/v0/intents -H "Authorization: Bearer $agent" \
    -H 'Content-Type: application/json' -d '{"action": "payment.release",
    "args": {"invoice": "INV-1003", "amount": "750 GBP", "beneficiary": "globex"}}'

Approve a large payment that is waiting for a controller:

  doorsill intents approve {waiting} --token $controller

Inspect the intent that got a success reply but no payment, and resolve it:

  doorsill intents show {escalated}
  doorsill intents resolve {escalated} --outcome not_applied --note "Not paid."

Compare what Doorsill knows with what the bank holds:

  doorsill intents list
  curl -sS '{bank}/ledger?invoice=INV-1003'
`

// printInstructions prints commands to try. It first proposes a payment that needs approval, so that every command can
// name a real intent.
func (s *environment) printInstructions(ctx context.Context, out io.Writer) error {
	agent, err := s.newAgent(ctx, "person:clerk")
	if err != nil {
		return err
	}
	large := paymentProposal(treasury.Order{Invoice: "INV-1002", Amount: treasury.GBP(5000), Beneficiary: "acme"})
	waiting, err := agent.Propose(ctx, large, client.Options{Wait: time.Minute})
	if err != nil {
		return err
	}
	if waiting.Intent == nil {
		return fmt.Errorf("INV-1002 is %s: %v", waiting.Decision, waiting.Reasons)
	}
	escalated, err := s.findUnpaidIntent(ctx)
	if err != nil {
		return err
	}
	link, err := s.controller.ConsoleLink(ctx, "")
	if err != nil {
		return err
	}
	_, err = strings.NewReplacer(
		"{link}", link.URL,
		"{path}", pathLine(), "{data}", shellQuote(s.data), "{bank}", s.url, "{door}", agent.URL,
		"{agent}", agent.Token, "{controller}", s.controller.Token, "{waiting}", waiting.Intent.ID, "{escalated}", escalated,
	).WriteString(out, instructionsText)
	return err
}

// findUnpaidIntent finds the intent that the bank accepted and never paid.
func (s *environment) findUnpaidIntent(ctx context.Context) (id string, err error) {
	page, err := s.admin().Intents(ctx, string(api.Escalated), client.Page{})
	for _, i := range page.Intents {
		if slices.Contains(reasonCodes(i.Reasons), string(api.EvidenceRanOut)) {
			return i.ID, nil
		}
	}
	return "", errors.Join(errors.New("no intent was escalated for lack of evidence"), err)
}

// pathLine returns a shell line that adds this program to PATH if it is not there, as under "go run".
func pathLine() string {
	self, err := os.Executable()
	if found, _ := exec.LookPath("doorsill"); err != nil || found == self {
		return ""
	}
	return "export PATH=" + shellQuote(filepath.Dir(self)) + `:"$PATH"` + "\n  "
}

func shellQuote(word string) string { return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'" }
