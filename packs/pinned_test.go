package packs_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/server/servertest"
	"github.com/doorsill/doorsill/packs"
)

// A release that pins a pack must mean the same to every later Doorsill, or an upgrade stops its open intents
// and sends what nobody reviewed. So digests.txt only ever gains lines, and only for a new version.
func TestAVersionOfAPackKeepsItsMeaning(t *testing.T) {
	pinned := map[string]string{}
	for line := range strings.Lines(string(Must(os.ReadFile("testdata/digests.txt"))(t))) {
		id, _, _ := strings.Cut(line, " ")
		pinned[id] += strings.TrimSpace(line) + "\n"
	}
	options := server.ReleaseOptions(mcp.Options{})
	options.Lenient = true
	for _, p := range packs.All() {
		connector, _, _ := strings.Cut(string(p.Text), "\nactions:")
		r := Must(release.Parse("doorsill.yaml", []byte(connector+"\nuse: "+p.ID), options))(t)
		r.Close()
		var lines strings.Builder
		for _, name := range canon.Keys(r.Actions) {
			fmt.Fprintln(&lines, p.ID, name, r.Actions[name].Digest)
		}
		if pinned[p.ID] == "" {
			t.Errorf("%s is new; add these lines to testdata/digests.txt:\n%s", p.ID, &lines)
		} else if pinned[p.ID] != lines.String() {
			t.Errorf("%s has changed its meaning; put the change in a new version\n%s", p.ID, diff.Diff("pinned", []byte(pinned[p.ID]), "now", []byte(lines.String())))
		}
		delete(pinned, p.ID)
	}
	for _, id := range canon.Keys(pinned) {
		t.Errorf("%s is gone, and releases may use it", id)
	}
}
