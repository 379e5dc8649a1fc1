package local_test

import (
	"bufio"
	"context"
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/server"
)

func TestBackgroundLockTimesOut(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.open("mail", "project")
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	l.wantContains(l.data().RunBackground(ctx, server.Config{}).Error(), "does not answer")
}

func TestBackgroundServerStopsWhenAnotherTakesDataDir(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	a, data := l.open("mail", "project"), string(l.data())
	a.call("post", "a", "Waiting for a person")
	must(0, os.Remove(data+"/server.json")) // as a server on PostgreSQL does when it stops
	l.waitUntil("it stopped", func() bool {
		_, err := os.Stat(data + "/background.json")
		return errors.Is(err, os.ErrNotExist)
	})
	l.wantContains(l.approveAll("1m"), "reported")
}

func TestDataDirLockIsHeldUntilProcessExits(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	must(0, l.open("mail", "project").Close())
	const free, inUse = "127.0.0.1:0", "another server is using the data folder"
	data := string(l.data())
	serve := []string{
		"serve", "--data", data, "--config", l.data().File("mail"), "--agent-addr", free, "--worker-addr", free,
		"--operator-addr", free,
	}
	l.wantContains(l.run(1, serve...), inUse, "doorsill stop")
	l.run(0, "stop")

	for range 2 { // the second start finds the files that the killed server left
		running := l.command("terminal", serve...)
		output := bufio.NewReader(must(running.StdoutPipe()))
		must(0, running.Start())
		kill := func() { _, _ = running.Process.Kill(), running.Wait() }
		t.Cleanup(kill)
		l.wantContains(must(output.ReadString('\n')), "agent door")
		l.wantContains(l.run(1, serve...), inUse)
		l.wantContains(l.run(1, l.wrapArgs("mail")...), "doorsill serve is using the data folder")
		l.run(0, "backup", filepath.Join(t.TempDir(), "copy.db"), "--data", data)
		l.run(0, "intents", "list", "--data", data)
		kill()
	}
}
