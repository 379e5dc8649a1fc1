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

// parts is all that is kept of a version. Each writes its files in a folder, and holds this code to those in one.
var parts = []struct {
	name        string
	keep, check func(t *testing.T, folder string)
}{
	{"sqlite", sqlite.keep, sqlite.check},
	{"postgres", postgres.keep, postgres.check},
	{"migrations", keepMigrations, checkMigrations},
	{"config", keepConfig, checkConfig},
	{"schema", keepSchema, checkSchema},
	{"routes", keepRoutes, checkRoutes},
	{"commands", keepCommands, checkCommands},
	{"packages", keepPackages, checkPackages},
}

func TestEveryReleasedVersionStillHolds(t *testing.T) {
	versions := Must(filepath.Glob("testdata/v*"))(t)
	if len(versions) == 0 {
		t.Fatal("no version is kept; write one with -run Keep -keep VERSION")
	}
	for _, folder := range versions {
		for _, part := range parts {
			t.Run(filepath.Base(folder)+"/"+part.name, func(t *testing.T) { part.check(t, folder) })
		}
	}
}

// TestKeep writes a version's folder, whole and checked or not at all.
func TestKeep(t *testing.T) {
	if *keep == "" {
		t.Skip("give -keep VERSION to write the fixtures of a new version")
	}
	folder, err := placeFor(*keep)
	Check(t, err)
	t.Setenv("CI", "true") // so that no part is skipped for the want of a program
	draft := t.TempDir()
	for _, part := range parts {
		part.keep(t, draft)
		part.check(t, draft)
	}
	if !t.Failed() {
		Check(t, os.CopyFS(folder, os.DirFS(draft)))
	}
}

func placeFor(version string) (string, error) {
	folder := filepath.Join("testdata", version)
	if semver.Canonical(version) != version {
		return "", fmt.Errorf("%q is not a version such as v0.1.0", version)
	}
	if _, err := os.Stat(folder); err == nil {
		return "", fmt.Errorf("%s already exists, and what a version has kept is never written again", folder)
	}
	return folder, nil
}

func TestKeepingOverwritesNothing(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "testdata/v1.0.0/commands.txt", nil)
	for version, want := range map[string]string{"v1.0.0": "already exists", "1.1.0": "not a version", "v1.1": "not a version", "../v1.1.0": "not a version", "v1.1.0": "<nil>"} {
		if _, err := placeFor(version); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", version, err)
		}
	}
}

// doorsill runs a command, which must succeed, and gives what it prints.
func doorsill(t *testing.T, args ...string) []byte {
	t.Helper()
	var out, aside bytes.Buffer
	if code := cli.Run(t.Context(), cli.Process{Args: args, Stdin: strings.NewReader(""), Stdout: &out, Stderr: &aside}); code != 0 {
		t.Fatalf("doorsill %s exited %d:\n%.3000s%s", strings.Join(args, " "), code, &out, &aside)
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

// unbroken fails a test with each way in which this code breaks what was kept.
func unbroken(t *testing.T, breaks []string) {
	t.Helper()
	for _, b := range breaks {
		t.Error(b)
	}
}

// finds says that a check reports these words or, given none, nothing.
func finds(t *testing.T, breaks []string, words string) {
	t.Helper()
	if text := strings.Join(breaks, "\n"); !strings.Contains(text, words) || words == "" && text != "" {
		t.Errorf("want %q, got %q", words, breaks)
	}
}

// edited is text with one part replaced, which must be there.
func edited(t *testing.T, text []byte, from, to string) []byte {
	t.Helper()
	if !bytes.Contains(text, []byte(from)) {
		t.Fatalf("there is no %q to replace", from)
	}
	return bytes.Replace(text, []byte(from), []byte(to), 1)
}
