// Package scenariotest runs the scenarios of the packs and examples that ship with Doorsill.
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
	_ "github.com/doorsill/doorsill/internal/testkit/lessgc" // for speed
	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// mutations lists the mutations whose verdict depends on the contract and its policy. The other mutations, and the
// other doors, exercise code that all releases share, which the conformance package's tests cover.
var mutations = []string{"move-state", "pounds-to-pence", "late-arrival", "false-success"}

// Play runs the scenarios in a folder. It fails unless there are some, they pass, each change takes effect in at least
// one, and no mutation breaks them. gaps lists the known exceptions, as ACTION:MUTATION or ACTION:uncovered. Play also
// fails if a listed gap no longer exists.
func Play(t *testing.T, config, folder string, gaps ...string) {
	t.Helper()
	options := server.ReleaseOptions(mcp.Options{})
	options.Lenient = true // scenarios need no credential
	r := servertest.Must(release.Load(config, options))(t)
	defer r.Close()
	scenarios := servertest.Must(assure.Load(r, servertest.Must(assure.Find(config, folder))(t)))(t)
	sandbox := servertest.Must(assure.NewSandbox(t.Context(), r))(t)
	defer sandbox.Close()
	report := servertest.Must(sandbox.Test(t.Context(), scenarios))(t)
	for _, s := range report.Scenarios {
		if f := s.Failure; f != nil {
			t.Errorf("%s:%d: %s: %s\n%s", s.File, f.Line, s.Name, f.Step, strings.Join(f.Lines(), "\n"))
		}
	}
	if !report.OK {
		return
	}
	found := findGaps(t, sandbox, report)
	for _, gap := range canon.Keys(found) {
		if !slices.Contains(gaps, gap) {
			t.Errorf("%s: %s", gap, found[gap])
		}
	}
	for _, gap := range gaps {
		if found[gap] == "" {
			t.Errorf("%s is no longer a gap; remove it from the test and the docs", gap)
		}
	}
}

// findGaps returns a description of each gap, keyed by the gap's name.
func findGaps(t *testing.T, sandbox *assure.Sandbox, report *assure.Report) map[string]string {
	found, bases, doors := map[string]string{}, sandbox.Baselines(t.Context(), report), conformance.Open(sandbox)
	defer doors.Close()
	for _, action := range sandbox.Uncovered(bases) {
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
