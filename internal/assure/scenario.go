// Package assure runs scenarios, which are tests of a release. A scenario runs through the real engine and kernel, with
// an in-memory store, a simulated clock, and fixtures in place of the connectors. The package contains no decision
// logic, and cannot reach a live system.
//
// Start at [Test]. [Load] parses scenario files, a [Sandbox] holds the engine, a [Simulation] is one run in a sandbox,
// and a [World] answers the connectors' calls. The conformance, profile and scorecard packages vary a [Baseline].
package assure

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
)

// Folder is the name of the folder that holds a release's scenarios, next to its main file.
const Folder = "scenarios"

// Limits on scenarios.
const (
	maxFiles = 1000
	maxSteps = 1000
)

// Scenario is one test: an initial setup, a list of steps, and the effects that they should have.
type Scenario struct {
	Name string

	setup *setup
	steps []*step
	at    *yamlfile.Node
}

// location returns the position of n as file:line.
func location(n *yamlfile.Node) string { return fmt.Sprintf("%s:%d", n.File, n.Line) }

// File is one file of scenarios.
type File struct {
	Name string `json:"name"`
	Text []byte `json:"text"`
}

// Find reads the scenario files at the given paths. For a folder it reads all YAML files below it. With no paths, it
// reads the [Folder] next to the release's main file, config, if that folder exists.
func Find(config string, paths ...string) (files []File, err error) {
	if len(paths) == 0 {
		paths = []string{filepath.Join(filepath.Dir(config), Folder)}
		if _, err := os.Stat(paths[0]); os.IsNotExist(err) {
			return nil, nil
		}
	}
	for _, path := range paths {
		names, err := filesAt(path)
		if err != nil {
			return nil, err
		} else if len(files)+len(names) > maxFiles {
			return nil, fmt.Errorf("there are more than %d scenario files", maxFiles)
		}
		for _, name := range names {
			text, err := yamlfile.ReadFile(name)
			if err != nil {
				return nil, err
			}
			files = append(files, File{name, text})
		}
	}
	return files, nil
}

// filesAt lists the YAML files at any depth below a folder, and skips hidden files and folders. If path is not a
// folder, it returns path itself.
func filesAt(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	// The trailing separator makes WalkDir follow path if it is a symbolic link.
	err = filepath.WalkDir(path+string(filepath.Separator), func(name string, e fs.DirEntry, err error) error {
		switch extension := strings.ToLower(filepath.Ext(name)); {
		case err != nil, filepath.Clean(name) == filepath.Clean(path):
		case e.Name()[0] == '.' && e.IsDir():
			return fs.SkipDir
		case e.Name()[0] != '.' && !e.IsDir() && (extension == ".yaml" || extension == ".yml"):
			names = append(names, name)
		}
		return err
	})
	return names, err
}

// Load parses scenario files and validates them against the release. If they are invalid, the error is a
// [yamlfile.Diagnostics].
func Load(r *release.Release, files []File) (all []*Scenario, err error) {
	var diagnostics yamlfile.Diagnostics
	for _, f := range files {
		root := yamlfile.Parse(f.Name, f.Text, &diagnostics)
		if root == nil {
			continue
		} else if !root.Get("scenarios").Exists() && len(root.PresentKeys("actions", "use", "include")) > 0 {
			root.Errorf("this is a release, not a scenario file; name a release with --config")
			continue
		}
		root.AllowKeys("version", "world", "scenarios").Require("version", "start the file with version: 1").Int(1, 1, 1)
		shared, names := defaultSetup().with(root.Get("world"), r), map[string]bool{}
		for _, n := range root.Require("scenarios", "list them").NotEmpty("list them, or remove the file").Items() {
			s := readScenario(n, shared, r)
			if s.Name != "" && names[s.Name] {
				n.Get("name").Errorf("another scenario in this file has that name")
			}
			names[s.Name] = true
			all = append(all, s)
		}
	}
	if diagnostics.HasErrors() {
		return nil, diagnostics.Sorted()
	}
	return all, nil
}

func readScenario(n *yamlfile.Node, shared *setup, r *release.Release) *Scenario {
	n.AllowKeys("name", "world", "steps", "ledger")
	s := &Scenario{at: n, Name: n.RequireNonEmpty("name", "say what the scenario tests").Text()}
	s.setup = shared.with(n.Get("world"), r)
	validateLedger(n.Require("ledger", "list the effects that should take place, or write []"))
	steps := n.RequireNonEmpty("steps", "list what happens").Items()
	if len(steps) > maxSteps {
		n.Get("steps").Errorf("a scenario has at most %d steps", maxSteps)
		return s
	}
	reader := stepReader{release: r, setup: s.setup}
	for _, step := range steps {
		s.steps = append(s.steps, reader.read(step))
	}
	return s
}

// validateLedger reports an error unless n is a list of strings.
func validateLedger(n *yamlfile.Node) {
	for _, item := range n.Items() {
		item.Text()
	}
}
