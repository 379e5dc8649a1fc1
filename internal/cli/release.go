package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/words"
)

func (a *app) release() *cobra.Command {
	return group("release", "Push, compare, try, activate and roll back releases",
		a.pushRelease(), a.listReleases(), a.showRelease(), a.diffReleases(), a.approveRelease(),
		a.rolls(&cobra.Command{
			Use: "shadow ID", Short: "Decide each live proposal under a release too, and count where it differs",
			Long: "Decide each live proposal under a release too, on what the live decision read. It calls\nnothing and changes nothing. `doorsill release status` says where it differs.",
		}, func(ctx context.Context, o client.Operator, args []string, note api.ReleaseNote) (api.Rollout, error) {
			return o.TryRelease(ctx, args[0], api.NewTrial{ReleaseNote: note})
		}),
		a.rolls(&cobra.Command{
			Use: "share ID PERCENT", Short: "Have a release govern a share of the requestors",
			Long:    "Have a release govern all that is proposed for some of the requestors. A larger share\nkeeps those of a smaller one. It must meet what the active release requires.",
			Example: "  doorsill release share rel_5d1c07a9e3b2f846 10",
		}, func(ctx context.Context, o client.Operator, args []string, note api.ReleaseNote) (api.Rollout, error) {
			share, err := strconv.Atoi(strings.TrimSuffix(args[1], "%"))
			if err != nil || share < 1 || share > 100 {
				return api.Rollout{}, usage("PERCENT must be a whole number from 1 to 100")
			}
			return o.TryRelease(ctx, args[0], api.NewTrial{ReleaseNote: note, Share: share})
		}),
		a.rolls(&cobra.Command{Use: "end-trial", Short: "End a shadow or a share"},
			func(ctx context.Context, o client.Operator, _ []string, note api.ReleaseNote) (api.Rollout, error) {
				return o.EndTrial(ctx, note)
			}),
		a.rolls(&cobra.Command{
			Use: "activate ID", Short: "Have a release govern, on every replica",
			Long: "Have a release govern, on every replica. From then on, --config replaces it neither\nat a start nor at a reload.",
		}, func(ctx context.Context, o client.Operator, args []string, note api.ReleaseNote) (api.Rollout, error) {
			return o.ActivateRelease(ctx, args[0], note)
		}),
		a.rolls(&cobra.Command{
			Use: "rollback", Short: "End a share, or else go back to the release before",
			Long: "End a share, or else go back to the release that was active before. It goes back one\nstep; activate any older release by its id.",
		}, func(ctx context.Context, o client.Operator, _ []string, note api.ReleaseNote) (api.Rollout, error) {
			return o.RollBack(ctx, note)
		}),
		a.releaseStatus(), a.releaseManifest(), a.verifyManifest(), a.unpin())
}

func noteFlag(c *cobra.Command) *api.ReleaseNote {
	var note api.ReleaseNote
	c.Flags().StringVar(&note.Note, "note", "", "why, for the record")
	return &note
}

func (a *app) pushRelease() *cobra.Command {
	c := &cobra.Command{
		Use:   "push [FILE...]",
		Short: "Have the server keep a release, and play its scenarios",
		Long: `Have the server keep a release, and play the scenarios in these files or folders, or
else in the folder scenarios beside it. It governs nothing yet. Its id is all that goes
to stdout. It exits 1 if a scenario fails.

No credential is sent: each server fills in env and file() itself, and a release that
spells one out is refused.`,
		Example:           "  id=$(doorsill release push --note 'two controllers above 10000 GBP')",
		ValidArgsFunction: cobra.FixedCompletions([]string{"yaml", "yml"}, cobra.ShellCompDirectiveFilterFileExt),
	}
	a.configFlag(c)
	note := noteFlag(c)
	return a.asPerson(a.serverFlags(c), func(ctx context.Context, o client.Operator, paths []string) error {
		push, digest, err := a.gather(paths)
		if err != nil {
			return err
		}
		push.Note = note.Note
		got, err := o.PushRelease(ctx, push)
		if err != nil {
			return err
		}
		a.show(got, func() {
			shown := *a
			shown.out = a.aside
			shown.describeRelease(got, false)
			a.out.Whole("%s", got.Manifest.ID)
		})
		if played := got.Manifest.Scenarios; played != nil && played.Failed != nil {
			return hint(fmt.Errorf("it is kept, but %s failed at the server", count(len(played.Failed), "scenario")), "`doorsill test` says why.")
		} else if got.Manifest.Release != digest {
			return hint(errors.New("it is kept, but means something else to the server than it does here"), "Run the server's version of doorsill.")
		}
		return nil
	})
}

