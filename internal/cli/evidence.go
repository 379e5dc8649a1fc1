package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
)

func (a *app) evidenceCommand() *cobra.Command {
	return commandGroup("evidence", "Export, check and erase the record",
		a.evidenceExportCommand(), a.evidenceKeyCommand(), a.evidenceCheckpointCommand(), a.evidenceVerifyCommand(), a.evidenceReceiptsCommand(), a.evidenceEnvelopeCommand(), a.evidenceFeedCommand(), a.evidenceProvCommand(), a.evidenceEraseCommand())
}

func (a *app) evidenceExportCommand() *cobra.Command {
	c := &cobra.Command{
		Use:     "export",
		Short:   "Write the whole record as JSON Lines: every event, then a signed checkpoint",
		Example: "  doorsill evidence export > record.jsonl",
	}
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, _ []string) error {
		return a.copyToStdout(func() (io.ReadCloser, error) { return withoutTimeout(o).Export(ctx) })
	})
}

func (a *app) evidenceReceiptsCommand() *cobra.Command {
	c := &cobra.Command{
		Use:               "receipts ID",
		Short:             "Write one intent's signed receipts and its events with their proofs, and no other's",
		Example:           "  doorsill evidence receipts ID > receipts.jsonl\n  doorsill evidence verify receipts.jsonl --key KEY",
		ValidArgsFunction: a.completeIntents(""),
	}
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, args []string) error {
		return a.copyToStdout(func() (io.ReadCloser, error) { return o.Receipts(ctx, args[0]) })
	})
}

// copyToStdout copies signed bytes to stdout. They cannot be made safe for a terminal and still verify.
func (a *app) copyToStdout(open func() (io.ReadCloser, error)) error {
	if isTerminal(a.Stdout) {
		return usageErrorf("this is meant for a file or a pipe; add > FILE")
	}
	lines, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = lines.Close() }()
	counted := a.newProgressReader(lines, "exported", 0)
	defer counted.clear()
	if _, err := io.Copy(a.Stdout, counted); err != nil {
		return fmt.Errorf("it broke off, so what was written is incomplete: %w", err)
	}
	return nil
}

func (a *app) evidenceKeyCommand() *cobra.Command {
	c := &cobra.Command{Use: "key", Short: "Print the key that verifies this record; --json has the older ones too"}
	return a.runWithRecord(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.VerifierKeys(ctx)
		return a.reply(got, err, func() { a.out.Unwrapped("%s", append(got.Keys, "")[0]) })
	})
}

func (a *app) evidenceCheckpointCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print the signed head of the log",
		Long: `Print the signed head of the log. Keep it where Doorsill's operators cannot change
it: it later shows that nothing up to now has been cut or rewritten.`,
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
		Short: "Print events as CloudEvents, one a line, without their content",
		Long:  "Print events as CloudEvents, one a line, without their content. Each has a\nsequence, which --after takes in order to go on from there.",
	}
	page := client.Page{Limit: 500}
	c.Flags().StringVar(&page.After, "after", "", "the `sequence` of the last event that you have")
	follows := c.Flags().BoolP("follow", "f", false, "wait for more")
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
		Short:   "Write the record, or one intent, as W3C PROV-JSON without its content",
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
		for _, entry := range entries {
			err = cmp.Or(err, prov.Add(entry))
		}
		if err != nil {
			return err
		}
		return cmp.Or(prov.Close(), w.Flush())
	})
}
