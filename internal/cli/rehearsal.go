package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
)

// scenarioRun is a release's scenarios, once they have been played.
type scenarioRun struct {
	release *release.Release
	stage   *assure.Stage
	report  *assure.Report
}

// runCheck gives a command of the proving kind its work. Under --json, a failure of that is JSON too.
func (a *app) runCheck(c *cobra.Command, work func(context.Context, []string) error) *cobra.Command {
	a.configFlag(c)
	a.jsonFlag(c)
	c.ValidArgsFunction = completeFiles
	return a.setRun(c, func(ctx context.Context, args []string) error { return a.reportFailureAsJSON(work(ctx, args)) })
}

// reportFailureAsJSON writes, under --json, the failure that kept a command from its report. A problem is left to [app.reportError].
func (a *app) reportFailureAsJSON(err error) error {
	if err == nil || !a.json || errors.As(err, new(exitCode)) || errors.As(err, new(*api.Problem)) {
		return err
	}
	if faults, is := errors.AsType[yamlfile.Diagnostics](err); is {
		a.out.JSON(checkReport{Faults: faults})
		return exitFailed
	}
	a.out.JSON(map[string]any{"ok": false, "error": err.Error()})
	return err
}

// runWithScenarios gives a command the release's scenarios, played. Its arguments may name their files.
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
	stage, err := assure.NewStage(ctx, r)
	if err != nil {
		return err
	}
	defer stage.Close()
	report, err := stage.Test(ctx, scenarios)
	if errors.Is(err, assure.ErrNone) {
		where := cmp.Or(strings.Join(paths, ", "), filepath.Join(filepath.Dir(a.config), assure.Folder))
		return withHint(fmt.Errorf("%w in %s, so nothing is proved", err, where), "`doorsill init DIR` writes a release with some to start from.")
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

// showCoverageGaps shows the scenarios that fail, and the changes that no passing one makes.
func (a *app) showCoverageGaps(r scenarioRun, uncovered []string) {
	for _, s := range r.report.Scenarios {
		if s.Failure != nil {
			a.showScenarioResult(s)
		}
	}
	if len(uncovered) > 0 {
		a.out.Line("Not covered, since no passing scenario has their effect: %s.", strings.Join(uncovered, ", "))
	}
}
