package cli

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel/text"
	"github.com/doorsill/doorsill/internal/store"
)

func (a *app) releaseShadowCommand() *cobra.Command {
	return a.runRolloutChange(&cobra.Command{
		Use:   "shadow ID",
		Short: "Compare a release with the active one on live proposals",
		Long: `Also evaluate every live proposal under this release, using the state that the live decision read.
The shadow release makes no calls and changes nothing. "doorsill release status" shows where its
decisions differ.`,
	}, func(ctx context.Context, o client.Operator, args []string, note api.ReleaseNote) (api.Rollout, error) {
		return o.TryRelease(ctx, args[0], api.NewTrial{ReleaseNote: note})
	})
}

func (a *app) releaseShareCommand() *cobra.Command {
	return a.runRolloutChange(&cobra.Command{
		Use:   "share ID PERCENT",
		Short: "Roll a release out to a percentage of requestors (a canary)",
		Long: `Use a release for all proposals of a percentage of the requestors. Raising the percentage keeps the
requestors who are already included. The release must meet the active release's requirements for
activation.`,
		Example: "  doorsill release share rel_5d1c07a9e3b2f846 10",
	}, func(ctx context.Context, o client.Operator, args []string, note api.ReleaseNote) (api.Rollout, error) {
		share, err := strconv.Atoi(strings.TrimSuffix(args[1], "%"))
		if err != nil || share < 1 || share > 100 {
			return api.Rollout{}, usageErrorf("PERCENT must be a whole number from 1 to 100")
		}
		return o.TryRelease(ctx, args[0], api.NewTrial{ReleaseNote: note, Share: share})
	})
}

func (a *app) releaseEndTrialCommand() *cobra.Command {
	return a.runRolloutChange(&cobra.Command{Use: "end-trial", Short: "End a shadow or a canary"},
		func(ctx context.Context, o client.Operator, _ []string, note api.ReleaseNote) (api.Rollout, error) {
			return o.EndTrial(ctx, note)
		})
}

func (a *app) releaseActivateCommand() *cobra.Command {
	return a.runRolloutChange(&cobra.Command{
		Use:   "activate ID",
		Short: "Activate a release on all replicas",
		Long: `Activate a release on all replicas. After this, a server's --config file no longer replaces the
active release on a start or reload.`,
	}, func(ctx context.Context, o client.Operator, args []string, note api.ReleaseNote) (api.Rollout, error) {
		return o.ActivateRelease(ctx, args[0], note)
	})
}

func (a *app) releaseRollbackCommand() *cobra.Command {
	return a.runRolloutChange(&cobra.Command{
		Use:   "rollback",
		Short: "End a canary, or return to the previous release",
		Long: `End the canary if there is one. Otherwise, reactivate the previous release. This goes back only one
step; to go further, activate an older release by its id.`,
	}, func(ctx context.Context, o client.Operator, _ []string, note api.ReleaseNote) (api.Rollout, error) {
		return o.RollBack(ctx, note)
	})
}

// runRolloutChange makes a command call change and print the resulting rollout.
func (a *app) runRolloutChange(c *cobra.Command,
	change func(context.Context, client.Operator, []string, api.ReleaseNote) (api.Rollout, error)) *cobra.Command {
	note := noteFlag(c)
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := change(ctx, o, args, *note)
		return a.reply(got, err, func() { a.out.showRollout(got) })
	})
}

func (out printer) showRollout(r api.Rollout) {
	out.Field("Active", text.ActiveRelease(r)+", since "+formatTime(r.Since))
	out.Field("Previous", r.Previous)
	out.Field("On trial", text.TrialStatus(r.Trial)+prefixed(", since ", formatTime(r.Trial.Since)))
}

func (a *app) releaseStatusCommand() *cobra.Command {
	c := &cobra.Command{Use: "status", Short: "Show the active and trial releases, and where their decisions differ"}
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, _ []string) error {
		got, err := o.Rollout(ctx)
		return a.reply(got, err, func() {
			a.out.showRollout(got.Rollout)
			if got.Rollout.Trial.Release == "" {
				return
			}
			a.out.Field("Proposals", joined(", ", fmt.Sprint(got.Same, " the same"), fmt.Sprint(got.Different, " different"),
				when(got.Undecided > 0, fmt.Sprint(got.Undecided, " undecided")),
				when(got.Skipped > 0, fmt.Sprint(got.Skipped, " not compared")))+
				when(got.Governed > 0, fmt.Sprint("; it governed ", got.Governed)))
			for _, f := range got.Findings {
				a.out.BlankLine()
				a.out.Line("%s: %s, such as %s", f.Action, count(int(f.Count), "proposal"), f.Example)
				a.out.Field("  undecided", f.Undecided)
				a.out.Field("  active", describeRuling(f.Active))
				a.out.Field("  on trial", describeRuling(f.Trial), when(f.Request, "with another request"))
			}
		})
	})
}

func describeRuling(r api.Ruled) string {
	details := each(r.Reasons, func(code api.Code) string { return when(code != api.ApprovalRequired, string(code)) })
	details = append(details, each(r.Quorums, text.Quorum)...)
	return joined("; ", joined(": ", string(r.Decision)+when(r.Duplicate, " as a duplicate"),
		joined(", ", details...)), prefixed("rules ", commaList(r.Rules)))
}

func (a *app) releaseUnpinCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "unpin",
		Short: "Let --config replace the active release again",
		Long: `Let a server's --config file replace the active release at the next start or reload of any replica,
even if a person activated that release or the file is older. This command opens the database
directly, so it needs no token or server.`,
	}
	return a.runWithDatabase(c, func(ctx context.Context, db *store.Store, _ []string) error {
		was, err := active.Unpin(ctx, db)
		if err == nil {
			a.out.Line("%sThe next start or reload activates the server's file.",
				when(!was && !db.IsShared(), "Nothing was pinned. "))
		}
		return err
	})
}
