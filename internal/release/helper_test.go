package release_test

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/a2a"
	"github.com/doorsill/doorsill/internal/connector/command"
	"github.com/doorsill/doorsill/internal/connector/external"
	"github.com/doorsill/doorsill/internal/connector/git"
	"github.com/doorsill/doorsill/internal/connector/hook"
	"github.com/doorsill/doorsill/internal/connector/http"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/connector/sql"
	"github.com/doorsill/doorsill/internal/release"
	_ "github.com/doorsill/doorsill/internal/testkit/lessgc" // for speed
)

var (
	kinds = []*connector.Kind{
		http.Kind, mcp.New(mcp.Options{}, mcp.Schemas{}), a2a.Kind,
		sql.New(nil), git.New(nil), command.Kind, external.Kind,
	}
	lenient = release.Options{Kinds: kinds, NotifyKinds: hook.Kinds, Lenient: true}
)

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// write writes files, given as pairs of name and text, to a new folder. It returns the path of the first.
func write(t testing.TB, files ...string) string {
	t.Helper()
	dir := t.TempDir()
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(files[i+1]), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	return filepath.Join(dir, files[0])
}

func load(t testing.TB, text string) *release.Release {
	t.Helper()
	return loadPath(t, write(t, "doorsill.yaml", text), lenient)
}

func loadPath(t testing.TB, path string, options release.Options) *release.Release {
	t.Helper()
	r, err := release.Load(path, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Close)
	return r
}

// loadErrors returns the errors, but not the warnings, from loading a file.
func faultsOf(t testing.TB, text string) (fatal yamlfile.Diagnostics) {
	t.Helper()
	_, err := release.Load(write(t, "doorsill.yaml", text), lenient)
	faults, is := errors.AsType[yamlfile.Diagnostics](err)
	if err != nil && !is {
		t.Fatal(err)
	}
	for _, fault := range faults {
		if !fault.Warning {
			fatal = append(fatal, fault)
		}
	}
	return fatal
}

func document(t testing.TB, text string) any {
	t.Helper()
	var faults yamlfile.Diagnostics
	root := yamlfile.Parse("doorsill.yaml", []byte(text), &faults)
	if faults != nil {
		t.Fatal(faults)
	}
	return root.Value()
}

// multiline returns a document as JSON with one value on each line. YAML's scanner is much slower on one long line.
func multiline(t testing.TB, root any) string {
	t.Helper()
	text := jsontext.Value(canon.Bytes(root))
	if err := text.Indent(jsontext.WithIndent("")); err != nil {
		t.Fatal(err)
	}
	return string(text)
}
