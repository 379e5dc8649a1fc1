package deploy

import (
	"crypto/rand"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// systemd only warns about a setting that it cannot parse, so any output counts as a failure.
func TestSystemdAcceptsUnit(t *testing.T) {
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

// systemd considers the unit started when it reports READY=1. A command that runs after that must find the server.
func TestUnitCommandServes(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("systemd's notification socket needs Linux")
	}
	socket := "@" + rand.Text()
	systemd := Must(net.ListenPacket("unixgram", socket))(t)
	defer func() { _ = systemd.Close() }()
	s, self := shell{t: t, dir: t.TempDir(), env: []string{"NOTIFY_SOCKET=" + socket}}, Must(os.Executable())(t)
	s.run(self, "init", "etc/doorsill")
	line := regexp.MustCompile(`(?m)^ExecStart=\S+(.*)`).FindSubmatch(Must(os.ReadFile("systemd/doorsill.service"))(t))[1]
	args := strings.Fields(strings.ReplaceAll(string(line), " /", " ./") + " --agent-addr 127.0.0.1:0 --worker-addr 127.0.0.1:0 --operator-addr 127.0.0.1:0")
	s.launch(s.command(self, args...))
	Check(t, systemd.SetDeadline(time.Now().Add(Patience)))
	message := make([]byte, 64)
	n, _, err := systemd.ReadFrom(message)
	Want(t, "READY=1 <nil>", string(message[:n]), err)
	wantContains(t, s.run(self, "people", "list", "--data", "var/lib/doorsill"), "person:admin")
}