// gather reads what is pushed, and refuses here what the server could not name the line of.
func (a *app) gather(paths []string) (push api.Push, digest string, err error) {
	r, err := a.load()
	if err != nil {
		return push, "", err
	}
	defer r.Close()
	if r.Withheld != nil {
		return push, "", r.Withheld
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

func (a *app) listReleases() *cobra.Command {
	c := &cobra.Command{Use: "list", Short: "List releases, newest first"}
	page := pageFlags(c)
	return a.asPerson(a.serverFlags(c), func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Releases(ctx, *page)
		return a.reply(got, err, func() {
			a.list("releases", []string{"ID", "STANDING", "AT", "BY", "SCENARIOS", "NOTE"}, each(got.Releases, func(r api.Release) []string {
				return []string{r.Manifest.ID, r.Standing, moment(r.Manifest.At), words.Bringer(r.Manifest.By), playedWords(r.Manifest.Scenarios), r.Note}
			}), got.Next)
		})
	})
}

func playedWords(p *api.Played) string {
	if p == nil {
		return "none"
	}
	return fmt.Sprint(p.Passed, " passed", when(p.Failed != nil, fmt.Sprintf(", %d failed", len(p.Failed))))
}

// named is the release that the arguments name, or else the active one.
func named(ctx context.Context, o client.Operator, args []string) (api.Release, error) {
	if len(args) > 0 {
		return o.Release(ctx, args[0])
	}
	report, err := o.Rollout(ctx)
	if err != nil {
		return api.Release{}, err
	}
	return o.Release(ctx, report.Rollout.Active)
}

func (a *app) showRelease() *cobra.Command {
	c := &cobra.Command{Use: "show [ID]", Short: "Show what a release is made of; with no id, the active one"}
	return a.asPerson(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := named(ctx, o, args)
		return a.reply(got, err, func() { a.describeRelease(got, true) })
	})
}

func (a *app) describeRelease(r api.Release, whole bool) {
	a.describeManifest(r.Manifest, whole)
	a.out.Field("Note", r.Note)
	a.out.Field("Standing", r.Standing)
	a.out.Field("Approved by", strings.Join(r.Approvers, ", "))
	a.out.Field("To govern", r.Unmet...)
}

func (a *app) describeManifest(m api.Manifest, whole bool) {
	a.out.WholeField("Release", m.ID)
	a.out.WholeField("Digest", m.Release)
	a.out.Field(map[bool]string{true: "Read from", false: "Pushed by"}[m.By == kernel.InProcess], words.Bringer(m.By)+", "+moment(m.At))
	if whole {
		a.out.Field("Contracts", strings.Join(canon.Keys(m.Contracts), ", "))
		a.out.Field("Connectors", strings.Join(canon.Keys(m.Connectors), ", "))
		a.out.Field("Packs", strings.Join(canon.Keys(m.Packs), ", "))
		a.out.Field("Versions", each(canon.Keys(m.Versions), func(kind string) string { return kind + " " + strings.Join(m.Versions[kind], ", ") })...)
		a.out.Field("Of the next", when(m.Requires.Closed, "it comes by --config alone"), when(m.Requires.Scenarios, "its scenarios must pass"),
			prefixed("it must be approved by a second person with the role ", m.Requires.Approver))
	}
	lines := []string{playedWords(m.Scenarios)}
	if p := m.Scenarios; p != nil {
		lines = append(append(lines, each(p.Failed, func(name string) string { return "FAIL " + name })...), prefixed("none proposes ", strings.Join(p.Unproposed, ", ")))
	}
	a.out.Field("Scenarios", lines...)
}

