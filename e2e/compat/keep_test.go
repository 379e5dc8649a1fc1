package compat

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/mod/semver"

	"github.com/doorsill/doorsill/internal/cli"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

var keep = flag.String("keep", "", "write the fixtures and baselines of this new `version`")

func TestMain(m *testing.M) { pgtest.Main(m) }

// parts lists the fixtures that are saved for each version. save writes a part's files to a folder, and check tests the
// current code against the files in a folder.
var parts = []struct {
	name        string
	save, check func(t *testing.T, folder string)
}{
	{"sqlite", sqlite.save, sqlite.check},
	{"postgres", postgres.save, postgres.check},
	{"migrations", saveMigrations, checkMigrations},
	{"config", saveConfig, checkConfig},
	{"schema", saveSchema, checkSchema},
	{"routes", saveRoutes, checkRoutes},
	{"commands", saveCommands, checkCommands},
	{"packages", savePackages, checkPackages},
}

func TestCompatibleWithEveryReleasedVersion(t *testing.T) {
	versions := Must(filepath.Glob("testdata/v*"))(t)
	if len(versions) == 0 {
		t.Fatal("testdata has no version; write one with -run Keep -keep VERSION")
	}
	for _, folder := range versions {
		for _, part := range parts {
			t.Run(filepath.Base(folder)+"/"+part.name, func(t *testing.T) { part.check(t, folder) })
		}
	}
}

// TestKeep writes the fixtures of a new version. It writes nothing unless every part passes its check.
func TestKeep(t *testing.T) {
	if *keep == "" {
		t.Skip("give -keep VERSION to write the fixtures of a new version")
	}
	folder, err := newVersionFolder(*keep)
	Check(t, err)
	t.Setenv("CI", "true") // so that no part is skipped because a program is missing
	draft := t.TempDir()
	for _, part := range parts {
		part.save(t, draft)
		part.check(t, draft)
	}
	if !t.Failed() {
		Check(t, os.CopyFS(folder, os.DirFS(draft)))
	}
}

func newVersionFolder(version string) (string, error) {
	folder := filepath.Join("testdata", version)
	if semver.Canonical(version) != version {
		return "", fmt.Errorf("%q is not a version such as v0.1.0", version)
	}
	if _, err := os.Stat(folder); err == nil {
		return "", fmt.Errorf("%s already exists, and a version's fixtures must never be rewritten", folder)
	}
	return folder, nil
}

func TestKeepingOverwritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "testdata/v1.0.0/commands.txt", nil)
	for version, want := range map[string]string{"v1.0.0": "already exists", "1.1.0": "not a version", "v1.1": "not a version", "../v1.1.0": "not a version", "v1.1.0": "<nil>"} {
		if _, err := newVersionFolder(version); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", version, err)
		}
	}
}

// doorsill runs a command that must succeed, and returns its output.
func doorsill(t *testing.T, args ...string) []byte {
	t.Helper()
	var out, stderr bytes.Buffer
	code := cli.Run(t.Context(), cli.Process{Args: args, Stdin: strings.NewReader(""), Stdout: &out, Stderr: &stderr})
	if code != 0 {
		t.Fatalf("doorsill %s exited %d:\n%.3000s%s", strings.Join(args, " "), code, &out, &stderr)
	}
	return out.Bytes()
}

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	return Must(os.ReadFile(filepath.Join(path...)))(t)
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Check(t, os.WriteFile(path, content, 0o644))
}

// reportBreaks fails the test once for each breaking change.
func reportBreaks(t *testing.T, breaks []string) {
	t.Helper()
	for _, b := range breaks {
		t.Error(b)
	}
}

// wantBreak checks that some breaking change contains words, or that there is none if words is empty.
func wantBreak(t *testing.T, breaks []string, words string) {
	t.Helper()
	if text := strings.Join(breaks, "\n"); !strings.Contains(text, words) || words == "" && text != "" {
		t.Errorf("want %q, got %q", words, breaks)
	}
}

// edited returns text with the first occurrence of from replaced. It fails the test if there is none.
func edited(t *testing.T, text []byte, from, to string) []byte {
	t.Helper()
	if !bytes.Contains(text, []byte(from)) {
		t.Fatalf("there is no %q to replace", from)
	}
	return bytes.Replace(text, []byte(from), []byte(to), 1)
}
