// Package toolset owns the file that pins the tools of one MCP server: it writes
// a contract for each, finds how the server has come to differ, and takes in what
// a person accepts. The file is a release like any other, and its user may edit it.
package toolset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/osfile"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
)

// File is the file of one server, as it is being edited.
type File struct {
	Path string
	// Name is that of its connector, and starts the names of its actions.
	Name string
	// New says that there is no such file yet.
	New bool
	// Upgraded says that Open has brought a file that 0.1.0 generated up to date. UpgradeNotes has what it could not change.
	Upgraded     bool
	UpgradeNotes []string

	options  release.Options
	read     []byte // what Path held when it was last read or written
	document *yaml.Node
	root     mapping
	lock     lock
	command  []string // that of a wrapped server, which is never saved
}

// lock is what was accepted, kept beside the file so that a change can be shown as a difference.
type lock struct {
	Format int                 `json:"format,omitzero"`
	Pack   string              `json:"pack,omitempty"`
	Values map[string]string   `json:"values,omitempty"`
	Tools  map[string]mcp.Tool `json:"tools"`
	// Methods are those for resources and prompts that have been given an action.
	Methods []string `json:"methods,omitempty"`
}

var names = regexp.MustCompile(`^[A-Za-z][\w-]{0,39}$`)

// CheckName refuses what cannot name a server.
func CheckName(name string) error {
	if !names.MatchString(name) {
		return fmt.Errorf("the name %.60q must start with a letter, and have up to 40 letters, digits, _ and -", name)
	}
	return nil
}

const starter = `# The tools of the MCP server %[1]s, each pinned as it was when it was imported. This file is yours to edit.
# A tool that is new or has changed is withheld until "doorsill import mcp --name %[1]s" has shown it and you accept.
version: 1
connectors:
  %[1]q:
    mcp: {}
# To let a tool run without asking, move its name to the rule that allows. To forbid it, remove its name.
policy: []
actions: {}
`

// Open reads the file at path, or starts one. A faulty one is [source.Faults].
func Open(path, name string, options release.Options) (*File, error) {
	options.Upgrade = nil // that is done here, once
	f := &File{Path: path, Name: name, options: options, document: new(yaml.Node)}
	text, err := os.ReadFile(path)
	f.read, f.New = text, errors.Is(err, fs.ErrNotExist)
	if f.New {
		text, err = fmt.Appendf(nil, starter, name), nil
	} else if err == nil {
		err = cmp.Or(Advise(path, f.check(text)), f.readLock())
	}
	if err = cmp.Or(err, CheckName(name)); err != nil {
		return nil, err
	}
	outdated := !f.New && f.outdated(text)
	if err := f.parse(text); err != nil {
		return nil, err
	}
	if outdated {
		f.upgrade()
	}
	f.lock.Format = lockFormat
	return f, nil
}

func (f *File) parse(text []byte) error {
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // the library would part each comment from its line
	if err := yaml.Unmarshal(text, f.document); err != nil {
		return err
	}
	mapping{f.document}.spellOut()
	f.root = mapping{f.document.Content[0]}
	if f.settings().Node == nil {
		return fmt.Errorf("%s has no mcp connector named %s", f.Path, f.Name)
	}
	if f.lock.Tools == nil {
		f.lock.Tools = map[string]mcp.Tool{}
	}
	return nil
}

// Advise puts the right next step into the faults of a server's file. That for any other empty release would write one with no pins.
func Advise(path string, err error) error {
	faults, _ := errors.AsType[yamlfile.Diagnostics](err)
	for i, fault := range faults {
		if fault.File == path && strings.HasPrefix(fault.Message, "the file is empty") {
			faults[i].Message = "the file is empty; put its text back, or delete it and wrap or import the server anew"
		}
	}
	return err
}

func (f *File) lockPath() string {
	return strings.TrimSuffix(f.Path, filepath.Ext(f.Path)) + ".lock.json"
}

func (f *File) readLock() error {
	text, err := os.ReadFile(f.lockPath())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err = cmp.Or(err, canon.Decode(text, &f.lock)); err != nil {
		return fmt.Errorf("%s cannot be read: %w; restore it, or delete it and have each changed tool shown whole", f.lockPath(), err)
	}
	return nil
}

