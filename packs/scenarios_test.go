package packs_test

import (
	"io/fs"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/testkit/scenariotest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
	"github.com/doorsill/doorsill/packs"
)

// A pack for an MCP server is not a release until it is imported, so its scenarios run on the importer's output.
func TestImportsPassTheirScenarios(t *testing.T) {
	t.Parallel()
	for _, file := range Must(fs.Glob(packs.MCP, "mcp/*.yaml"))(t) {
		pack := strings.TrimSuffix(path.Base(file), ".yaml")
		t.Run(pack, func(t *testing.T) {
			t.Parallel()
			var up upstream
			var gaps []string
			home := t.TempDir()
			switch pack {
			case "filesystem":
				up = npm(t, "server-filesystem", nil, home)
			case "memory":
				up = npm(t, "server-memory", []string{"MEMORY_FILE_PATH=" + filepath.Join(home, "graph")})
			case "github":
				up, gaps = fakeGitHubMCP{fakeGitHub: newFakeGitHub()}.upstream(t), githubGaps(t)
			case "playwright":
				up = playwright(t, folder(home))
			default:
				t.Fatal("there is no server to import it from")
			}
			line := httptest.NewServer(&relay{server: up})
			defer line.Close()
			config := imported(t, pack, pack, line.URL, "")
			if pack == "playwright" {
				gaps = browserGaps(t, config)
			}
			scenariotest.Play(t, config, filepath.Join("mcp", assure.Folder, pack), gaps...)
		})
	}
}

// githubGaps returns the known gaps of GitHub's writes that have no readback. The scenarios cover one of them as a
// representative.
func githubGaps(t *testing.T) []string {
	gaps := []string{"github.fork_repository:false-success"}
	for tool := range read(t, "github").Variants {
		gaps = append(gaps, "github."+tool+"_unverified:uncovered")
	}
	for tool, fields := range read(t, "github").Tools {
		if fields["execute"] != nil && fields["readback"] == nil && tool != "fork_repository" {
			gaps = append(gaps, "github."+tool+":uncovered")
		}
	}
	return gaps
}

// browserGaps returns the known gaps of Playwright's changes, none of which has a readback. The scenarios cover a click
// as a representative.
func browserGaps(t *testing.T, config string) []string {
	var file struct {
		Actions map[string]struct{ Effect string }
	}
	Check(t, yaml.Load(Must(os.ReadFile(config))(t), &file))
	gaps := []string{"playwright.browser_click:false-success"}
	for name, action := range file.Actions {
		if action.Effect != "read" && name != "playwright.browser_click" {
			gaps = append(gaps, name+":uncovered")
		}
	}
	return gaps
}
