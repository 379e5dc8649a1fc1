package e2e

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// The server is given the whole home folder, and the client has one folder in it as its root.
func TestWrapPassesOnTheClientsRoots(t *testing.T) {
	t.Parallel()
	for _, clientName := range []string{"old", "new"} {
		t.Run(clientName, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			note := func(folder string) object { return object{"path": filepath.Join(u.home, folder, "note.txt")} }
			for _, folder := range []string{"first", "second"} {
				Check(t, os.Mkdir(filepath.Join(u.home, folder), 0o700))
				Check(t, os.WriteFile(filepath.Join(u.home, folder, "note.txt"), []byte("the "+folder+" note"), 0o600))
			}
			s := u.wrap(clientName+":"+filepath.Join(u.home, "first"), []string{"--name", "files", "--", "node", official(t, "server-filesystem"), u.home})
			reads := func(args object, words string) {
				t.Helper()
				contains(t, s.ask("callTool", object{"name": "read_text_file", "arguments": args}), words)
			}
			reads(note("second"), "Access denied")
			reads(object{"path": "note.txt"}, "the first note")
			s.ask("setRoot", filepath.Join(u.home, "second"))
			reads(note("first"), "Access denied")
			reads(object{"path": "note.txt"}, "the second note")
		})
	}
}

// The server keeps its roots when the client's list names no existing folder. After a restart, it must not fall back to
// the wider folder in its arguments.
func TestRootsDoNotWidenWhenTheServerStartsAgain(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	inside, outside, pidFile := filepath.Join(u.home, "inside"), filepath.Join(u.home, "note.txt"), filepath.Join(u.home, "pid")
	Check(t, os.Mkdir(inside, 0o700))
	Check(t, os.WriteFile(outside, []byte("private"), 0o600))
	s := u.wrap("old:"+inside, []string{"--name", "files", "--", "sh", "-c", `echo $$ >"$0"; exec node "$@"`, pidFile, official(t, "server-filesystem"), u.home})
	read := func() string {
		return s.ask("callTool", object{"name": "read_text_file", "arguments": object{"path": outside}})
	}
	contains(t, read(), "Access denied")
	for _, root := range []string{"", filepath.Join(u.home, "missing")} {
		s.ask("setRoot", root)
		contains(t, read(), "Access denied")
		pid := Must(strconv.Atoi(strings.TrimSpace(string(Must(os.ReadFile(pidFile))(t)))))(t)
		Check(t, Must(os.FindProcess(pid))(t).Kill())
		if strings.Contains(read(), "private") { // this one may still meet the process that is ending
			t.Fatal("the file outside the roots was read")
		}
		contains(t, read(), "Access denied")
	}
}
