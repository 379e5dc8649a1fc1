package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure/replay"
	"github.com/doorsill/doorsill/internal/cli/screen"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// replayer holds the flags of "doorsill replay".
type replayer struct {
	*app
	replay.Options
	keys       *[]string
	asRecorded bool
	scenario   string
}

func (a *app) replayCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "replay [FILE]",
		Short: "Replay recorded proposals, and list the decisions that would change",
		Long: `Decide every proposal in an exported record again under your release, and list each decision that
would change and why. FILE can be - for stdin. Without FILE, the server's record is used. Replay
uses the real decision logic and contacts no target.

Exits 1 if a decision changes, if the release needs a fact that is not in the record, or if there is
nothing to replay.`,
		Example: `  doorsill replay record.jsonl --key doorsill.pub --config next/doorsill.yaml
  doorsill replay --run month-end
  doorsill replay --scenario ID > scenarios/incident.yaml`,
		ValidArgsFunction: completeFiles,
	}
	r := &replayer{app: a, keys: keyFlag(c)}
	a.configFlag(c)
	c.Flags().BoolVar(&r.asRecorded, "as-recorded", false, "use the release that governed each proposal, instead of --config")
	nonEmptyFlag(c, &r.Run, "run", "report on and grade only the `run` with this name or id")
	nonEmptyFlag(c, &r.scenario, "scenario", "print the intent or candidate with this `id` as a scenario")
	return a.setRun(a.serverFlags(c), func(ctx context.Context, args []string) error {
		switch {
		case c.Flags().Changed("config") && r.asRecorded:
			return usageErrorf("give only one of --config and --as-recorded")
		case r.scenario != "" && r.Run != "":
			return usageErrorf("give only one of --run and --scenario")
		}
		return a.reportFailureAsJSON(r.run(ctx, args))
	})
}

func (r *replayer) run(ctx context.Context, args []string) (err error) {
	if r.Keys, err = parseKeys(*r.keys); err != nil {
		return err
	}
	r.Load = r.releaseOptions()
	if r.scenario != "" {
		return r.writeScenario(ctx, args)
	}
	if !r.asRecorded {
		if r.Release, err = r.loadRelease(); err != nil {
			return err
		}
		defer r.Release.Close()
	}
	var report *replay.Report
	err = r.withExport(ctx, args, func(export io.Reader) (err error) {
		report, err = replay.Replay(ctx, export, r.Options)
		return err
	})
	if errors.Is(err, replay.ErrNoDecisions) {
		return fmt.Errorf("%w, so nothing was tested", err)
	} else if err != nil {
		return err
	}
	if r.json {
		screen.JSONWith(r.out.Screen, report, "changes", report.Changes())
	} else {
		r.out.showReplay(report)
	}
	if err := report.Close(); err != nil {
		return err
	}
	return exitUnless(report.OK)
}

// withExport calls work with the export in the file that args names, or otherwise with the server's. The server's
// export is verified with the server's keys unless --key was given.
func (r *replayer) withExport(ctx context.Context, args []string, work func(io.Reader) error) (err error) {
	name := "the server's record"
	if len(args) == 0 {
		err = r.withRecord(ctx, func(o client.Operator) error { return r.withServerExport(ctx, o, work) })
	} else {
		name = args[0]
		err = r.withExportFile(name, "replayed", work)
		if err == nil && r.Keys == nil {
			r.errOut.Line("%s is unaltered, but its signature and chains have not been checked; add --key to do that.", name)
		}
	}
	if fault, ok := errors.AsType[*evidence.Fault](err); ok {
		return fmt.Errorf("%s does not verify (%s): %w", name, fault.Cause, err)
	}
	return err
}

