package toolset

import (
	"cmp"
	"io/fs"
	"os/user"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/packs"
)

// pack is what is known of a well-known server's tools. The zero pack knows nothing.
type pack struct {
	name    string
	Servers []string
	// Values are read off the server: each is the first group of a pattern in a tool's text.
	Values map[string]struct{ Tool, Match string }
	Tools  map[string]yaml.Node
}

// recognise finds the pack for a server, by the name that this gives itself.
func recognise(server string) pack {
	files, _ := fs.Glob(packs.MCP, "mcp/*.yaml")
	for _, file := range files {
		p := pack{name: strings.TrimSuffix(path.Base(file), ".yaml")}
		text, _ := packs.MCP.ReadFile(file)
		if yaml.Unmarshal(text, &p) == nil && slices.Contains(p.Servers, server) {
			return p
		}
	}
	return pack{}
}

// values has, as a CEL literal, each value that could be had.
func (p pack) values(server mcp.Server, call func(canon.Object) (string, bool), environ []string) map[string]string {
	values := map[string]string{}
	for name, value := range p.Values {
		if !onlyReads(server.Tools[value.Tool]) { // this call is on no record, so it must be harmless
			continue
		}
		text, ok := call(canon.Object{"tool": value.Tool})
		if match := regexp.MustCompile(value.Match).FindStringSubmatch(text); ok && match != nil {
			values[name] = strconv.Quote(match[1])
		}
	}
	if len(values) > 0 {
		values["home"] = strconv.Quote(home(environ))
	}
	return values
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
func (p pack) contract(name string, tool mcp.Tool, server string, values map[string]string) (mapping, bool) {
	known, is := p.Tools[name]
	if !is {
		return mapping{}, false
	}
	over, blanks := expanded(&known), []string{"$(name)", server}
	for name, value := range values {
		blanks = append(blanks, "$("+name+")", value)
	}
	fill := strings.NewReplacer(blanks...)
	over.walk(func(n mapping) { n.Value = fill.Replace(n.Value) })
	effect := over.text("effect")
	c := plainContract(name, effect == contract.Read || effect == "" && onlyReads(tool))
	over.each(func(key string, value mapping) {
		if key == "execute" || key == "recovery" {
			value.each(func(field string, value mapping) { c.make(key).set(field, value) })
		} else {
			c.set(key, value)
		}
	})
	return c, true
}
