package toolset

import (
	"encoding/json"
	"errors"
	"regexp"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// relativePaths lists the arguments of a pack's tools that are paths or lists of paths. To names the pack's value for
// the folder that they are relative to.
type relativePaths struct {
	To           string
	Paths, Lists []string
}

var absolutePath = regexp.MustCompile(`^(/|~(/|$)|[A-Za-z]:([\\/]|$))`)

// Paths makes the relative paths in a call absolute, as the running server would resolve them. One file can govern
// several servers with different folders, so the folder in its contracts may belong to another server.
type Paths struct {
	pack    pack
	actions map[string]bool
}

// Paths returns the resolver for the file's current contracts.
func (f *File) Paths() *Paths {
	p := &Paths{pack: packNamed(currentPacks, f.packName()), actions: map[string]bool{}}
	f.actions().each(func(action string, c mapping) {
		p.actions[action] = c.get("execute").text("connector") == f.Name && c.has("canonical")
	})
	return p
}

// Resolve returns the arguments with absolute paths. It calls the server to get its folder only if a path is relative.
func (p *Paths) Resolve(action string, args json.RawMessage, call Caller) (json.RawMessage, error) {
	parsed, _ := canon.Parse(args) // Invalid JSON is passed on, and rejected by the decision.
	object, _ := parsed.(canon.Object)
	if !p.actions[action] || !p.addPrefix(object, "") {
		return args, nil
	}
	folder, _ := p.pack.value(p.pack.Relative.To, call)
	if folder == "" {
		return nil, errors.New("the server reports no folder to resolve a relative path against; give an absolute path")
	}
	p.addPrefix(object, folder+"/")
	return canon.Bytes(object), nil
}

// addPrefix puts a prefix before each relative path in args, and reports whether there was one.
func (p *Paths) addPrefix(args canon.Object, prefix string) (found bool) {
	absolute := func(value any) any {
		path, isText := value.(string)
		if !isText || absolutePath.MatchString(path) {
			return value
		}
		found = true
		return prefix + path
	}
	for _, name := range p.pack.Relative.Paths {
		if args[name] != nil {
			args[name] = absolute(args[name])
		}
	}
	for _, name := range p.pack.Relative.Lists {
		if text, isText := args[name].(string); isText { // The input also accepts a list as JSON in a string.
			args[name], _ = canon.Parse([]byte(text))
		}
		list, _ := args[name].([]any)
		for i, item := range list {
			list[i] = absolute(item)
		}
	}
	return found
}
