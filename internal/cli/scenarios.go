package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
)

// scenarioRun is a release with the results of running its scenarios.
type scenarioRun struct {
	release *release.Release
	stage   *assure.Sandbox
	report  *assure.Report
}

// runCheck is setRun for commands that test a release. With --json, their errors are printed as JSON too.
func (a *app) runCheck(c *cobra.Command, work func(context.Context, []string) error) *cobra.Command {
	a.configFlag(c)
	a.jsonFlag(c)
	c.ValidArgsFunction = completeFiles
	return a.setRun(c, func(ctx context.Context, args []string) error { return a.reportFailureAsJSON(work(ctx, args)) })
}

// reportFailureAsJSON prints, if --json is set, the error that prevented a command's report. API problems are left to
// [app.reportError].
func (a *app) reportFailureAsJSON(err error) error {
	if err == nil || !a.json || errors.As(err, new(exitCode)) || errors.As(err, new(*api.Problem)) {
		return err
	}
	if faults, ok := errors.AsType[yamlfile.Diagnostics](err); ok {
		a.out.JSON(checkReport{Faults: faults})
		return exitFailed
	}
	a.out.JSON(map[string]any{"ok": false, "error": err.Error()})
	return err
}

// runWithScenarios makes a command run the release's scenarios first. Its arguments, if any, name the scenario files.
func (a *app) runWithScenarios(c *cobra.Command, work func(context.Context, scenarioRun) error) *cobra.Command {
	return a.runCheck(c, func(ctx context.Context, paths []string) error { return a.withScenarios(ctx, paths, work) })
}

func (a *app) withScenarios(ctx context.Context, paths []string, work func(context.Context, scenarioRun) error) error {
	r, err := a.loadRelease()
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
	stage, err := assure.NewSandbox(ctx, r)
	if err != nil {
		return err
	}
	defer stage.Close()
	report, err := stage.Test(ctx, scenarios)
	if errors.Is(err, assure.ErrNoScenarios) {
		where := cmp.Or(commaList(paths), filepath.Join(filepath.Dir(a.config), assure.Folder))
		return withHint(fmt.Errorf("%w in %s, so nothing was tested", err, where),
			"`doorsill init DIR` creates a release with example scenarios.")
	} else if err != nil {
		return err
	}
	return work(ctx, scenarioRun{r, stage, report})
}

func exitUnless(ok bool) error {
	if ok {
		return nil
	}
	return exitFailed
}

// showCoverageGaps lists the failing scenarios, and the change actions that no passing scenario covers.
func (out printer) showCoverageGaps(r scenarioRun, uncovered []string) {
	for _, s := range r.report.Scenarios {
		if s.Failure != nil {
			out.showScenarioResult(s)
		}
	}
	if len(uncovered) > 0 {
		out.Line("Not covered by any passing scenario: %s.", commaList(uncovered))
	}
}
