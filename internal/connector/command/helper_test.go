//go:build linux

package command_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/command"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// need requires a working sandbox, and these programs in /usr/bin.
func need(t testing.TB, programs ...string) {
	t.Helper()
	if out, err := exec.Command("bwrap", "--unshare-all", "--unshare-user", "--disable-userns", "--ro-bind", "/", "/", "--proc", "/proc", "true").CombinedOutput(); err != nil {
		prerequisite.Missing(t, "needs bubblewrap 0.8 and user namespaces: %v %s", err, out)
	}
	for _, program := range programs {
		if _, err := os.Stat("/usr/bin/" + program); err != nil {
			prerequisite.Missing(t, "needs /usr/bin/%s", program)
		}
	}
}

// project is a workspace with its connector.
type project struct {
	*connectortest.Connector
	t   testing.TB
	dir string
}

// open creates a workspace from alternating file names and contents.
func open(t testing.TB, settings string, files ...string) project {
	t.Helper()
	need(t)
	p := project{t: t, dir: t.TempDir()}
	p.put(files...)
	if !strings.Contains(settings, "mounts:") {
		settings = "mounts: [/usr], " + settings
	}
	p.Connector = connectortest.Open(t, command.Kind, fmt.Sprintf("{workspace: %q, %s}", p.dir, settings))
	return p
}

func (p project) put(files ...string) {
	for i := 0; i < len(files); i += 2 {
		name := filepath.Join(p.dir, files[i])
		st.Check(p.t, os.MkdirAll(filepath.Dir(name), 0o755))
		st.Check(p.t, os.WriteFile(name, []byte(files[i+1]), 0o644))
	}
}

// files lists the workspace's files as name=content, marking executables with * and links with @.
func (p project) files() (all []string) {
	st.Check(p.t, filepath.Walk(p.dir, func(name string, info fs.FileInfo, err error) error {
		content, _ := os.Readlink(name)
		if err == nil && info.Mode().IsRegular() {
			content = string(st.Must(os.ReadFile(name))(p.t))
		}
		if err == nil && !info.IsDir() {
			mark := map[bool]string{true: "*"}[info.Mode()&0o100 != 0]
			all = append(all, name[len(p.dir)+1:]+map[bool]string{false: mark, true: "@"}[info.Mode()&fs.ModeSymlink != 0]+"="+content)
		}
		return err
	}))
	return all
}

type answer struct {
	connector.Outcome
	body canon.Object
}

func (a answer) String() string { return fmt.Sprint(a.Delivery, " ", a.Result["ok"], ": ", a.Detail) }

// do makes a call from alternating field names and values.
func (p project) do(fields ...any) answer {
	request := canon.Object{}
	for i := 0; i < len(fields); i += 2 {
		request[fields[i].(string)] = fields[i+1]
	}
	o := p.Do(p.t.Context(), request)
	body, _ := o.Result["body"].(canon.Object)
	return answer{o, body}
}

func (p project) sh(script string, more ...any) answer {
	return p.do(append(more, "run", []any{"sh", "-c", script})...)
}

func contains(t testing.TB, got any, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), want) {
		t.Errorf("got %.3000s, want %q in it", fmt.Sprint(got), want)
	}
}

// uniqueSleep returns a sleep command that no other test runs, so that its processes can be found.
func uniqueSleep() string { return fmt.Sprintf("sleep 600.%d", time.Now().UnixNano()) }

// running lists the processes of a command, as the host sees them.
func running(command string) (found []string) {
	names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, name := range names {
		if line, _ := os.ReadFile(name); string(line) == strings.ReplaceAll(command+" ", " ", "\x00") {
			found = append(found, filepath.Base(filepath.Dir(name)))
		}
	}
	return found
}

func await(t testing.TB, command string, count int) {
	t.Helper()
	connectortest.Await(t, st.Patience, fmt.Sprint(count, " of ", command), func() bool { return len(running(command)) == count })
}
