package local_test

import (
	"bufio"
	"os"
	"path/filepath"
	"testing"
)

func TestCopiedDataDirDoesNotUseOriginalServer(t *testing.T) {
	t.Parallel()
	l, other := newLaptop(t), newLaptop(t)
	a := l.open("mail", "project")
	a.call("post", "a", awaitingApproval)
	must(0, os.CopyFS(string(other.data()), os.DirFS(string(l.data()))))
	address := string(must(os.ReadFile(string(l.data()) + "/background.json")))

	other.wantContains(other.run(1, "halt"), "no server is using the data folder")
	other.run(0, "stop")
	other.wantContains(other.run(0, "approve"), "is a copy", "`doorsill resume`")
	other.server = l.server
	other.open("mail", "project").call("post", "b", "lasts until a person lifts it with `doorsill resume`")

	l.wantContains(l.run(0, "halts"), "Nothing is halted")
	l.wantEqual(string(must(os.ReadFile(string(l.data())+"/background.json"))), address)
	l.approveAll("1m")
	l.wantEqual(l.ledger(), "post a in project")
}

func TestRenamedDataDirKeepsItsServer(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	const free = "127.0.0.1:0"
	must(0, l.open("mail", "project").Close())
	l.run(0, "stop")
	before, after := l.folder("before"), filepath.Join(l.home, "after")
	running := l.command("terminal", "serve", "--data", before, "--config", l.data().File("mail"), "--agent-addr",
		free, "--worker-addr", free, "--operator-addr", free)
	output := bufio.NewReader(must(running.StdoutPipe()))
	must(0, running.Start())
	t.Cleanup(func() { _, _ = running.Process.Kill(), running.Wait() })
	l.wantContains(must(output.ReadString('\n')), "agent door")
	must(0, os.Rename(before, after))
	l.run(0, "halts", "--data", after)
}
