package release

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// MaxFiles is how many files one release may include.
const MaxFiles = 1000

// loader holds the state of loading one release.
type loader struct {
	Options
	files             []*file
	diagnostics       *yamlfile.Diagnostics
	seen              map[string]bool
	packUses          []packUse
	inlineCredentials yamlfile.Diagnostics // see [Release.InlineCredentials]
	secrets           []string             // of every connector, notification and provider
	unreadable        bool                 // a file or section could not be parsed, so compiling the rest is pointless
	stored            bool                 // the files come from [Release.Source]
}

// file is one file of a release, in the form in which it is stored.
type file struct {
	// Path is the base for file() and other relative paths. It is absolute, unless the release was pushed.
	Path string `json:"path"`
	// Pack is set if the document holds the actions of a pack. Path is then the file that uses the pack.
	Pack     string `json:"pack,omitempty"`
	Document any    `json:"document"`
	root     *yamlfile.Node
}

// section returns a top-level field. One with no value, as when its entries are commented out, is treated as absent.
func (f *file) section(key string) *yamlfile.Node {
	n := f.root.Get(key)
	if n.Exists() && n.Value() == nil {
		n.Mute()
	}
	return n
}

// read parses a file and the files that it includes. A file that was already read is skipped.
func (l *loader) read(path string, content func(path string) ([]byte, error)) error {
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
	root := yamlfile.Parse(path, data, l.diagnostics)
	if root == nil {
		l.unreadable = true
		return nil
	}
	f := l.addFile(absolute, root)
	for _, pattern := range f.section("include").OneOrMore() {
		l.include(pattern)
	}
	l.useAll(f)
	return nil
}

// addFile validates the top level of one file, and adds the file to the release.
func (l *loader) addFile(path string, root *yamlfile.Node) *file {
	root.AllowKeys("version", "include", "use", "connectors", "actions", "policy", "budgets", "cases", "retention",
		"rekey", "identity", "notify", "passkeys", "versions", "deployment")
	if len(l.files) == 0 { // This is the main file.
		root.Require("version", "start the file with version: 1")
	}
	if version := root.Get("version"); version.Exists() && canon.Text(version.Value()) != "1" {
		version.Errorf("this doorsill supports only version 1; write version: 1, or upgrade doorsill")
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

// globEscaper stops the characters of a folder's name from being read as a glob pattern.
var globEscaper = strings.NewReplacer("[", "[[]", "*", "[*]", "?", "[?]")

func (l *loader) include(n *yamlfile.Node) {
	pattern := n.Text()
	if n.Muted() {
		l.unreadable = l.unreadable || n.Value() != nil
		return
	}
	paths := []string{relativeTo(n.File, pattern)}
	if strings.Contains(pattern, "*") {
		paths, _ = filepath.Glob(relativeTo(globEscaper.Replace(n.File), pattern))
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
		if err := l.read(path, yamlfile.ReadFile); err != nil {
			n.Errorf("%v; the path is relative to this file", err)
			l.unreadable = true
		}
	}
}

// relativeTo resolves a path that is relative to the folder of file.
func relativeTo(file, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(filepath.Dir(file), path)
}

// Modified returns the latest modification time among the files of a release from [Load]. The folder of an included
// file counts too, because deleting a file that a pattern matched changes only the folder.
func (r *Release) Modified() (latest time.Time, err error) {
	var files []*file
	if err := canon.Decode(r.Source, &files); err != nil {
		return latest, err
	}
	paths := []string{files[0].Path}
	for _, f := range files {
		if f.Path != files[0].Path {
			paths = append(paths, f.Path, filepath.Dir(f.Path))
		}
	}
	for _, path := range paths {
		info, err := os.Stat(path)
		if err != nil {
			return latest, err
		}
		if info.ModTime().After(latest) {
			latest = info.ModTime().UTC()
		}
	}
	return latest, nil
}
