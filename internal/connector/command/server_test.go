//go:build linux

package command_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/prerequisite"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// node gives the settings that put the Node on PATH into the sandbox.
func node(t *testing.T) string {
	program, err := exec.LookPath("node")
	if _, noNPM := exec.LookPath("npm"); err != nil || noNPM != nil {
		prerequisite.Missing(t, "needs Node with npm")
	}
	prefix := filepath.Dir(filepath.Dir(st.Must(filepath.EvalSymlinks(program))(t)))
	for dir := prefix; dir != "/" && os.Geteuid() == 0; dir = filepath.Dir(dir) {
		if st.Must(os.Stat(dir))(t).Mode()&0o001 == 0 { // the user "nobody" cannot reach it there
			reachable := st.Must(os.MkdirTemp("", "node"))(t)
			t.Cleanup(func() { _ = os.RemoveAll(reachable) })
			st.Check(t, exec.Command("cp", "-a", prefix+"/.", reachable).Run())
			st.Check(t, os.Chmod(reachable, 0o755))
			prefix = reachable
			break
		}
	}
	return fmt.Sprintf("mounts: [/usr, %[1]s]\n      env: {PATH: '%[1]s/bin:/usr/bin:/bin', npm_config_update_notifier: false}", prefix)
}

const interruptible = `version: 1
connectors:
  project: {command: {workspace: project, writable: true, mounts: /usr, max_output: 1KiB}}
actions:
  count: {effect: read, input: {}, partial: PARTIAL, execute: {connector: project, run: [seq, "100000"]}}
  build:
    effect: reversible
    input: {}
    partial: PARTIAL
    execute: {connector: project, write: WRITE, run: [sh, -c, "touch made; echo so far; NAP"]}
    readback: none
    recovery: {interruptible: true}
policy: [{name: all, actions: "*", then: allow}]
`

func TestOutputThatIsCutOffCountsOnlyIfTheContractSaysSo(t *testing.T) {
	need(t)
	for _, c := range []struct{ partial, write, read, change string }{
		{"false", "false", "read_failed", "escalated in_doubt false"},
		{"true", "false", "output_partial", "reported ok true"},
		{"true", "true", "output_partial", "escalated in_doubt false"}, // nothing was written, so it is no success
	} {
		s, slow := st.Start(t, server.Config{}), uniqueSleep()
		p := project{t: t, dir: filepath.Join(s.Config.Data, "project")}
		p.put("a", "old\n")
		s.Serve(interruptible, "PARTIAL", c.partial, "WRITE", c.write, "NAP", slow)
		read := s.Propose(api.Proposal{Action: "count", Args: []byte("{}")}, st.Patience)
		st.Want(t, c.read+" "+c.partial, read.Reasons[0].Code, strings.Contains(string(read.Result), `\n282\n283\n"`))

		id := s.Propose(api.Proposal{Action: "build", Args: []byte("{}")}, time.Millisecond).Intent.ID
		await(t, slow, 1)
		st.Must(s.Agent.Cancel(t.Context(), id))(t)
		i := st.Must(s.Agent.Intent(t.Context(), id, st.Patience))(t)
		st.Want(t, c.change+" 1 [] [a=old\n]", i.State, i.Attempts[0].Outcome, strings.Contains(string(i.Result), `so far\n`), len(i.Attempts), running(slow), p.files())
		contains(t, i.Attempts[0], "interrupted")
	}
}

func TestTheDocumentedContract(t *testing.T) {
	t.Parallel()
	need(t, "git", "make")
	mounts, contract := node(t), st.Documented(t, "../../../docs/command.md")
	var connections atomic.Int64
	listener := httptest.NewUnstartedServer(http.NotFoundHandler())
	listener.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	listener.Start()
	defer listener.Close()

	s := st.Start(t, server.Config{})
	p := project{t: t, dir: filepath.Join(s.Config.Data, "project")}
	p.put("package.json", `{"name":"project"}`, "a", "old\n", "Makefile", "test:\n\t@grep new a\n",
		"vendor/quiet/package.json", `{"name":"quiet","version":"1.0.0","scripts":{"install":"echo ran >>../../ledger"}}`,
		"vendor/caller/package.json", `{"name":"caller","version":"1.0.0","scripts":{"install":"node call.js"}}`,
		"vendor/caller/call.js", fmt.Sprintf(`require("http").get(%q, r => r.resume()).on("error", e => { console.error(e.message); process.exit(1) })`, listener.URL))
	install := func(name string) api.Decision {
		return s.Propose(api.Proposal{Action: "package.install", Args: fmt.Appendf(nil, `{"name":%q}`, name)}, st.Patience)
	}

	t.Run("a patch is tested on a copy", func(t *testing.T) {
		s.Serve(contract)
		before := p.files()
		for args, want := range map[string]string{"{}": `"exit_code":2`, canon.Text(canon.Object{"patch": patch}): `"exit_code":0`} {
			d := s.Propose(api.Proposal{Action: "tests.run", Args: []byte(args)}, st.Patience)
			st.Want(t, fmt.Sprint("200 ", before), st.Outcome(d), p.files())
			contains(t, string(d.Result), want)
		}
	})
	t.Run("an effect is stopped if the workspace moved, and otherwise verified once", func(t *testing.T) {
		s.Serve(contract, "mounts: [/usr]", mounts, "[package.install], then: allow", "[package.install], then: approve")
		waiting := install("quiet")
		st.Want(t, "202 awaiting_approval", st.Outcome(waiting))
		p.put("a", "edited\n")
		before, stopped := p.files(), s.Approve(waiting.Intent)
		st.Want(t, fmt.Sprint("stopped state_changed ", before), stopped.State, stopped.Reasons[0].Code, p.files())

		done := s.Approve(install("quiet").Intent)
		again := install("quiet")
		st.Want(t, "verified 1 200 verified true", done.State, len(done.Attempts), st.Outcome(again), again.Duplicate)
		st.Want(t, "ran\n", string(st.Must(os.ReadFile(filepath.Join(p.dir, "ledger")))(t)))
	})
	t.Run("a script has the network only if it is declared", func(t *testing.T) {
		s.Serve(contract, "mounts: [/usr]", mounts)
		before, d := p.files(), install("caller")
		st.Want(t, fmt.Sprint("admitted 424 failed 0 ", before), d.Decision, st.Outcome(d), connections.Load(), p.files())
		export := st.Must(s.Admin.Export(t.Context()))(t)
		defer export.Close()
		var events string
		for line := range strings.Lines(string(st.Must(io.ReadAll(export))(t))) {
			if strings.Contains(line, d.Intent.ID) {
				events += line
			}
		}
		for _, want := range []string{`"decision":"admitted"`, `"install"`, "ECONNREFUSED", `"failed"`} {
			contains(t, events, want)
		}

		s.Serve(contract, "mounts: [/usr]", "network: true\n      "+mounts)
		st.Want(t, "200 verified 1", st.Outcome(install("caller")), connections.Load())
	})
}
