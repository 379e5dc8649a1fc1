package packs_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
	"github.com/doorsill/doorsill/packs"
)

func lenient() release.Options {
	options := server.ReleaseOptions(mcp.Options{})
	options.Lenient = true
	return options
}

func parse(t *testing.T, text []byte) *release.Release {
	t.Helper()
	r := Must(release.Parse("doorsill.yaml", text, lenient()))(t)
	t.Cleanup(r.Close)
	return r
}

// eachReleased runs a test on every released copy of a pack, in testdata/TAG/PACK.yaml, and its current copy.
func eachReleased(t *testing.T, test func(t *testing.T, id string, was, is *release.Release)) {
	today := map[string][]byte{}
	for _, p := range packs.All() {
		today[p.ID] = p.Text
	}
	for _, file := range Must(filepath.Glob("testdata/v*/*.yaml"))(t) {
		t.Run(file, func(t *testing.T) {
			id := strings.TrimSuffix(filepath.Base(file), ".yaml")
			if today[id] == nil {
				t.Fatalf("%s is gone, and releases may use it", id)
			}
			test(t, id, parse(t, Must(os.ReadFile(file))(t)), parse(t, today[id]))
		})
	}
}

// Otherwise an upgrade would break callers, or no longer recognise the duplicates of stored intents.
func TestAVersionOfAPackKeepsItsInterface(t *testing.T) {
	eachReleased(t, func(t *testing.T, id string, was, is *release.Release) {
		Want(t, strings.Join(canon.Keys(was.Actions), " "), strings.Join(canon.Keys(is.Actions), " "))
		for name, old := range was.Actions {
			switch now := is.Actions[name]; {
			case now == nil:
			case now.KeyDigest != old.KeyDigest || now.Effect != old.Effect:
				t.Errorf("%s has another effect, input, identity or resource; put that change in a new version", name)
			case now.Digest != old.Digest && packs.Fixed(old.Digest) != id:
				t.Errorf("%s has changed; if that is a safety fix, add this line to fixed.txt:\n%s %s %s", name, id, name, old.Digest)
			case packs.Fixed(now.Digest) != "":
				t.Errorf("fixed.txt lists %s as it is today", name)
			}
		}
	})
}
