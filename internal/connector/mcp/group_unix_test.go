//go:build unix

package mcp

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func play(role string, l ledger) *exec.Cmd {
	return exec.Command(command(role, l)[0].(string), "play", role, string(l))
}

// linger ignores SIGTERM, and keeps the FIFO "lifeline" open until the process ends.
func linger(l ledger) {
	signal.Ignore(syscall.SIGTERM)
	if _, err := syscall.Open(l.path("lifeline"), syscall.O_WRONLY|syscall.O_CLOEXEC, 0); err == nil {
		l.note("lingers")
	}
}

func init() {
	roles["grandchild"] = func(l ledger) { linger(l); time.Sleep(2 * patience) }
	roles["family"] = func(l ledger) {
		grandchild := play("grandchild", l)
		grandchild.Stdout, grandchild.Stderr = os.Stdout, os.Stderr
		_ = grandchild.Start()
		roles["old"](l)
	}
	roles["runaway"] = func(l ledger) {
		_, _ = syscall.Setsid()
		linger(l)
		roles["old"](l)
		time.Sleep(2 * patience)
	}
	roles["doorsill"] = func(l ledger) {
		opened := newKind(Options{}).Open(yamlfile.FromValue(l.path("f"), object{"command": command("family", l)}, new(yamlfile.Diagnostics)))
		doWithin(patience, opened.Connector, tool("wait"))
	}
}

// lifeline returns a function that reports whether the process which called linger has ended. It uses a FIFO because a
// zombie keeps its process id.
func lifeline(t *testing.T, l ledger) (ended func() bool) {
	if err := syscall.Mkfifo(l.path("lifeline"), 0o600); err != nil {
		t.Fatal(err)
	}
	fd, err := syscall.Open(l.path("lifeline"), syscall.O_RDONLY|syscall.O_NONBLOCK|syscall.O_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Close(fd) })
	return func() bool { n, err := syscall.Read(fd, make([]byte, 1)); return n == 0 && err == nil }
}

func TestProcessesThatIgnoreSIGTERMAreKilled(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		role string
		end  func(target)
	}{
		{"family", target.Close},
		{"family", func(s target) { s.do(tool("die")) }},
		{"runaway", target.Close},
	} {
		s := spawn(t, c.role)
		ended := lifeline(t, s.ledger)
		wantOK(t, s.do(tool("echo")))
		s.await(t, "lingers", 1)
		equal(t, "whether it ended early", ended(), false)
		c.end(s)
		connectortest.Await(t, patience, "the end of the "+c.role, ended)
	}
}

func TestGrandchildEndsWhenWeAreKilled(t *testing.T) {
	t.Parallel()
	l := ledger(t.TempDir())
	ended, doorsill := lifeline(t, l), play("doorsill", l)
	if err := doorsill.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = doorsill.Process.Kill(), doorsill.Wait() })
	l.await(t, "lingers", 1)
	l.await(t, "tools/call", 1)
	equal(t, "whether it ended early", ended(), false)
	equal(t, "the error of SIGKILL", doorsill.Process.Kill(), nil)
	connectortest.Await(t, patience, "the end of the grandchild", ended)
}
