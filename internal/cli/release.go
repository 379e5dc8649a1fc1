package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

func (a *app) releaseCommand() *cobra.Command {
	return commandGroup("release", "Deploy, compare, canary and roll back releases",
		a.releasePushCommand(), a.releaseListCommand(), a.releaseShowCommand(), a.releaseDiffCommand(),
		a.releaseApproveCommand(), a.releaseShadowCommand(), a.releaseShareCommand(), a.releaseEndTrialCommand(),
		a.releaseActivateCommand(), a.releaseRollbackCommand(),
		a.releaseStatusCommand(), a.releaseManifestCommand(), a.releaseVerifyCommand(), a.releaseUnpinCommand())
}

func noteFlag(c *cobra.Command) *api.ReleaseNote {
	var note api.ReleaseNote
	c.Flags().StringVar(&note.Note, "note", "", "the reason, to store in the record")
	return &note
}

func (a *app) releaseListCommand() *cobra.Command {
	return a.serverFlags(listCommand(a, "List releases, newest first", client.Operator.Releases, func(got api.ReleasePage) {
		a.showList("releases", "ID STATUS AT BY SCENARIOS NOTE", each(got.Releases, func(r api.Release) []string {
			return []string{
				r.Manifest.ID, r.Standing, formatTime(r.Manifest.At), text.ReleaseActor(r.Manifest.By),
				describeScenarioResults(r.Manifest.Scenarios), r.Note,
			}
		}), got.Next)
	}))
}

func describeScenarioResults(p *api.Played) string {
	if p == nil {
		return "none"
	}
	return fmt.Sprint(p.Passed, " passed", when(p.Failed != nil, fmt.Sprintf(", %d failed", len(p.Failed))))
}

// releaseOrActive fetches the release that args names, or the active release if args is empty.
func releaseOrActive(ctx context.Context, o client.Operator, args []string) (api.Release, error) {
	if len(args) > 0 {
		return o.Release(ctx, args[0])
	}
	report, err := o.Rollout(ctx)
	if err != nil {
		return api.Release{}, err
	}
	return o.Release(ctx, report.Rollout.Active)
}

func (a *app) releaseShowCommand() *cobra.Command {
	c := &cobra.Command{Use: "show [ID]", Short: "Show a release (by default, the active one)"}
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := releaseOrActive(ctx, o, args)
		return a.reply(got, err, func() { a.out.showReleaseDetails(got, true) })
	})
}

func (out printer) showReleaseDetails(r api.Release, detailed bool) {
	out.showManifest(r.Manifest, detailed)
	out.Field("Note", r.Note)
	out.Field("Status", r.Standing)
	out.Field("Approved by", commaList(r.Approvers))
	out.Field("To activate", r.Unmet...)
}

func (out printer) showManifest(m api.Manifest, detailed bool) {
	out.UnwrappedField("Release", m.ID)
	out.UnwrappedField("Digest", m.Release)
	out.Field(either(m.By == kernel.InProcess, "Read from", "Pushed by"), text.ReleaseActor(m.By)+", "+formatTime(m.At))
	if detailed {
		out.Field("Doorsill", m.Doorsill)
		out.Field("Contracts", commaList(canon.Keys(m.Contracts)))
		out.Field("Connectors", commaList(canon.Keys(m.Connectors)))
		out.Field("Packs", commaList(canon.Keys(m.Packs)))
		out.Field("Versions", each(canon.Keys(m.Versions), func(kind string) string {
			return kind + " " + commaList(m.Versions[kind])
		})...)
		out.Field("Next release", when(m.Requires.Closed, "it can only come from --config"),
			when(m.Requires.Scenarios, "its scenarios must pass"),
			prefixed("it must be approved by a second person with the role ", m.Requires.Approver))
	}
	lines := []string{describeScenarioResults(m.Scenarios)}
	if p := m.Scenarios; p != nil {
		lines = append(append(lines, each(p.Failed, func(name string) string { return "FAIL " + name })...),
			prefixed("no scenario proposes ", commaList(p.Unproposed)))
	}
	out.Field("Scenarios", lines...)
}

func (a *app) releaseApproveCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "approve ID",
		Short: "Approve a release as a second person",
		Long: `Approve a release to replace the active one. Review "doorsill release diff ID" first. The approval
expires when any release is activated.`,
	}
	note := noteFlag(c)
	return a.runAsOperator(a.serverFlags(c), func(ctx context.Context, o client.Operator, args []string) error {
		got, err := o.ApproveRelease(ctx, args[0], *note)
		return a.reply(got, err, func() { a.out.showReleaseDetails(got, false) })
	})
}
