package packs_test

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
	"github.com/doorsill/doorsill/packs"
)

type pack struct {
	Servers  []string
	Values   map[string]struct{ Tool, Match string }
	Shared   []any
	Tools    map[string]object
	Relative object
	Variants map[string]object
}

func read(t *testing.T, name string) (p pack) {
	t.Helper()
	Check(t, yaml.Load(Must(packs.MCP.ReadFile("mcp/"+name+".yaml"))(t), &p, yaml.WithKnownFields()))
	return p
}

// The importer silently skips a pack that it cannot parse.
func TestEveryPackParses(t *testing.T) {
	var names []string
	taken := map[string]string{}
	for _, file := range Must(fs.Glob(packs.MCP, "mcp/*.yaml"))(t) {
		name := strings.TrimSuffix(path.Base(file), ".yaml")
		p := read(t, name)
		names = append(names, name)
		if len(p.Servers) == 0 || len(p.Tools) == 0 {
			t.Errorf("%s has no servers or no tools", name)
		}
		for _, server := range p.Servers {
			if taken[server] != "" {
				t.Errorf("%s and %s both apply to %s", taken[server], name, server)
			}
			taken[server] = name
		}
		for _, value := range p.Values {
			Want(t, "1", Must(regexp.Compile(value.Match))(t).NumSubexp())
		}
	}
	// A new pack needs a test that imports a server with its tools, as each of these has.
	Want(t, "[filesystem github memory playwright]", names)
}
