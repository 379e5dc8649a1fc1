package toolset_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/local/toolset"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var homeOptions = server.ReleaseOptions(mcp.Options{Environ: []string{"HOME=/home/me"}})

// generated copies a file that 0.1.0 wrote, and applies edits, which are pairs of old and new text.
func generated(t *testing.T, name string, edits ...string) (path string) {
	dir := t.TempDir()
	Check(t, os.CopyFS(dir, os.DirFS("testdata/v0.1.0")))
	path = filepath.Join(dir, name+".yaml")
	text := string(Must(os.ReadFile(path))(t))
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("%q is not in %s", edits[i], name)
		}
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func lockOf(path string) string { return strings.TrimSuffix(path, "yaml") + "lock.json" }

// importedToday imports, with the current code, a server that has the tools in the lock of the file old.
func importedToday(t *testing.T, name, serverName, old string) *release.Release {
	offered := mcp.Server{Name: serverName}
	Check(t, canon.Decode(Must(os.ReadFile(lockOf(old)))(t), &offered))
	file := Must(toolset.Open(filepath.Join(t.TempDir(), name+".yaml"), name, homeOptions))(t)
	file.SetEndpoint(toolset.Endpoint{Command: []string{"server"}})
	review := Must(file.Review(func(request canon.Object) connector.Outcome {
		result := canon.Object{"ok": true, "body": canon.Value(offered), "text": "Allowed directories:\n/home/me/notes"}
		return connector.Outcome{Delivery: connector.Answered, Result: result}
	}))(t)
	for _, d := range review.Differences {
		d.Accept()
	}
	r := Must(file.Load())(t)
	t.Cleanup(r.Close)
	return r
}

func loaded(t *testing.T, path string) *release.Release {
	options := homeOptions
	options.Upgrade = toolset.Upgrade
	r := Must(release.Load(path, options))(t)
	t.Cleanup(r.Close)
	return r
}

// ruleNames returns the names of an action's rules.
func ruleNames(a *release.Action) (all []string) {
	for _, rule := range a.Policy.Rules {
		all = append(all, rule.Name)
	}
	return all
}

func TestUpgradeMatchesFreshImport(t *testing.T) {
	t.Parallel()
	for name, serverName := range map[string]string{"files": "secure-filesystem-server", "memory": "memory-server", "browser": "Playwright", "hub": "github-mcp-server"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			path := generated(t, name)
			want, served := importedToday(t, name, serverName, path), loaded(t, path)
			file := Must(toolset.Open(path, name, homeOptions))(t)
			Check(t, file.Save())
			Want(t, "true [] "+served.Digest, file.Upgraded, file.UpgradeNotes, loaded(t, path).Digest)
			Want(t, "false", Must(toolset.Open(path, name, homeOptions))(t).Upgraded)
			Check(t, os.Remove(lockOf(path))) // so it is upgraded a second time
			Want(t, served.Digest, loaded(t, path).Digest)
			for action, today := range want.Actions {
				if served.Actions[action] == nil {
					t.Fatalf("%s is missing", action)
				}
				Want(t, canon.Text([]any{action, today.Digest, false}),
					canon.Text([]any{action, served.Actions[action].Digest, served.Actions[action].Recovery.Settles}))
				Want(t, strings.Join(ruleNames(today), " "), strings.Join(ruleNames(served.Actions[action]), " "))
			}
		})
	}
}

func TestUpgradeKeepsUserEdits(t *testing.T) {
	t.Parallel()
	path := generated(t, "files",
		"      - files.move_file\n", "",
		"      settles_within: 2s\n", "      settles_within: 5m # measured\n",
		`    summary: '${{ state.file.exists ? "Overwrite" : "Create" }} ${{ args.path }}'`, "    summary: Mine",
		"    require:\n      - that: state.file.problem", "    require:\n      - {that: '!args.path.endsWith(\".env\")', else: not that one}\n      - that: state.file.problem",
	)
	file := Must(toolset.Open(path, "files", homeOptions))(t)
	Check(t, file.Save())
	text := string(Must(os.ReadFile(path))(t))
	for part, count := range map[string]int{"settles_within": 1, "5m # measured": 1, "summary: Mine": 1, "not that one": 1, "is not UTF-8, and": 2} {
		if strings.Count(text, part) != count {
			t.Errorf("%q is there %d times, not %d", part, strings.Count(text, part), count)
		}
	}
	Want(t, "2 files.write_file keeps your summary, though the generated one has changed", len(file.UpgradeNotes), file.UpgradeNotes[1])
	Want(t, "false", loaded(t, path).Actions["files.move_file"].Policy.CanAdmit())
}

func TestUpgradeWithoutLockAddsNoVariantForForbiddenRead(t *testing.T) {
	t.Parallel()
	path := generated(t, "browser", "      - browser.browser_take_screenshot\n", "")
	Check(t, os.Remove(lockOf(path)))
	r := loaded(t, path)
	Want(t, "true false", r.Actions["browser.browser_snapshot_to_file"] != nil,
		r.Actions["browser.browser_take_screenshot_to_file"] != nil)
	Want(t, "true false", r.Actions["browser.browser_click"].HasResource(), r.Actions["browser.browser_click"].Recovery.Settles)
}

func TestSettlesWithinAddedAfterUpgradeIsKept(t *testing.T) {
	t.Parallel()
	path := generated(t, "memory")
	Check(t, Must(toolset.Open(path, "memory", homeOptions))(t).Save())
	text := strings.ReplaceAll(string(Must(os.ReadFile(path))(t)), "attempts: 1\n", "attempts: 1\n      settles_within: 2s\n")
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	Want(t, "true", loaded(t, path).Actions["memory.create_entities"].Recovery.Settles)
}

func TestFailedUpgradeStillRemovesSettlesWithin(t *testing.T) {
	t.Parallel()
	path := generated(t, "files")
	lock := strings.Replace(string(Must(os.ReadFile(lockOf(path)))(t)), `"read_media_file": {`, `"other": {`, 1)
	Check(t, os.WriteFile(lockOf(path), []byte(lock), 0o600))
	text := strings.Replace(string(Must(os.ReadFile(path))(t)), "tool: read_media_file", "tool: other", 1)
	Check(t, os.WriteFile(path, []byte(text), 0o600))
	Want(t, "2 false", len(Must(toolset.Open(path, "files", homeOptions))(t).UpgradeNotes),
		loaded(t, path).Actions["files.write_file"].Recovery.Settles)
}
