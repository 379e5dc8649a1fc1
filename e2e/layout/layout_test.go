package layout

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	root   = "../.."
	module = "github.com/doorsill/doorsill/"
)

// layers lists the folders under internal. Each may import itself and those before it.
var layers = []string{
	"base", "connector", "release", "kernel", "store", "engine", "service",
	"door", "assure", "server", "local", "cli", "testkit",
}

var public = []string{"api", "client", "worker", "evidence", "packs"}

// within reports whether path is one of the folders, or is inside one.
func within(path string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool {
		return path == folder || strings.HasPrefix(path, folder+"/")
	})
}

// layerOf returns the index in layers of a package's folder, or -1.
func layerOf(path string) int {
	return slices.IndexFunc(layers, func(layer string) bool { return within(path, "internal/"+layer) })
}

func isConnectorKind(path string) bool {
	return strings.HasPrefix(path, "internal/connector/") &&
		!within(path, "internal/connector/patch", "internal/connector/procgroup")
}

// violation returns the rule that an import breaks, or "". Paths are relative to the module.
func violation(from, to string) string {
	switch {
	case within(from, "internal/testkit", "examples", "e2e", "deploy"):
		return ""
	case within(to, "internal/testkit", "examples", "e2e"):
		return "product code imports no test code and no example"
	case from == "api":
		return "api imports only the standard library"
	case within(from, public...) && !within(to, public...) && !within(to, "internal/base"):
		return "a public package imports only public packages and base"
	case within(from, "internal") && layerOf(to) > layerOf(from):
		return "a folder imports only itself and the folders before it"
	case isConnectorKind(to) && !within(from, "internal/connector", "internal/server", "internal/local", "internal/cli"):
		return "only server, local and cli import a kind of connector"
	case within(from, "internal/door") && within(to, "internal/store", "internal/connector"):
		return "a door imports neither store nor connector"
	}
	return ""
}

type goPackage struct {
	ImportPath    string
	Dir           string
	GoFiles       []string
	Imports, Deps []string
}

func listPackages(t *testing.T, patterns ...string) (all []goPackage) {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", "list", "-json=ImportPath,Dir,GoFiles,Imports,Deps")
	cmd.Args, cmd.Dir, cmd.Stderr = append(cmd.Args, patterns...), root, os.Stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var p goPackage
		if err := decoder.Decode(&p); err != nil {
			t.Fatal(err)
		}
		// Reading the folder makes go test drop its cached result when a file there changes.
		if _, err := os.ReadDir(p.Dir); err != nil {
			t.Fatal(err)
		}
		all = append(all, p)
	}
	return all
}

func TestImportsFollowTheLayers(t *testing.T) {
	for _, p := range listPackages(t, "./...") {
		from := strings.TrimPrefix(p.ImportPath, module)
		if within(from, "internal") && layerOf(from) < 0 {
			t.Errorf("%s is in none of the folders %v", from, layers)
		}
		for _, imported := range p.Imports {
			to, ours := strings.CutPrefix(imported, module)
			isStandard := !strings.Contains(strings.Split(imported, "/")[0], ".")
			if rule := violation(from, to); rule != "" && (ours || from == "api" && !isStandard) {
				t.Errorf("%s imports %s: %s", from, to, rule)
			}
		}
	}
}

func TestKernelHasNoIODependency(t *testing.T) {
	for _, p := range listPackages(t, "./internal/kernel/...") {
		for _, banned := range []string{"net/http", "database/sql", "os/exec"} {
			if slices.Contains(p.Deps, banned) {
				t.Errorf("%s depends on %s, directly or through another package", p.ImportPath, banned)
			}
		}
	}
}

// A connector.Interpretation bypasses a contract's conditions, so only scenarios may create one.
func TestOnlyScenariosSupplyInterpretedAnswers(t *testing.T) {
	allowed := []string{"internal/assure", "internal/release"} // the second only consumes them
	for _, p := range listPackages(t, "./internal/...", "./worker/...") {
		if within(strings.TrimPrefix(p.ImportPath, module), allowed...) {
			continue
		}
		for _, name := range p.GoFiles {
			source, err := os.ReadFile(filepath.Join(p.Dir, name))
			if err != nil {
				t.Fatal(err)
			}
			if bytes.Contains(source, []byte("connector.Interpretation")) {
				t.Errorf("%s/%s uses connector.Interpretation, which is only for scenarios", p.ImportPath, name)
			}
		}
	}
}

func TestEachRuleRejectsAnImport(t *testing.T) {
	for from, to := range map[string]string{
		"internal/cli/demo":       "examples/treasury",
		"cmd/doorsill":            "internal/testkit/pgtest",
		"api":                     "evidence",
		"client":                  "internal/kernel",
		"internal/kernel":         "internal/store",
		"internal/service/notify": "internal/connector/http",
		"internal/door/agent":     "internal/store",
	} {
		if violation(from, to) == "" {
			t.Errorf("%s may import %s", from, to)
		}
	}
}
