package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/doorsill/doorsill/internal/assure"
)

func (a *app) testCommand() *cobra.Command {
	c := &cobra.Command{
		Use:   "test [FILE...]",
		Short: "Run a release's scenarios against simulated systems",
		Long: `Run the scenarios in the given files or folders, or by default in the scenarios folder next to the
release. They use the real decision logic and contact no other system.

Exits 1 if a scenario fails, if a call has no fixture, or if there are no scenarios.`,
		Example: `  doorsill test
  doorsill test scenarios/payments.yaml --junit report.xml`,
	}
	var junit string
	nonEmptyFlag(c, &junit, "junit", "also write JUnit XML to this `file`")
	return a.runWithScenarios(c, func(_ context.Context, r scenarioRun) error {
		a.show(r.report, func() {
			for _, s := range r.report.Scenarios {
				a.out.showScenarioResult(s)
			}
			a.out.BlankLine()
			if len(r.report.Unproposed) > 0 {
				a.out.Line("No scenario proposes %s.", commaList(r.report.Unproposed))
			}
			a.out.Line("%s passed, and %d failed.", count(r.report.Passed, "scenario"), r.report.Failed)
		})
		if junit != "" {
			if err := os.WriteFile(junit, r.report.JUnit(), 0o666); err != nil {
				return err
			}
		}
		return exitUnless(r.report.OK)
	})
}

func (out printer) showScenarioResult(s assure.Result) {
	if s.Failure == nil {
		out.Line("ok    %s", s.Name)
		return
	}
	out.Line("FAIL  %s", s.Name)
	out.Unwrapped("%s:%d: %s", s.File, s.Failure.Line, s.Failure.Step)
	for _, line := range s.Failure.Lines() {
		out.Unwrapped("    %s", line)
	}
}
