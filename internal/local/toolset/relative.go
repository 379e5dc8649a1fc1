package toolset

import (
	"encoding/json"
	"errors"
	"regexp"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// relative says which arguments of a pack's tools are paths or lists of paths, and which value has the folder that they start from.
type relative struct {
	To           string
	Paths, Lists []string
}

var anchored = regexp.MustCompile(`^(/|~(/|$)|[A-Za-z]:([\\/]|$))`)

// Paths makes the relative paths in a call absolute, as one running server would. One file
// can govern servers with different folders, so the folder in its contracts may be another's.
type Paths struct {
	pack    pack
	actions map[string]bool
}

// Paths is for the file as it stands now.
func (f *File) Paths() *Paths {
	p := &Paths{pack: packNamed(currentPacks, f.packName()), actions: map[string]bool{}}
	f.root.in("actions").each(func(action string, c mapping) {
		p.actions[action] = c.in("execute").text("connector") == f.Name && c.index("canonical") >= 0
	})
	return p
}

// Resolve asks the server for its folder only if a path is relative.
func (p *Paths) Resolve(action string, args json.RawMessage, call Caller) (json.RawMessage, error) {
	parsed, _ := canon.Parse(args) // the decision refuses what cannot be read
	object, _ := parsed.(canon.Object)
	if !p.actions[action] || !p.join(object, "") {
		return args, nil
	}
	folder, _ := p.pack.value(p.pack.Relative.To, call)
	if folder == "" {
		return nil, errors.New("the server names no folder for a relative path to start from; give an absolute path")
	}
	p.join(object, folder+"/")
	return canon.Bytes(object), nil
}

// join puts a prefix before each relative path, and reports whether there was one.
func (p *Paths) join(args canon.Object, prefix string) (found bool) {
	absolute := func(value any) any {
		path, isText := value.(string)
		if !isText || anchored.MatchString(path) {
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
		if text, isText := args[name].(string); isText { // the input takes a list as JSON text too
			args[name], _ = canon.Parse([]byte(text))
		}
		list, _ := args[name].([]any)
		for i, item := range list {
			list[i] = absolute(item)
		}
	}
	return found
}
