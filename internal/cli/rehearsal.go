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
	c.ValidArgsFunction = anyFile
	return a.does(c, func(ctx context.Context, args []string) error { return a.unproved(work(ctx, args)) })
}

// unproved writes, under --json, the failure that kept a command from its report. A problem is left to [app.finish].
func (a *app) unproved(err error) error {
	if err == nil || !a.json || errors.As(err, new(exit)) || errors.As(err, new(*api.Problem)) {
		return err
	}
	if faults, is := errors.AsType[yamlfile.Faults](err); is {
		a.out.JSON(checked{Faults: faults})
		return exitFailed
	}
	a.out.JSON(map[string]any{"ok": false, "error": err.Error()})
	return err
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
