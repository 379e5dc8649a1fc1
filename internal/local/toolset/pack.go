package toolset

import (
	"cmp"
	"io/fs"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/packs"
)

// pack holds ready-made contracts for the tools of a well-known MCP server. The zero pack has none.
type pack struct {
	name    string
	Servers []string
	// Values are read from the server. Each is the first group of the pattern Match in the text that Tool returns.
	Values   map[string]struct{ Tool, Match string }
	Relative relativePaths
	Tools    map[string]yaml.Node
	// Variants lists additional actions for a tool, keyed by the suffix of their names.
	Variants map[string]map[string]yaml.Node
}

var currentPacks, _ = fs.Sub(packs.MCP, "mcp")

func allPacks() (all []pack) {
	files, _ := fs.Glob(currentPacks, "*.yaml")
	for _, file := range files {
		all = append(all, packNamed(currentPacks, strings.TrimSuffix(file, ".yaml")))
	}
	return all
}

func packNamed(folder fs.FS, name string) pack {
	p := pack{name: name}
	text, err := fs.ReadFile(folder, name+".yaml")
	if err != nil || yaml.Unmarshal(text, &p) != nil {
		return pack{}
	}
	return p
}

// packForServer returns the pack for the name that a server reports, or the zero pack.
func packForServer(server string) pack {
	for _, p := range allPacks() {
		if slices.Contains(p.Servers, server) {
			return p
		}
	}
	return pack{}
}

// values returns each of the pack's values that could be read from the server, as a CEL string literal.
func (p pack) values(server mcp.Server, call Caller, environ []string) map[string]string {
	values := map[string]string{}
	for name, value := range p.Values {
		if !isReadOnly(server.Tools[value.Tool]) { // This call is not recorded, so it must be read-only.
			continue
		}
		if text, found := p.value(name, call); found {
			values[name] = strconv.Quote(text)
		}
	}
	if len(values) > 0 {
		values["home"] = strconv.Quote(home(environ))
	}
	return values
}

func (p pack) value(name string, call Caller) (text string, found bool) {
	outcome := call(canon.Object{"tool": p.Values[name].Tool})
	match := regexp.MustCompile(p.Values[name].Match).FindStringSubmatch(outcome.TargetText())
	if outcome.Result["ok"] != true || match == nil {
		return "", false
	}
	return match[1], true
}

// home returns the folder that a server expands ~ to: HOME, or else the account's home folder, or else ~ itself.
func home(environ []string) (folder string) {
	for _, entry := range environ {
		if value, is := strings.CutPrefix(entry, "HOME="); is {
			folder = value
		}
	}
	me, _ := user.Current()
	return cmp.Or(folder, cmp.Or(me, new(user.User)).HomeDir, "~")
}

// contract returns a tool's plain contract, overlaid with the pack's fields for that tool if it has any.
func (p pack) contract(tool string, reads bool, server string, values map[string]string) mapping {
	fields, known := p.Tools[tool]
	if !known {
		return plainContract(tool, reads)
	}
	return overlay(&fields, tool, reads, server, values)
}

// overlay fills in the $(name) placeholders in a pack's fields, and sets the fields on a plain contract.
func overlay(fields *yaml.Node, tool string, reads bool, server string, values map[string]string) mapping {
	over, replacements := expanded(fields), []string{"$(name)", server}
	for name, value := range values {
		replacements = append(replacements, "$("+name+")", value)
	}
	fill := strings.NewReplacer(replacements...)
	over.walk(func(n mapping) { n.Value = fill.Replace(n.Value) })
	effect := over.text("effect")
	c := plainContract(tool, effect == contract.Read || effect == "" && reads)
	over.each(func(key string, value mapping) {
		if key == "execute" || key == "recovery" {
			value.each(func(field string, value mapping) { c.ensureMap(key).set(field, value) })
		} else {
			c.set(key, value)
		}
	})
	return c
}
