package cli

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/evidence"
)

func (a *app) evidenceVerifyCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "verify FILE",
		Short: "Verify an export or receipts, offline",
		Long: `Verify an export or receipts without a server. FILE can be - for stdin. The report shows separately
whether the file is unaltered, signed by your key and complete, and whether every attempt has its
candidate, decision, approvals and gate. Exits 1 at the first problem.`,
		Example:           "  doorsill evidence verify record.jsonl --key \"$(cat doorsill.pub)\" --checkpoint kept.txt",
		ValidArgsFunction: completeFiles,
	}
	keys := keyFlag(c)
	kept := c.Flags().StringArray("checkpoint", nil, "a `file` with checkpoints that you saved earlier; repeatable")
	requireFlags(c, "key")
	a.jsonFlag(c)
	return a.setRun(c, func(_ context.Context, args []string) (err error) {
		var v evidence.Verifier
		if v.Keys, err = parseKeys(*keys); err != nil {
			return err
		}
		for _, path := range *kept {
			text, err := readText(path)
			if err != nil {
				return err
			}
			v.Kept += text + "\n"
		}
		var report evidence.Report
		err = a.withExportFile(args[0], "checked", func(export io.Reader) (err error) {
			report, err = v.Verify(export)
			return err
		})
		if report.Fault == nil && err != nil {
			return err
		}
		a.show(report, func() { a.out.showVerification(report) })
		if err != nil {
			return fmt.Errorf("%s does not verify (%s): %w", args[0], report.Fault.Cause, err)
		}
		return nil
	})
}

func (out printer) showVerification(r evidence.Report) {
	status := func(holds bool, yes string, failing ...evidence.Cause) string {
		switch {
		case holds:
			return "yes: " + yes
		case r.Fault != nil && slices.Contains(failing, r.Fault.Cause):
			return "NO"
		}
		return "not shown"
	}
	out.Field("Log", r.Origin)
	out.Field("Receipts of", r.Subject)
	out.Field("Unaltered", status(r.Unaltered, count(int(r.Events), "event")+
		when(r.Erased > 0, fmt.Sprintf("; the content of %d has been erased on the record", r.Erased)),
		evidence.Cut, evidence.Edited, evidence.Removed, evidence.Reordered, evidence.Added,
		evidence.ContentEdited, evidence.ContentRemoved, evidence.Rewritten))
	out.Field("Signed", status(r.Signed, "by a key that you gave", evidence.Foreign, evidence.BadSignature))
	complete := status(r.Complete, fmt.Sprintf("up to the %s of your checkpoint", count(int(r.Kept), "event")),
		evidence.Short, evidence.Forked)
	switch {
	case r.Complete || r.Fault != nil:
		out.Field("Complete", complete)
	case r.Subject != "":
		out.Field("Complete", "unproven: the signer says that these are all of its events, and only an export can show it")
	default:
		out.Field("Complete", "unproven: without --checkpoint, the signer may have left the newest events out")
	}
	out.Field("Chains", status(r.Chained,
		count(int(r.Attempts), "attempt")+", each with its candidate, decision, approvals and gate"+
			when(r.Passkeys > 0, "; "+count(int(r.Passkeys), "approval")+" signed by a passkey"+
				when(r.Subject != "", ", and only an export shows whose")), evidence.BrokenChain))
}
