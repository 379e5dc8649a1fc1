package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure"
)

func (a *app) releasePushCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "push [FILE...]",
		Short: "Upload a release to the server, and run its scenarios",
		Long: `Upload a release to the server without activating it, and print its id on stdout. The server runs
the scenarios in the given files or folders, or by default in the scenarios folder next to the
release. Exits 1 if a scenario fails.

Credentials are not uploaded. Each server resolves env and file() itself, and a release that
contains a literal credential is refused.`,
		Example:           "  id=$(doorsill release push --note 'two controllers above 10000 GBP')",
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	a.configFlag(c)
	note := noteFlag(c)
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, paths []string) error {
		push, digest, err := a.buildPush(paths)
		if err != nil {
			return err
		}
		push.Note = note.Note
		got, err := o.PushRelease(ctx, push)
		if err != nil {
			return err
		}
		a.show(got, func() {
			a.errOut.showReleaseDetails(got, false)
			a.out.Unwrapped("%s", got.Manifest.ID)
		})
		if played := got.Manifest.Scenarios; played != nil && played.Failed != nil {
			return withHint(fmt.Errorf("the release is stored, but %s failed on the server",
				count(len(played.Failed), "scenario")), "`doorsill test` says why.")
		} else if got.Manifest.Release != digest {
			return withHint(errors.New("the release is stored, but the server interprets it differently"),
				"Use the same version of doorsill as the server.")
		}
		return nil
	})
}

// buildPush collects the release and its scenarios. It validates them locally, because the server's errors could not
// point to lines in the user's files.
func (a *app) buildPush(paths []string) (push api.Push, digest string, err error) {
	r, err := a.loadRelease()
	if err != nil {
		return push, "", err
	}
	defer r.Close()
	if r.InlineCredentials != nil {
		return push, "", r.InlineCredentials
	}
	files, err := assure.Find(a.config, paths...)
	if err == nil {
		_, err = assure.Load(r, files)
	}
	for _, f := range files {
		push.Scenarios = append(push.Scenarios, api.ScenarioFile{Name: filepath.Base(f.Name), Text: f.Text})
	}
	push.Files = r.Files
	return push, r.Digest, err
}
