package cli

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
)

func (a *app) evidenceCommand() *cobra.Command {
	return commandGroup("evidence", "Export, verify and erase the record (the audit log)",
		a.evidenceExportCommand(), a.evidenceKeyCommand(), a.evidenceCheckpointCommand(), a.evidenceVerifyCommand(),
		a.evidenceReceiptsCommand(), a.evidenceEnvelopeCommand(), a.evidenceFeedCommand(), a.evidenceProvCommand(),
		a.evidenceEraseCommand())
}

func (a *app) evidenceExportCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "export",
		Short:   "Export the record as JSON Lines, ending with a signed checkpoint",
		Example: "  doorsill evidence export > record.jsonl",
	}
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, _ []string) error {
		return a.copyToStdout(func() (io.ReadCloser, error) { return withoutTimeout(o).Export(ctx) })
	})
}

func (a *app) evidenceReceiptsCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "receipts ID",
		Short: "Export the signed receipts, events and proofs of one intent only",
		Example: "  doorsill evidence receipts ID > receipts.jsonl\n" +
			"  doorsill evidence verify receipts.jsonl --key KEY",
		ValidArgsFunction: a.completeIntents(""),
	}
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, args []string) error {
		return a.copyToStdout(func() (io.ReadCloser, error) { return o.Receipts(ctx, args[0]) })
	})
}

// copyToStdout copies signed data to stdout. It refuses a terminal, because escaping the data would break its
// signatures.
func (a *app) copyToStdout(open func() (io.ReadCloser, error)) error {
	if isTerminal(a.Stdout) {
		return usageErrorf("this output cannot go to a terminal; add > FILE, or pipe it")
	}
	lines, err := open()
	if err != nil {
		return err
	}
	defer lines.Close()
	return a.withProgress(lines, "exported", 0, func(lines io.Reader) error {
		if _, err := io.Copy(a.Stdout, lines); err != nil {
			return fmt.Errorf("the export was interrupted, so the output is incomplete: %w", err)
		}
		return nil
	})
}

func (a *app) evidenceKeyCommand() *cobra.Command {
	c := &cobra.Command{Use: "key", Short: "Print the public key that verifies the record; --json adds older keys"}
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.VerifierKeys(ctx)
		return a.reply(got, err, func() { a.out.Unwrapped("%s", append(got.Keys, "")[0]) })
	})
}

func (a *app) evidenceCheckpointCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print a signed checkpoint of the record",
		Long: `Print a signed checkpoint of the record. Store it where Doorsill's operators cannot change it. You
can use it later to prove that no event up to this point has been removed or rewritten.`,
		Example: "  doorsill evidence checkpoint > kept.txt",
	}
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Checkpoint(ctx)
		return a.reply(got, err, func() { a.out.UnwrappedLines(got.Checkpoint) })
	})
}

func (a *app) evidenceFeedCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "feed",
		Short: "Print events as CloudEvents, without their content",
		Long: `Print events as CloudEvents, one per line, without their content. To resume later, pass the last
event's sequence to --after.`,
	}
	page := client.Page{Limit: 500}
	c.Flags().StringVar(&page.After, "after", "", "start after the event with this `sequence`")
	follows := c.Flags().BoolP("follow", "f", false, "keep waiting for new events")
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, _ []string) error {
		for wait := time.Duration(0); a.out.Err() == nil; {
			got, err := o.Feed(ctx, page, wait)
			if err != nil || len(got.Events) == 0 && !*follows {
				return err
			}
			for _, event := range got.Events {
				a.out.Unwrapped("%s", event)
			}
			page.After = got.Next
			if *follows {
				wait = time.Minute
			}
		}
		return nil
	})
}

func (a *app) evidenceProvCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "prov [ID]",
		Short:   "Export the record or one intent as W3C PROV-JSON, without content",
		Example: "  doorsill evidence prov > record.prov.json\n  doorsill evidence prov ID --from record.jsonl",
	}
	from := a.recordSourceFlags(c)
	return a.setRun(a.serverFlags(c), func(ctx context.Context, args []string) (err error) {
		w := bufio.NewWriter(a.Stdout)
		prov := evidence.Prov{To: w}
		var entries []evidence.Entry
		if len(args) == 0 {
			err = from.forEachEntry(ctx, "", prov.Add)
		} else {
			_, entries, err = from.loadEnvelope(ctx, args[0])
		}
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if err := prov.Add(entry); err != nil {
				return err
			}
		}
		if err := prov.Close(); err != nil {
			return err
		}
		return w.Flush()
	})
}
