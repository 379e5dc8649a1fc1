package sim_test

import (
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

var (
	removeAll = flag.Bool("remove-protections", false, "rebuild the simulator without each protection, and require it to fail")
	rotation  = flag.Int("rotation", -1, "do that for a few protections, which this number selects")
)

// perRotation is how many protections one value of -rotation selects.
const perRotation = 3

// TestProtections checks that each protection is still where the list says. For those that the
// flags select, it also checks that the campaign fails without the protection.
func TestProtections(t *testing.T) {
	for n, p := range protections {
		t.Run(p.name, func(t *testing.T) {
			path, err := filepath.Abs(filepath.Join("../../internal", p.file))
			if err != nil {
				t.Fatal(err)
			}
			source, err := os.ReadFile(path)
			if count := strings.Count(string(source), p.with); count != 1 {
				t.Fatalf("%s has %q %d times (%v); update the list", p.file, p.with, count, err)
			}
			inRotation := *rotation >= 0 && (n+*rotation*perRotation)%len(protections) < perRotation
			if *removeAll || inRotation {
				t.Log(runMutant(t, path, strings.Replace(string(source), p.with, p.without, 1)))
			}
		})
	}
}

var violationReport = regexp.MustCompile(`broken: (.*)\n.*(-seed \d+)`)

// runMutant runs the campaign with source in place of the file at path, and returns the first
// violation. It uses a build overlay, so no binary has a switch that turns a protection off.
func runMutant(t *testing.T, path, source string) string {
	mutant := filepath.Join(t.TempDir(), "mutant.go")
	overlay := filepath.Join(t.TempDir(), "overlay.json")
	replacement, _ := json.Marshal(map[string]any{"Replace": map[string]string{path: mutant}})
	for name, content := range map[string][]byte{mutant: []byte(source), overlay: replacement} {
		if err := os.WriteFile(name, content, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"test", "-vet=off", "-overlay", overlay, "-run", "TestCampaign", ".", "-histories", "5000"}
	out, _ := exec.CommandContext(t.Context(), "go", args...).CombinedOutput()
	match := violationReport.FindSubmatch(out)
	if match == nil {
		t.Fatalf("the simulator found no violation:\n%s", out)
	}
	return string(match[2]) + ": " + string(match[1])
}
