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

// pack is what is known of a well-known server's tools. The zero pack knows nothing.
type pack struct {
	name    string
	Servers []string
	// Values are read off the server: each is the first group of a pattern in a tool's text.
	Values   map[string]struct{ Tool, Match string }
	Relative relative
	Tools    map[string]yaml.Node
	// Variants has further actions for a tool, by what is added to its name.
	Variants map[string]map[string]yaml.Node
}

var currentPacks, _ = fs.Sub(packs.MCP, "mcp")

func packsIn(folder fs.FS) (all []pack) {
	files, _ := fs.Glob(folder, "*.yaml")
	for _, file := range files {
		all = append(all, packNamed(folder, strings.TrimSuffix(file, ".yaml")))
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

// recognise finds the pack for a server, by the name that this gives itself.
func recognise(server string) pack {
	for _, p := range packsIn(currentPacks) {
		if slices.Contains(p.Servers, server) {
			return p
		}
	}
	return pack{}
}

// values has, as a CEL literal, each value that could be had.
func (p pack) values(server mcp.Server, call Caller, environ []string) map[string]string {
	values := map[string]string{}
	for name, value := range p.Values {
		if !onlyReads(server.Tools[value.Tool]) { // this call is on no record, so it must be harmless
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

// home is what a server takes ~ for: without HOME, the account's folder. With neither, ~ stands for itself.
func home(environ []string) (folder string) {
	for _, entry := range environ {
		if value, is := strings.CutPrefix(entry, "HOME="); is {
			folder = value
		}
	}
	me, _ := user.Current()
	return cmp.Or(folder, cmp.Or(me, new(user.User)).HomeDir, "~")
}

// contract is the plain contract of a tool with the pack's fields laid over it, if the pack has any.
func (p pack) contract(tool string, reads bool, server string, values map[string]string) mapping {
	fields, known := p.Tools[tool]
	if !known {
		return plainContract(tool, reads)
	}
	return overlay(&fields, tool, reads, server, values)
}

func overlay(fields *yaml.Node, tool string, reads bool, server string, values map[string]string) mapping {
	over, blanks := expanded(fields), []string{"$(name)", server}
	for name, value := range values {
		blanks = append(blanks, "$("+name+")", value)
	}
	fill := strings.NewReplacer(blanks...)
	over.walk(func(n mapping) { n.Value = fill.Replace(n.Value) })
	effect := over.text("effect")
	c := plainContract(tool, effect == contract.Read || effect == "" && reads)
	over.each(func(key string, value mapping) {
		if key == "execute" || key == "recovery" {
			value.each(func(field string, value mapping) { c.make(key).set(field, value) })
		} else {
			c.set(key, value)
		}
	})
	return c
}
