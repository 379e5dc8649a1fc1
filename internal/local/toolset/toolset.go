// Package toolset manages the release file that pins the tools of one MCP server, for doorsill wrap and doorsill import
// mcp. It generates a contract for each tool, finds how the server has changed since, and applies the changes that a
// person accepts. The file is an ordinary release, and the user's edits to it are kept.
//
// Start at [Open], [File.Review] and [File.Save].
//
// upgrade.go and variant.go recognize generated text by comparing it with what they would generate. Rewording a
// generated contract therefore changes how existing files are treated, and may change their digests.
package toolset

import (
	"bytes"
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
	"github.com/doorsill/doorsill/internal/release/expr"
)

// File is the release file of one server, open for editing.
type File struct {
	Path string
	// Name is the name of its connector, and the prefix of its actions.
	Name string
	// New is true if the file does not exist on disk yet.
	New bool
	// Upgraded is true if Open upgraded a file that release 0.1.0 generated. UpgradeNotes describes what it could not
	// upgrade.
	Upgraded     bool
	UpgradeNotes []string

	options  release.Options
	read     []byte // what Path held when it was last read or written
	document *yaml.Node
	root     mapping
	lock     lock
	command  []string // the command of a wrapped server, which is never saved
}

// lock records the tool definitions that were accepted. It is stored beside the file, so that a later change can be
// shown as a diff.
type lock struct {
	Format int                 `json:"format,omitzero"`
	Pack   string              `json:"pack,omitempty"`
	Values map[string]string   `json:"values,omitempty"`
	Tools  map[string]mcp.Tool `json:"tools"`
	// Methods lists the methods for resources and prompts that have been given an action.
	Methods []string `json:"methods,omitempty"`
}

var namePattern = regexp.MustCompile(`^[A-Za-z][\w-]{0,39}$`)

// CheckName returns an error if name is not a valid name for a server.
func CheckName(name string) error {
	if !namePattern.MatchString(name) {
		return fmt.Errorf("the name %.60q must start with a letter, and have up to 40 letters, digits, _ and -", name)
	}
	return nil
}

// starter is the text of a new file. needsUpgrade recognizes the start of its first line.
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

// Open reads the file at path, or starts a new one in memory. If the file is invalid, the error is a
// [yamlfile.Diagnostics].
func Open(path, name string, options release.Options) (*File, error) {
	options.Upgrade = nil // Open does the upgrade itself.
	f := &File{Path: path, Name: name, options: options, document: new(yaml.Node)}
	text, err := os.ReadFile(path)
	f.read, f.New = text, errors.Is(err, fs.ErrNotExist)
	if f.New {
		text = fmt.Appendf(nil, starter, name)
	} else if err != nil {
		return nil, err
	} else if err := f.check(text); err != nil {
		return nil, ExplainEmptyFile(path, err)
	} else if err := f.readLock(); err != nil {
		return nil, err
	}
	if err := CheckName(name); err != nil {
		return nil, err
	}
	outdated := !f.New && f.needsUpgrade(text)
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
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n")) // With CRLF, the YAML library misplaces comments.
	if err := yaml.Unmarshal(text, f.document); err != nil {
		return err
	}
	mapping{f.document}.expandAliases()
	f.root = mapping{f.document.Content[0]}
	if f.settings().Node == nil {
		return fmt.Errorf("%s has no mcp connector named %s", f.Path, f.Name)
	}
	if f.lock.Tools == nil {
		f.lock.Tools = map[string]mcp.Tool{}
	}
	return nil
}

