package compat

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// configs names the release that doorsill init writes, and a release that uses every field.
var configs = []string{"doorsill.yaml", "everything.yaml"}

func saveConfig(t *testing.T, folder string) {
	folder = filepath.Join(folder, "config")
	doorsill(t, "init", folder)
	Check(t, os.Remove(filepath.Join(folder, "doorsill.schema.json")))
	write(t, filepath.Join(folder, "everything.yaml"), read(t, "../../internal/release/testdata/everything.yaml"))
	write(t, filepath.Join(folder, "digests.json"), Must(json.MarshalIndent(digests(t, folder), "", "  "))(t))
}

// checkConfig requires unchanged digests, because a different digest would stop intents that are waiting during an
// upgrade.
func checkConfig(t *testing.T, folder string) {
	folder = filepath.Join(folder, "config")
	reportBreaks(t, lostValues("the digest of config", decoded(t, read(t, folder, "digests.json")), digests(t, folder)))
	doorsill(t, "test", "--config", filepath.Join(folder, "doorsill.yaml"))
}

func digests(t *testing.T, folder string) map[string]any {
	all := map[string]any{}
	for _, name := range configs {
		var checked struct{ Release string }
		Check(t, json.Unmarshal(doorsill(t, "check", "--json", "--config", filepath.Join(folder, name)), &checked))
		all[name] = checked.Release
		if checked.Release == "" {
			t.Fatalf("check gave no digest of %s", name)
		}
	}
	return all
}
