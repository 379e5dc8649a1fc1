package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/assure/profile"
)

func (a *app) profileCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "profile [FILE...]",
		Short: "Show which facts each decision depends on, and who checks them",
		Long: `Take each proposal that has an effect in a passing scenario, keep the proposal and its credential
fixed, and change one fact at a time. A change that alters the correct decision is called a witness:
the decision depends on a fact that the protocol does not carry. A witness is closed if Doorsill
handles it correctly.

Exits 1 if a witness is not closed, if Doorsill misclassifies one of the sixteen combinations of
credential, authority, effect and receipt, if a scenario fails, or if there is nothing to profile.`,
	}
	waivers := waiveFlag(c)
	strict := c.Flags().Bool("strict", false,
		"also exit 1 for an unguarded window, a shared path, or a change that no scenario covers")
	return a.runWithScenarios(c, func(ctx context.Context, r scenarioRun) error {
		report, err := profile.Run(ctx, r.release, r.stage, r.report, *waivers...)
		if err != nil {
			return err
		}
		flagged := len(report.Uncovered) > 0 ||
			slices.ContainsFunc(report.Actions, func(p profile.Profile) bool { return len(p.Flags) > 0 })
		report.OK = report.OK && (!*strict || !flagged)
		a.show(report, func() {
			for _, p := range report.Actions {
				a.out.showProfile(p)
			}
			a.out.showCoverageGaps(r, report.Uncovered)
			if len(report.Actions) > 0 {
				a.out.Line("Of the sixteen worlds of credential, authority, effect and receipt, misclassified: %s.",
					formatMisclassified(report.Misclassified))
			}
			a.out.Line("%s", report.Scope)
		})
		return exitUnless(report.OK)
	})
}

func formatMisclassified(m profile.Misclassified) string {
	return fmt.Sprintf("protocol %d, boundary %d, full %d", m.Protocol, m.Boundary, m.Full)
}

func (out printer) showProfile(p profile.Profile) {
	out.Line("%s, in: %s", p.Action, p.Scenario)
	for _, o := range p.Obligations {
		out.BlankLine()
		out.Line("  %s", o.Name)
		out.Field("  protocol", o.Protocol)
		out.Field("  witness", each(o.Witnesses, func(w profile.Witness) string {
			return when(w.Waived, "waived: ") + when(!w.Closed && !w.Waived, "OPEN: ") + w.Flip + " → " + w.Outcome
		})...)
		out.Field("  owner", o.Owner)
		out.Field("  evidence", o.Evidence)
	}
	out.BlankLine()
	for _, f := range p.Flags {
		labels := map[string]string{profile.UnguardedWindow: "unguarded", profile.SharedPath: "same path"}
		out.Field("  "+labels[f.Kind], f.Message)
	}
	out.Field("  tested", count(p.Flipped, "fact")+"; misclassified: "+formatMisclassified(p.Misclassified))
	out.BlankLine()
}