// ExplainEmptyFile replaces the advice in the error for an empty toolset file. The usual advice is to run doorsill
// init, which would write a release with no pins.
func ExplainEmptyFile(path string, err error) error {
	diagnostics, _ := errors.AsType[yamlfile.Diagnostics](err)
	for i, d := range diagnostics {
		if d.File == path && strings.HasPrefix(d.Message, "the file is empty") {
			diagnostics[i].Message = "the file is empty; restore it, or delete it and wrap or import the server again"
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
	if err == nil {
		err = canon.Decode(text, &f.lock)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w; restore it, or delete it to review changed tools without a diff",
			f.lockPath(), err)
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

func (f *File) actions() mapping { return f.root.get("actions") }

func (f *File) settings() mapping { return f.root.get("connectors").get(f.Name).get(mcp.Name) }

// Endpoint says how to start or connect to a server. Env and Headers may contain templates.
type Endpoint struct {
	Command      []string
	Dir, URL     string
	Env, Headers map[string]string
}

// CommandEndpoint returns the endpoint for a command that is run from dir. It includes dir only if a word of the
// command is a path relative to it.
func CommandEndpoint(argv []string, dir string) Endpoint {
	for n, word := range argv {
		_, value, _ := strings.Cut(word, "=")
		for _, path := range []string{word, value} {
			_, err := os.Stat(filepath.Join(dir, path))
			isLookedUp := n == 0 && filepath.Base(path) == path // A bare program name is found through PATH.
			if err == nil && path != "" && !filepath.IsAbs(path) && !isLookedUp {
				return Endpoint{Command: argv, Dir: dir}
			}
		}
	}
	return Endpoint{Command: argv}
}

// Wrap makes Load run a client's command, and reports whether the file has changed. The command is never saved, and the
// file records only "doorsill wrap". That is because one file governs every project that uses its name, each with its
// own command, and because any word of a command may be a credential.
func (f *File) Wrap(command []string) (changed bool) {
	before := f.settings().value()
	f.SetEndpoint(Endpoint{Command: []string{"doorsill", "wrap", "--name", f.Name}})
	f.command = command
	return canon.Text(before) != canon.Text(f.settings().value())
}

// SetEndpoint updates the connector's settings. Env and Headers are added to those that it has.
func (f *File) SetEndpoint(r Endpoint) {
	s, command := f.settings(), literals(r.Command)
	if command != nil || r.URL != "" {
		s.setOrRemove("command", command, command != nil)
		s.setOrRemove("dir", expr.Escape(r.Dir), r.Dir != "")
		s.setOrRemove("url", r.URL, r.URL != "")
	}
	for field, entries := range map[string]map[string]string{"env": r.Env, "headers": r.Headers} {
		for _, name := range canon.Keys(entries) {
			s.ensureMap(field).set(name, entries[name])
		}
	}
	if f.New {
		s.set("timeout", "60s") // Most MCP clients wait this long.
		s.Style, f.root.get("connectors").Content[0].Style = 0, 0
	}
}

func literals(words []string) (list []any) {
	for _, word := range words {
		list = append(list, expr.Escape(word))
	}
	return list
}

// Load compiles the file's current content, whether or not it has been saved.
func (f *File) Load() (*release.Release, error) {
	if f.command != nil {
		saved := f.settings().get("command")
		f.settings().set("command", literals(f.command))
		defer f.settings().set("command", saved)
	}
	text, err := dump(f.document)
	if err != nil {
		return nil, err
	}
	return release.Parse(f.Path, text, f.options)
}

// Save writes the file and its lock, and moves the credentials in its settings to private files. It writes nothing if
// the file would be invalid, or has been edited on disk since it was read.
func (f *File) Save() error {
	secrets := f.extractSecrets()
	text, err := dump(f.document)
	if err == nil {
		err = f.check(text)
	}
	if err != nil {
		// The error is not wrapped, because its line numbers are not those of the file on disk.
		return fmt.Errorf("%s was not saved, because it would be invalid: %s", f.Path, err.Error())
	}
	if now, _ := os.ReadFile(f.Path); !bytes.Equal(now, f.read) {
		return fmt.Errorf("%s was not saved, because it was edited meanwhile; run this again", f.Path)
	}
	var locked bytes.Buffer
	_ = json.Indent(&locked, canon.Encode(f.lock), "", "  ") // canon.Encode returns valid JSON.
	if err := osfile.MkdirAll(filepath.Dir(f.Path)); err != nil {
		return err
	}
	if err := secrets.write(); err != nil {
		return err
	}
	// Write the file before the lock. If a crash left the lock newer than the pins, a review would show no diff.
	if err := osfile.Replace(f.Path, text); err != nil {
		return err
	}
	f.read, f.New = text, false
	return osfile.Replace(f.lockPath(), append(locked.Bytes(), '\n'))
}