func (f *File) check(text []byte) error {
	options := f.options
	options.Lenient = true
	r, err := release.Parse(f.Path, text, options)
	if err == nil {
		r.Close()
	}
	return err
}

func (f *File) settings() mapping { return f.root.in("connectors").in(f.Name).in(mcp.Name) }

// Reach is how a server is reached. Env and Headers may hold templates.
type Reach struct {
	Command      []string
	Dir, URL     string
	Env, Headers map[string]string
}

// Command is the reach of a command that is run from dir. The folder is part of
// it only if a word of the command is a path that starts there.
func Command(argv []string, dir string) Reach {
	for n, word := range argv {
		_, value, _ := strings.Cut(word, "=")
		for _, path := range []string{word, value} {
			if _, err := os.Stat(filepath.Join(dir, path)); err == nil && path != "" && !filepath.IsAbs(path) && (n > 0 || filepath.Base(path) != path) {
				return Reach{Command: argv, Dir: dir}
			}
		}
	}
	return Reach{Command: argv}
}

// Wrap has Load run a client's command, and reports whether the file has changed. The file only names the wrap:
// it governs every project that uses its name, each with its own command, and any word of those may be a credential.
func (f *File) Wrap(command []string) (changed bool) {
	before := f.settings().value()
	f.Reach(Reach{Command: []string{"doorsill", "wrap", "--name", f.Name}})
	f.command = command
	return canon.Text(before) != canon.Text(f.settings().value())
}

// Reach sets how the server is reached.
func (f *File) Reach(r Reach) {
	s, command := f.settings(), literals(r.Command)
	if command != nil || r.URL != "" {
		s.setOrRemove("command", command, command != nil)
		s.setOrRemove("dir", literal(r.Dir), r.Dir != "")
		s.setOrRemove("url", r.URL, r.URL != "")
	}
	for field, entries := range map[string]map[string]string{"env": r.Env, "headers": r.Headers} {
		for _, name := range canon.Keys(entries) {
			s.make(field).set(name, entries[name])
		}
	}
	if f.New {
		s.set("timeout", "60s") // as long as most clients wait
		s.Style, f.root.in("connectors").Content[0].Style = 0, 0
	}
}

func literals(words []string) (list []any) {
	for _, word := range words {
		list = append(list, literal(word))
	}
	return list
}

// literal keeps text from being read as a template.
func literal(text string) string { return strings.ReplaceAll(text, "${{", `${{ "${{" }}`) }

// Load is the release as the file stands now, saved or not.
func (f *File) Load() (*release.Release, error) {
	if f.command != nil {
		saved := f.settings().in("command")
		f.settings().set("command", literals(f.command))
		defer f.settings().set("command", saved)
	}
	text, err := dump(f.document)
	if err != nil {
		return nil, err
	}
	return release.Parse(f.Path, text, f.options)
}

// Save writes the file, its lock and the credentials in its settings, unless that would leave it faulty or undo an edit.
func (f *File) Save() error {
	secrets := f.extractSecrets()
	text, err := dump(f.document)
	if err = cmp.Or(err, f.check(text)); err != nil { // its lines are not those of the file, so it is no source.Faults
		return fmt.Errorf("%s is left as it was, because it would become faulty: %s", f.Path, err.Error())
	}
	if now, _ := os.ReadFile(f.Path); !bytes.Equal(now, f.read) {
		return fmt.Errorf("%s is left as it is, because it was edited meanwhile; run this again", f.Path)
	}
	var locked bytes.Buffer
	_ = json.Indent(&locked, canon.Encode(f.lock), "", "  ") // it is JSON
	if err := osfile.MkdirAll(filepath.Dir(f.Path)); err != nil {
		return err
	}
	if err := secrets.write(); err != nil {
		return err
	}
	// The pins go first: a lock that is ahead of them would hide a difference.
	if err := osfile.Replace(f.Path, text); err != nil {
		return err
	}
	f.read, f.New = text, false
	return osfile.Replace(f.lockPath(), append(locked.Bytes(), '\n'))
}
