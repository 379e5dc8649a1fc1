// Package assure plays scenarios: it runs a release through the real kernel, on a store
// in memory and a clock of its own, against a world that is made of fixtures. It holds
// no rule, and has no way to reach a live system.
package assure

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/source"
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

	at *source.Node
}

// Place is where it is written, as file:line.
func (s *Scenario) Place() string { return place(s.at) }

func place(n *source.Node) string { return fmt.Sprintf("%s:%d", n.File, n.Line) }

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
	for ; len(paths) > 0; paths = paths[1:] {
		if entries, err := os.ReadDir(paths[0]); err == nil {
			for _, e := range entries {
				if extension := strings.ToLower(filepath.Ext(e.Name())); (extension == ".yaml" || extension == ".yml") && e.Name()[0] != '.' {
					paths = append(paths, filepath.Join(paths[0], e.Name()))
				}
			}
		} else if text, err := source.ReadFile(paths[0]); err != nil {
			return nil, err
		} else if files = append(files, File{paths[0], text}); len(files) > MaxFiles {
			return nil, fmt.Errorf("there are more than %d files of scenarios", MaxFiles)
		}
	}
	return files, nil
}

// Load checks scenarios against the release that they are for. If they have faults, the error is [source.Faults].
func Load(r *release.Release, files []File) (all []*Scenario, err error) {
	var faults source.Faults
	for _, f := range files {
		root := source.Parse(f.Name, f.Text, &faults)
		if root == nil {
			continue
		}
		root.Only("version", "world", "scenarios").Need("version", "start the file with version: 1").Int(1, 1, 1)
		shared, before := defaultSetting().with(root.Get("world"), r), len(all)
		for _, n := range root.Need("scenarios", "list them").NotEmpty("list them, or remove the file").Items() {
			s := readScenario(n, shared, r)
			if s.Name != "" && slices.ContainsFunc(all[before:], func(other *Scenario) bool { return other.Name == s.Name }) {
				n.Get("name").Fault("another scenario in this file has that name")
			}
			all = append(all, s)
		}
	}
	if faults.Fatal() {
		return nil, faults.Sorted()
	}
	return all, nil
}

func readScenario(n *source.Node, shared *Setting, r *release.Release) *Scenario {
	n.Only("name", "world", "steps", "ledger")
	s := &Scenario{
		at: n, Name: n.Need("name", "say what it shows").NotEmpty("say what it shows").Text(), Setting: shared.with(n.Get("world"), r),
		Ledger: texts(n.Need("ledger", "list the effects that the world has had in the end, or write []")),
	}
	steps := n.Need("steps", "list what happens").NotEmpty("list what happens").Items()
	if len(steps) > MaxSteps {
		n.Get("steps").Fault("a scenario has at most %d steps", MaxSteps)
		return s
	}
	reader := stepReader{release: r, setting: s.Setting}
	for _, step := range steps {
		s.Steps = append(s.Steps, reader.read(step))
	}
	return s
}

// texts is a list of them in its order, which is empty and not nil if there are none.
func texts(n *source.Node) []string {
	all := []string{}
	for _, item := range n.Items() {
		all = append(all, item.Text())
	}
	return all
}
