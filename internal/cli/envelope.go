package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure/envelope"
)

func (a *app) envelopeCheckCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "check FILE",
		Short: "Check whether the action in an envelope may be sent, offline",
		Long: `Evaluate an envelope (the output of "doorsill evidence envelope") against a release, and print
ALLOW, DENY or PAUSE with all the reasons. No server or target is contacted.

Exits 0 for ALLOW, 3 for PAUSE and 4 for DENY.`,
		Example: "  doorsill envelope check intent.json --at gate --case case.json",
	}
	var caseFile string
	at := c.Flags().String("at", "now",
		"evaluate as of this `time`: now, gate (when it first passed the gate), or an RFC 3339 time")
	nonEmptyFlag(c, &caseFile, "case", "a `file` with the intent's case, from \"doorsill cases show --json\"")
	return a.runCheck(c, func(ctx context.Context, args []string) error {
		text, err := readText(args[0])
		if err != nil {
			return err
		}
		e, err := envelope.Parse([]byte(text))
		if err != nil {
			return fmt.Errorf("%s is not an envelope: %w", args[0], err)
		}
		asOf, err := time.Parse(time.RFC3339, *at)
		switch sent := e.Evidence.Attempts; {
		case *at == "now":
			asOf = time.Now().UTC()
		case *at == "gate" && len(sent) > 0:
			asOf = sent[0].GatedAt
		case *at == "gate":
			return usageErrorf("the intent has never passed the gate; omit --at")
		case err != nil:
			return usageErrorf("--at must be now, gate, or a time such as 2030-01-07T09:00:00Z")
		}
		var file *api.CaseFile
		if caseFile != "" {
			if file, err = a.loadCase(ctx, "@"+strings.TrimPrefix(caseFile, "@")); err != nil {
				return err
			}
		}
		r, err := a.loadRelease()
		if err != nil {
			return err
		}
		defer r.Close()
		f := envelope.Check(r, e, file, asOf)
		a.show(f, func() {
			a.out.Line("%s", f.Verdict)
			a.out.Field("Reasons", reasonLines(f.Reasons)...)
			a.out.Field("As of", formatTime(f.At))
			a.out.Field("Not checked", f.Unchecked...)
			if *at == "now" && e.State.State.Done() {
				a.errOut.Line("To check whether it was allowed when it was sent, add --at gate.")
			}
		})
		return map[string]error{envelope.Pause: exitOpen, envelope.Deny: exitRefused}[f.Verdict]
	})
}
