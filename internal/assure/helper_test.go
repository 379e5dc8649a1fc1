package assure_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func loadOptions() release.Options {
	o := server.ReleaseOptions(mcp.Options{})
	o.Lenient = true
	return o
}

// edited replaces each old text by the new text that follows it. The test fails if an old text is not found.
func edited(t *testing.T, text string, oldnew ...string) string {
	t.Helper()
	for k := 0; k < len(oldnew); k += 2 {
		if !strings.Contains(text, oldnew[k]) {
			t.Fatalf("there is no %q to replace", oldnew[k])
		}
		text = strings.ReplaceAll(text, oldnew[k], oldnew[k+1])
	}
	return text
}

func parsed(t *testing.T, text string) *release.Release {
	t.Helper()
	r := Must(release.Parse("doorsill.yaml", []byte(text), loadOptions()))(t)
	t.Cleanup(r.Close)
	return r
}

// example returns an example's release with the given edits, and the text of its scenarios.
func example(t *testing.T, name string, oldnew ...string) (*release.Release, string) {
	t.Helper()
	config := filepath.Join("../../examples", name, "doorsill.yaml")
	return parsed(t, edited(t, string(Must(os.ReadFile(config))(t)), oldnew...)),
		string(Must(assure.Find(config))(t)[0].Text)
}

func scenarioFile(text string) []assure.File {
	return []assure.File{{Name: "s.yaml", Text: []byte(text)}}
}

// withScenarios keeps the world of a scenario file, and replaces its scenarios.
func withScenarios(text, scenarios string) string {
	world, _, _ := strings.Cut(text, "\nscenarios:")
	return world + "\nscenarios:\n" + scenarios
}

func runScenarios(t *testing.T, r *release.Release, text string) (*assure.Sandbox, *assure.Report) {
	t.Helper()
	sandbox := Must(assure.NewSandbox(t.Context(), r))(t)
	t.Cleanup(sandbox.Close)
	return sandbox, Must(sandbox.Test(t.Context(), Must(assure.Load(r, scenarioFile(text)))(t)))(t)
}

// failures returns one line for each failure in a report.
func failures(report *assure.Report) (all []string) {
	for _, s := range report.Scenarios {
		if s.Failure != nil {
			all = append(all, s.Failure.Step+": "+strings.Join(s.Failure.Lines(), " | "))
		}
	}
	return all
}

const (
	small = "{propose: payment.release, args: {invoice: INV-1001, amount: 500 GBP, beneficiary: acme}"
	large = "{propose: payment.release, args: {invoice: INV-1002, amount: 5000 GBP, beneficiary: acme}"

	paysSmall = "  - {name: small, ledger: [paid 500.00 GBP to acme for INV-1001], steps: [" + small + "}]}\n"
	paysLarge = "  - {name: large, ledger: [paid 5000.00 GBP to acme for INV-1002], steps: [" + large +
		"}, {approve: controller}]}\n"
)