func (a *app) approveRelease() *cobra.Command {
	c := &cobra.Command{
		Use: "approve ID", Short: "Approve a release, as a second person",
		Long: "Say that a release may take the place of the one that is active now. Read\n`doorsill release diff ID` first. The approval ends when any release is activated.",
	}
	note := noteFlag(c)
	return a.asPerson(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.ApproveRelease(ctx, args[0], *note)
		return a.reply(got, err, func() { a.describeRelease(got, false) })
	})
}

// rolls gives a command that changes the rollout its work.
func (a *app) rolls(c *cobra.Command, change func(context.Context, client.Operator, []string, api.ReleaseNote) (api.Rollout, error)) *cobra.Command {
	note := noteFlag(c)
	return a.asPerson(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := change(ctx, o, args, *note)
		return a.reply(got, err, func() { a.showRollout(got) })
	})
}

func (a *app) showRollout(r api.Rollout) {
	a.out.Field("Active", words.Active(r)+", since "+moment(r.Since))
	a.out.Field("Before it", r.Previous)
	a.out.Field("On trial", words.OnTrial(r.Trial)+prefixed(", since ", moment(r.Trial.Since)))
}

func (a *app) releaseStatus() *cobra.Command {
	c := &cobra.Command{Use: "status", Short: "Say which releases govern, and where the one on trial differs"}
	return a.asPerson(a.serverFlags(c), func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Rollout(ctx)
		return a.reply(got, err, func() {
			if a.showRollout(got.Rollout); got.Rollout.Trial.Release == "" {
				return
			}
			a.out.Field("Proposals", joined(", ", fmt.Sprint(got.Same, " the same"), fmt.Sprint(got.Different, " different"),
				when(got.Undecided > 0, fmt.Sprint(got.Undecided, " undecided")), when(got.Skipped > 0, fmt.Sprint(got.Skipped, " not compared")))+
				when(got.Governed > 0, fmt.Sprint("; it governed ", got.Governed)))
			for _, f := range got.Findings {
				a.out.Gap()
				a.out.Line("%s: %s, such as %s", f.Action, count(int(f.Count), "proposal"), f.Example)
				a.out.Field("  undecided", f.Undecided)
				a.out.Field("  active", ruledWords(f.Active))
				a.out.Field("  on trial", ruledWords(f.Trial), when(f.Request, "with another request"))
			}
		})
	})
}

func ruledWords(r api.Ruled) string {
	details := each(r.Reasons, func(code api.Code) string { return when(code != api.ApprovalRequired, string(code)) })
	details = append(details, each(r.Quorums, words.Quorum)...)
	return joined("; ", joined(": ", string(r.Decision)+when(r.Duplicate, " as a duplicate"), joined(", ", details...)), prefixed("rules ", strings.Join(r.Rules, ", ")))
}

func (a *app) unpin() *cobra.Command {
	c := &cobra.Command{
		Use: "unpin", Short: "Let --config replace the active release again",
		Long: `Let --config replace the active release again, at the next start or reload of any
replica. It opens the database itself, so it needs neither a token nor a server.`,
	}
	return a.onDatabase(c, func(ctx context.Context, db *store.Store, _ []string) error {
		was, err := deployment.Unpin(ctx, db)
		if err == nil {
			a.out.Line("%sThe next start or reload activates the server's file.", when(!was, "Nothing was pinned. "))
		}
		return err
	})
}