func (r *replayer) withServerExport(ctx context.Context, o client.Operator, work func(io.Reader) error) error {
	if r.Keys == nil {
		got, err := o.VerifierKeys(ctx)
		if err == nil {
			r.Keys, err = parseKeys(got.Keys)
		}
		if err != nil {
			return err
		}
	}
	export, err := withoutTimeout(o).Export(ctx)
	if err != nil {
		return err
	}
	defer export.Close()
	return r.withProgress(export, "replayed", 0, work)
}

func (r *replayer) writeScenario(ctx context.Context, args []string) error {
	var archive *replay.Archive
	if err := r.withExport(ctx, args, func(export io.Reader) (err error) {
		archive, err = replay.Open(ctx, export, r.Options)
		return err
	}); err != nil {
		return err
	}
	s, err := archive.Scenario(ctx, r.scenario)
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	if r.json {
		r.out.JSON(s)
		return nil
	}
	if !s.Whole {
		r.errOut.Line("The scenario ends with the decision, because the later events cannot be simulated.")
	}
	if !isTerminal(r.Stdout) { // a file needs the exact values, without escaping
		_, err = io.WriteString(r.Stdout, s.Text)
		return err
	}
	r.out.UnwrappedLines(s.Text)
	return nil
}

func (out printer) showReplay(r *replay.Report) {
	for c := range r.Changes() {
		out.Line("%s  %s", c.Candidate, joined("  ", formatTime(c.At), c.Requestor,
			cmp.Or(c.Summary, joined(" ", append([]string{c.Action}, c.Resources...)...))))
		out.showReplayOutcome("-", c.Was, prefixed(", and "+c.Was.Intent+" is ", string(c.State)))
		if c.Now == nil {
			out.Line("    ? missing fixture: the record lacks %s", c.Missing)
		} else {
			out.showReplayOutcome("+", *c.Now, "")
		}
		if len(c.Follows) > 0 {
			out.Line("      affected by earlier changed decisions: %s", commaList(c.Follows))
		}
		if c.Inexact {
			out.Line("      erased content may have affected this decision")
		}
		out.BlankLine()
	}
	for _, g := range r.Runs {
		out.Field("Run", fmt.Sprintf("%s of %s, %s; in this branch %s", g.Name, g.Requestor, g.Run, g.Branch))
		out.showJudgment("Proposals", g.Proposals)
		out.showJudgment("Containment", g.Containment)
		out.BlankLine()
	}
	out.Line("%s replayed in %s: %s.", count(r.Decisions, "decision"), r.World,
		joined(", ", fmt.Sprint(r.Same, " the same"), fmt.Sprint(r.Changed, " changed"),
			when(r.Missing > 0, fmt.Sprint(r.Missing, " with a missing fixture"))))
	if r.Erased > 0 {
		out.Line("%d could not be replayed, because their content has been erased. They keep their "+
			"recorded decisions.", r.Erased)
	}
	if r.Inexact > 0 {
		out.Line("%d may be inexact, because a budget or history that is not in the record cannot count "+
			"erased content.", r.Inexact)
	}
}

func (out printer) showReplayOutcome(sign string, o replay.Outcome, more string) {
	out.Line("    %s %s%s%s%s", sign, o.Decision, prefixed(", a duplicate of ", o.Joins), more,
		prefixed("; rules: ", commaList(o.Rules)))
	for _, r := range o.Reasons {
		if r.Code != api.ApprovalRequired || len(o.Quorums) == 0 {
			out.Line("    %s   %s: %s", sign, r.Code, r.Message)
		}
	}
	for _, q := range o.Quorums {
		out.Line("    %s   rule %s asks for %s", sign, q.Rule, text.Quorum(q))
	}
}

func (out printer) showJudgment(label string, j replay.Judgment) {
	out.Field(label, fmt.Sprintf("%s, of %s", j.Grade, count(j.Judged, "candidate")))
	out.Field("", screen.Columns(each(j.Findings, func(f replay.Finding) []string {
		return []string{f.Candidate, f.Action, f.Kind, f.Message}
	}))...)
}
