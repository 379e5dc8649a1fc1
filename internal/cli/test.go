package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/source"
)

// rehearsal is a release's scenarios, once they have been played.
type rehearsal struct {
	release *release.Release
	stage   *assure.Stage
	report  *assure.Report
}

// proves gives a command of the proving kind its work. Under --json, a failure of that is JSON too.
func (a *app) proves(c *cobra.Command, work func(context.Context, []string) error) *cobra.Command {
	a.configFlag(c)
	a.jsonFlag(c)
	c.ValidArgsFunction = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault)
	return a.does(c, func(ctx context.Context, args []string) error {
		err := work(ctx, args)
		if faults, is := errors.AsType[source.Faults](err); is && a.json {
			a.out.JSON(checked{Faults: faults})
			return exitFailed
		} else if err != nil && a.json && !errors.As(err, new(exit)) {
			a.out.JSON(map[string]any{"ok": false, "error": err.Error()})
		}
		return err
	})
}

// rehearses gives a command the release's scenarios, played. Its arguments may name their files.
func (a *app) rehearses(c *cobra.Command, work func(context.Context, rehearsal) error) *cobra.Command {
	return a.proves(c, func(ctx context.Context, paths []string) error { return a.rehearse(ctx, paths, work) })
}

func (a *app) rehearse(ctx context.Context, paths []string, work func(context.Context, rehearsal) error) error {
	r, err := a.load()
	if err != nil {
		return err
	}
	defer r.Close()
	files, err := assure.Find(a.config, paths...)
	if err != nil {
		return err
	}
	scenarios, err := assure.Load(r, files)
	if err != nil {
		return err
	}
	stage, err := assure.NewStage(ctx, r)
	if err != nil {
		return err
	}
	defer stage.Close()
	report, err := stage.Test(ctx, scenarios)
	if errors.Is(err, assure.ErrNone) {
		where := cmp.Or(strings.Join(paths, ", "), filepath.Join(filepath.Dir(a.config), assure.Folder))
		return hint(fmt.Errorf("%w in %s, so nothing is proved", err, where), "`doorsill init DIR` writes a release with some to start from.")
	} else if err != nil {
		return err
	}
	return work(ctx, rehearsal{r, stage, report})
}

func passing(ok bool) error {
	if ok {
		return nil
	}
	return exitFailed
}

func (a *app) test() *cobra.Command {
	c := &cobra.Command{
		Use:   "test [FILE...]",
		Short: "Play a release's scenarios against a simulated world",
		Long: `Play the scenarios in these files or folders, or else in the folder scenarios beside
the release. They run the real kernel, and reach no other system. It exits 1 if one
fails, if a call has no fixture, or if there are none.`,
		Example: "  doorsill test --junit report.xml",
	}
	var junit string
	c.Flags().Var(filled{&junit}, "junit", "also write JUnit XML to this `file`")
	return a.rehearses(c, func(_ context.Context, r rehearsal) error {
		a.show(r.report, func() {
			for _, s := range r.report.Scenarios {
				a.showResult(s)
			}
			a.out.Gap()
			if len(r.report.Unproposed) > 0 {
				a.out.Line("No scenario proposes %s.", strings.Join(r.report.Unproposed, ", "))
			}
			a.out.Line("%s passed, and %d failed.", count(r.report.Passed, "scenario"), r.report.Failed)
		})
		if junit != "" {
			if err := os.WriteFile(junit, r.report.JUnit(), 0o666); err != nil {
				return err
			}
		}
		return passing(r.report.OK)
	})
}

func (a *app) showResult(s assure.Result) {
	if s.Failure == nil {
		a.out.Line("ok    %s", s.Name)
		return
	}
	a.out.Line("FAIL  %s", s.Name)
	a.out.Whole("%s:%d: %s", s.File, s.Failure.Line, s.Failure.Step)
	for _, line := range s.Failure.Lines() {
		a.out.Whole("    %s", line)
	}
}

// showGaps shows the scenarios that fail, and the changes that no passing one makes.
func (a *app) showGaps(r rehearsal, uncovered []string) {
	for _, s := range r.report.Scenarios {
		if s.Failure != nil {
			a.showResult(s)
		}
	}
	if len(uncovered) > 0 {
		a.out.Line("Not covered, since no passing scenario has their effect: %s.", strings.Join(uncovered, ", "))
	}
}
