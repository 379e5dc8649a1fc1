package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
)

func (a *app) evidence() *cobra.Command {
	return group("evidence", "Export, check and erase the record",
		a.export(), a.verifierKey(), a.checkpoint(), a.verify(), a.receipts(), a.envelope(), a.feed(), a.prov(), a.erase())
}

// asAuditor is for a command that reads the record, which a wrap's folder keeps while its server is stopped.
func (a *app) asAuditor(c *cobra.Command, work func(context.Context, client.Operator, []string) error) *cobra.Command {
	return a.does(a.serverFlags(c), func(ctx context.Context, args []string) error {
		return a.atRecord(ctx, func(o client.Operator) error { return work(ctx, o, args) })
	})
}

func (a *app) atRecord(ctx context.Context, work func(client.Operator) error) error {
	if err := a.wake(ctx); err != nil {
		return err
	}
	return a.at(operatorDoor, func(d client.Door) error { return work(client.Operator(d)) })
}

// unhurried lets a reply take as long as it is.
func unhurried(o client.Operator) client.Operator {
	o.HTTP.Timeout = 0
	return o
}

func (a *app) export() *cobra.Command {
	c := &cobra.Command{
		Use:     "export",
		Short:   "Write the whole record as JSON Lines: every event, then a signed checkpoint",
		Example: "  doorsill evidence export > record.jsonl",
	}
	return a.asAuditor(c, func(ctx context.Context, o client.Operator, _ []string) error {
		return a.save(func() (io.ReadCloser, error) { return unhurried(o).Export(ctx) })
	})
}

func (a *app) receipts() *cobra.Command {
	c := &cobra.Command{
		Use:               "receipts ID",
		Short:             "Write one intent's signed receipts and its events with their proofs, and no other's",
		Example:           "  doorsill evidence receipts ID > receipts.jsonl\n  doorsill evidence verify receipts.jsonl --key KEY",
		ValidArgsFunction: a.completeIntents(""),
	}
	return a.asAuditor(c, func(ctx context.Context, o client.Operator, args []string) error {
		return a.save(func() (io.ReadCloser, error) { return o.Receipts(ctx, args[0]) })
	})
}

// save copies signed bytes to stdout. They cannot be made safe for a terminal and still verify.
func (a *app) save(open func() (io.ReadCloser, error)) error {
	if isTerminal(a.Stdout) {
		return usage("this is meant for a file or a pipe; add > FILE")
	}
	lines, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = lines.Close() }()
	counted := a.progress(lines, "exported", 0)
	defer counted.end()
	if _, err := io.Copy(a.Stdout, counted); err != nil {
		return fmt.Errorf("it broke off, so what was written is incomplete: %w", err)
	}
	return nil
}

// openExport opens a file, or stdin for -, with progress.
func (a *app) openExport(path, doing string) (_ io.Reader, done func(), err error) {
	if path == "-" {
		counted := a.progress(a.Stdin, doing, 0)
		return counted, counted.end, nil
	}
	f, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	var size int64
	if info, err := f.Stat(); err == nil {
		size = info.Size()
	}
	counted := a.progress(f, doing, size)
	return counted, func() { counted.end(); _ = f.Close() }, nil
}

func (a *app) verifierKey() *cobra.Command {
	c := &cobra.Command{Use: "key", Short: "Print the key that verifies this record; --json has the older ones too"}
	return a.asAuditor(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.VerifierKeys(ctx)
		return a.reply(got, err, func() { a.out.Whole("%s", append(got.Keys, "")[0]) })
	})
}

func (a *app) checkpoint() *cobra.Command {
	c := &cobra.Command{
		Use:   "checkpoint",
		Short: "Print the signed head of the log",
		Long: `Print the signed head of the log. Keep it where Doorsill's operators cannot change
it: it later shows that nothing up to now has been cut or rewritten.`,
		Example: "  doorsill evidence checkpoint > kept.txt",
	}
	return a.asAuditor(c, func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Checkpoint(ctx)
		return a.reply(got, err, func() {
			for line := range strings.Lines(got.Checkpoint) {
				a.out.Whole("%s", strings.TrimSuffix(line, "\n"))
			}
		})
	})
}

func (a *app) feed() *cobra.Command {
	c := &cobra.Command{
		Use:   "feed",
		Short: "Print events as CloudEvents, one a line, without their content",
		Long:  "Print events as CloudEvents, one a line, without their content. Each has a\nsequence, which --after takes in order to go on from there.",
	}
	page := client.Page{Limit: 500}
	c.Flags().StringVar(&page.After, "after", "", "the `sequence` of the last event that you have")
	follows := c.Flags().BoolP("follow", "f", false, "wait for more")
	return a.asAuditor(c, func(ctx context.Context, o client.Operator, _ []string) error {
		for wait := time.Duration(0); a.out.Err() == nil; {
			got, err := o.Feed(ctx, page, wait)
			if err != nil || len(got.Events) == 0 && !*follows {
				return err
			}
			for _, event := range got.Events {
				a.out.Whole("%s", event)
			}
			if page.After = got.Next; *follows {
				wait = time.Minute
			}
		}
		return nil
	})
}

func (a *app) prov() *cobra.Command {
	c := &cobra.Command{
		Use:     "prov [ID]",
		Short:   "Write the record, or one intent, as W3C PROV-JSON without its content",
		Example: "  doorsill evidence prov > record.prov.json\n  doorsill evidence prov ID --from record.jsonl",
	}
	from := a.fromFlags(c)
	return a.does(a.serverFlags(c), func(ctx context.Context, args []string) (err error) {
		w := bufio.NewWriter(a.Stdout)
		prov := evidence.Prov{To: w}
		var entries []evidence.Entry
		if len(args) == 0 {
			err = from.each(ctx, "", prov.Add)
		} else {
			_, entries, err = from.story(ctx, args[0])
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
