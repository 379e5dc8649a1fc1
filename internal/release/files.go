package release

import (
	"path/filepath"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// MaxFiles is how many files one release may include.
const MaxFiles = 1000

type loader struct {
	Options
	files      []*file
	faults     *yamlfile.Diagnostics
	seen       map[string]bool
	usages     []usage
	withheld   yamlfile.Diagnostics
	secrets    []string // of every connector, notification and provider
	unreadable bool
	stored     bool // it reads a Source
}

// file is one file of a release, as it is stored.
type file struct {
	// Path is what file() is relative to. It is absolute, unless the release was pushed.
	Path string `json:"path"`
	// Pack names the pack that the file at Path uses, if these are its actions.
	Pack     string `json:"pack,omitempty"`
	Document any    `json:"document"`
	root     *yamlfile.Node
}

// section is a top-level field. One with nothing under it, as when its entries
// are commented out, is as good as absent.
func (f *file) section(key string) *yamlfile.Node {
	n := f.root.Get(key)
	if n.Exists() && n.Value() == nil {
		n.Mute()
	}
	return n
}

// read takes in a file and those that it includes, each once.
func (l *loader) read(path string, depth int, content func(path string) ([]byte, error)) error {
	absolute, err := filepath.Abs(path)
	if err != nil || l.seen[absolute] {
		return err
	}
	l.seen[absolute] = true
	data, err := content(path)
	if err != nil {
		return err
	}
	if l.Upgrade != nil {
		data = l.Upgrade(path, data, l.Options)
	}
	root := yamlfile.Parse(path, data, l.faults)
	if root == nil {
		l.unreadable = true
		return nil
	}
	f := l.take(absolute, root, depth == 0)
	for _, pattern := range f.section("include").OneOrMore() {
		l.include(pattern, depth+1)
	}
	l.useAll(f)
	return nil
}

// take adds one file.
func (l *loader) take(path string, root *yamlfile.Node, main bool) *file {
	root.AllowKeys("version", "include", "use", "connectors", "actions", "policy", "budgets", "cases", "retention", "rekey", "identity", "notify", "passkeys", "versions", "deployment")
	if main {
		root.Require("version", "start the file with version: 1")
	}
	if version := root.Get("version"); version.Exists() && canon.Text(version.Value()) != "1" {
		version.Errorf("this doorsill reads version 1; write that, or upgrade doorsill")
	}
	f := &file{Path: path, root: root}
	l.files = append(l.files, f)
	return f
}

func (l *loader) useAll(f *file) {
	for _, n := range f.section("use").OneOrMore() {
		l.use(n, f.Path)
	}
}

// literal keeps a folder's own name from being read as a pattern.
var literal = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (l *loader) include(n *yamlfile.Node, depth int) {
	pattern := n.Text()
	if n.Muted() {
		l.unreadable = l.unreadable || n.Value() != nil
		return
	}
	paths := []string{beside(n.File, pattern)}
	if strings.Contains(pattern, "*") {
		paths, _ = filepath.Glob(beside(literal.Replace(n.File), pattern))
		if len(paths) == 0 {
			l.unreadable = true
			n.Errorf("no file matches %s; the pattern is relative to this file", pattern)
		}
	}
	for _, path := range paths {
		if len(l.seen) >= MaxFiles {
			n.Errorf("a release may have at most %d files", MaxFiles)
			return
		}
		if err := l.read(path, depth, yamlfile.ReadFile); err != nil {
			n.Errorf("%v; the path is relative to this file", err)
			l.unreadable = true
		}
	}
}

func beside(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}
