// Package assure plays scenarios: it runs a release through the real kernel, on a store
// in memory and a clock of its own, against a world that is made of fixtures. It holds
// no rule, and has no way to reach a live system.
package assure

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
)

// Folder holds a release's scenarios, beside its main file.
const Folder = "scenarios"

// Limits on scenarios.
const (
	MaxFiles = 1000
	MaxSteps = 1000
)

// Scenario is a world, what happens in it, and what is expected of that.
type Scenario struct {
	Name    string
	Setting *Setting
	Steps   []*Step
	// Ledger is the effects that the world is to have had in the end.
	Ledger []string

	at *yamlfile.Node
}

// Place is where it is written, as file:line.
func (s *Scenario) Place() string { return place(s.at) }

func place(n *yamlfile.Node) string { return fmt.Sprintf("%s:%d", n.File, n.Line) }

// File is one file of scenarios.
type File struct {
	Name string `json:"name"`
	Text []byte `json:"text"`
}

// Find reads the files at these paths, and the YAML files in those that are folders.
// With no path, it reads the [Folder] beside the release's main file, if there is one.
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
		} else if len(files)+len(names) > MaxFiles {
			return nil, fmt.Errorf("there are more than %d files of scenarios", MaxFiles)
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

// filesAt is the YAML files at any depth of a folder, less what is hidden. Any other path stands for itself.
func filesAt(path string) (names []string, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []string{path}, nil
	}
	err = filepath.WalkDir(path+string(filepath.Separator), func(name string, e fs.DirEntry, err error) error { // the separator follows a link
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

// Load checks scenarios against the release that they are for. If they have faults, the error is [source.Faults].
func Load(r *release.Release, files []File) (all []*Scenario, err error) {
	var faults yamlfile.Diagnostics
	for _, f := range files {
		root := yamlfile.Parse(f.Name, f.Text, &faults)
		if root == nil {
			continue
		} else if !root.Get("scenarios").Exists() && len(root.PresentKeys("actions", "use", "include")) > 0 {
			root.Errorf("this is a release, and only files of scenarios go here; name a release with --config")
			continue
		}
		root.AllowKeys("version", "world", "scenarios").Require("version", "start the file with version: 1").Int(1, 1, 1)
		shared, before := defaultSetting().with(root.Get("world"), r), len(all)
		for _, n := range root.Require("scenarios", "list them").NotEmpty("list them, or remove the file").Items() {
			s := readScenario(n, shared, r)
			if s.Name != "" && slices.ContainsFunc(all[before:], func(other *Scenario) bool { return other.Name == s.Name }) {
				n.Get("name").Errorf("another scenario in this file has that name")
			}
			all = append(all, s)
		}
	}
	if faults.HasErrors() {
		return nil, faults.Sorted()
	}
	return all, nil
}

func readScenario(n *yamlfile.Node, shared *Setting, r *release.Release) *Scenario {
	n.AllowKeys("name", "world", "steps", "ledger")
	s := &Scenario{
		at: n, Name: n.RequireNonEmpty("name", "say what it shows").Text(), Setting: shared.with(n.Get("world"), r),
		Ledger: texts(n.Require("ledger", "list the effects that the world has had in the end, or write []")),
	}
	steps := n.RequireNonEmpty("steps", "list what happens").Items()
	if len(steps) > MaxSteps {
		n.Get("steps").Errorf("a scenario has at most %d steps", MaxSteps)
		return s
	}
	reader := stepReader{release: r, setting: s.Setting}
	for _, step := range steps {
		s.Steps = append(s.Steps, reader.read(step))
	}
	return s
}

// texts is a list of them in its order, which is empty and not nil if there are none.
func texts(n *yamlfile.Node) []string {
	all := []string{}
	for _, item := range n.Items() {
		all = append(all, item.Text())
	}
	return all
}
