package assure_test

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/testkit/scenariotest"
	"github.com/doorsill/doorsill/packs"
)

// Every pack and example has scenarios. The packs for MCP servers need files that `doorsill import` writes, so the
// tests of package packs run their scenarios.
func TestShippedReleasesPassTheirScenarios(t *testing.T) {
	gaps := map[string][]string{ // each gap is described in the example's README
		"examples/coding-agent/doorsill.yaml":    {"gitea.pull.close:uncovered", "gitea.pull.reopen:uncovered"},
		"examples/covenant-waiver/doorsill.yaml": {"fee.pay:false-success"},
	}
	const root = "../.."
	var releases []string
	for _, pack := range packs.All() {
		config := path.Join("packs", pack.Name, "doorsill.yaml")
		releases = append(releases, config)
		if !has(t, filepath.Join(root, config), `^use: .*\b`+pack.ID+`\b`) {
			t.Errorf("%s does not use %s", config, pack.ID)
		}
	}
	files, _ := fs.Glob(os.DirFS(root), "examples/*/*.yaml")
	for _, file := range files {
		if has(t, filepath.Join(root, file), `^connectors:`) {
			releases = append(releases, file)
		}
	}
	if len(releases) == len(packs.All()) {
		t.Fatal("no example was found")
	}
	for _, config := range releases {
		t.Run(config, func(t *testing.T) {
			t.Parallel()
			scenariotest.Play(t, filepath.Join(root, config), filepath.Join(root, path.Dir(config), assure.Folder),
				gaps[config]...)
		})
	}
}

// has reports whether a line of a file matches a pattern.
func has(t *testing.T, file, pattern string) bool {
	t.Helper()
	text, err := os.ReadFile(file)
	if err != nil {
		t.Fatal(err)
	}
	return regexp.MustCompile("(?m)" + pattern).Match(text)
}
