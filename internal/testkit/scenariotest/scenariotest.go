// Package scenariotest holds the releases that come with Doorsill to their scenarios.
package scenariotest

import (
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/conformance"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// mutations are those whose verdict rests on the contract and its policy. The others, and the
// other doors, try code that all releases share, which the tests of conformance cover.
var mutations = []string{"move-state", "pounds-to-pence", "late-arrival", "false-success"}

// Play fails unless a folder has scenarios, they pass, each change has its effect in one, and no mutation breaks that.
// The gaps are what is known to fall short, as ACTION:MUTATION or ACTION:uncovered. One that is closed fails too.
func Play(t *testing.T, config, folder string, gaps ...string) {
	t.Helper()
	options := server.ReleaseOptions(mcp.Options{})
	options.Lenient = true // scenarios need no credential
	r := servertest.Must(release.Load(config, options))(t)
	defer r.Close()
	scenarios := servertest.Must(assure.Load(r, servertest.Must(assure.Find(config, folder))(t)))(t)
	stage := servertest.Must(assure.NewSandbox(t.Context(), r))(t)
	defer stage.Close()
	report := servertest.Must(stage.Test(t.Context(), scenarios))(t)
	for _, s := range report.Scenarios {
		if f := s.Failure; f != nil {
			t.Errorf("%s:%d: %s: %s\n%s", s.File, f.Line, s.Name, f.Step, strings.Join(f.Lines(), "\n"))
		}
	}
	if !report.OK {
		return
	}
	found := shortfalls(t, stage, report)
	for _, gap := range canon.Keys(found) {
		if !slices.Contains(gaps, gap) {
			t.Errorf("%s: %s", gap, found[gap])
		}
	}
	for _, gap := range gaps {
		if found[gap] == "" {
			t.Errorf("%s is no gap; take it out of the test and the docs", gap)
		}
	}
}

// shortfalls says what is amiss, by gap.
func shortfalls(t *testing.T, stage *assure.Sandbox, report *assure.Report) map[string]string {
	found, bases, doors := map[string]string{}, stage.Baselines(t.Context(), report), conformance.Open(stage)
	defer doors.Close()
	for _, action := range stage.Uncovered(bases) {
		found[action+":uncovered"] = "no scenario has its effect"
	}
	for _, base := range bases {
		for _, mutation := range mutations {
			if cell := doors.RunMutation(t.Context(), base, mutation); cell.Verdict == conformance.Broke {
				found[base.Action.Name+":"+mutation] = base.Location() + ": " + cell.Detail
			}
		}
	}
	return found
}
