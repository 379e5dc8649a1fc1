package deploy

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	. "github.com/doorsill/doorsill/internal/server/servertest"
)

// systemd only warns of a setting that it cannot read, so any word from it is a fault.
func TestSystemdTakesTheUnit(t *testing.T) {
	s := shell{t: t, dir: t.TempDir()}
	unit := strings.ReplaceAll(string(Must(os.ReadFile("systemd/doorsill.service"))(t)), "/usr/local/bin/doorsill", Must(os.Executable())(t))
	loosened := unit + string(Must(os.ReadFile("systemd/sandbox.conf"))(t))
	for text, mostExposure := range map[string]string{unit: "20", loosened: "35"} {
		path := filepath.Join(s.dir, "doorsill.service")
		Check(t, os.WriteFile(path, []byte(text), 0o644))
		out, err := s.command("systemd-analyze", "verify", path).CombinedOutput()
		Want(t, " <nil>", string(out), err)
		s.run("systemd-analyze", "security", "--offline=true", "--threshold="+mostExposure, path)
	}
}

func TestTheUnitsCommandServes(t *testing.T) {
	s, self := shell{t: t, dir: t.TempDir()}, Must(os.Executable())(t)
	s.run(self, "init", "etc/doorsill")
	line := regexp.MustCompile(`(?m)^ExecStart=\S+(.*)`).FindSubmatch(Must(os.ReadFile("systemd/doorsill.service"))(t))[1]
	args := strings.Fields(strings.ReplaceAll(string(line), " /", " ./") + " --agent-addr 127.0.0.1:0 --worker-addr 127.0.0.1:0 --operator-addr 127.0.0.1:0")
	s.start("admin token", self, args...)
	says(t, s.run(self, "people", "list", "--data", "var/lib/doorsill"), "person:admin")
}
