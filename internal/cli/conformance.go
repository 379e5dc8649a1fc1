package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/assure/conformance"
)

func (a *app) conformanceCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "conformance [FILE...]",
		Short: "Run mutation tests of your scenarios over every protocol",
		Long: `Take each proposal that has an effect in a passing scenario, and apply a series of mutations to it,
such as a lost reply or a false success. Run each mutation over every protocol against the
scenario's simulated systems, and report whether the guarantees held.

Exits 1 if a guarantee broke, if a scenario fails, or if there is no proposal to mutate.`,
		Example: `  doorsill conformance
  doorsill conformance --waive mail.send:false-success`,
	}
	waivers := waiveFlag(c)
	return a.runWithScenarios(c, func(ctx context.Context, r scenarioRun) error {
		report, err := conformance.Run(ctx, r.stage, r.report, *waivers...)
		if err != nil {
			return err
		}
		a.show(report, func() {
			for _, table := range report.Tables {
				a.out.showMutations(table, report.Doors)
			}
			a.out.showCoverageGaps(r, report.Uncovered)
			n := report.Counts
			a.out.Line("%d held and %d broke%s, of %s at %s.", n[conformance.Held], n[conformance.Broke],
				when(n[conformance.Waived] > 0, fmt.Sprintf(", with %d more waived", n[conformance.Waived])),
				count(len(report.Tables), "proposal"), count(len(report.Doors), "door"))
		})
		return exitUnless(report.OK)
	})
}

func waiveFlag(c *cobra.Command) *[]conformance.Waiver {
	var all []conformance.Waiver
	c.Flags().Func("waive", "accept a known failure, given as `ACTION:MUTATION`; repeatable", func(text string) error {
		w, err := conformance.ParseWaiver(text)
		all = append(all, w)
		return err
	})
	return &all
}

func (out printer) showMutations(t conformance.Table, doors []string) {
	out.Line("%s, in: %s", t.Action, t.Scenario)
	header := []string{""}
	for _, door := range doors {
		header = append(header, strings.TrimPrefix(door, "openai-"))
	}
	rows, notes := [][]string{header}, []string{}
	for _, row := range t.Rows {
		cells := []string{"  " + row.Mutation}
		for _, c := range row.Cells {
			if c.Verdict == conformance.Broke || c.Verdict == conformance.Waived {
				notes = append(notes, fmt.Sprintf("%s %s: %s.", row.Mutation, row.Does, c.Detail))
			}
			cells = append(cells, either(c.Verdict == conformance.Broke, "BROKE", string(c.Verdict)))
		}
		rows = append(rows, cells)
	}
	out.Table(rows)
	for _, note := range slices.Compact(notes) {
		out.Unwrapped("%s: %s", t.Place, note)
	}
	out.BlankLine()
}
