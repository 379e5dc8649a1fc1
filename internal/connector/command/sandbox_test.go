//go:build linux

package command_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/command"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
	st "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestConnectorContract(t *testing.T) {
	need(t)
	connectortest.Run(t, func(t *testing.T) connectortest.Subject {
		dir, slow := t.TempDir(), uniqueSleep()
		return connectortest.Subject{
			Kind:     command.Kind,
			Settings: fmt.Sprintf(`{workspace: %q, writable: true, mounts: [/usr], max_output: 64KiB, env: {WORD: "${{ env.SECRET }}"}}`, dir),
			Effect:   `{"run":["tee","-a","ledger"],"stdin":"x","write":true}`,
			Ledger:   func() int { ledger, _ := os.ReadFile(filepath.Join(dir, "ledger")); return len(ledger) },
			Slow:     fmt.Sprintf(`{"run":["sh","-c","printf x >>ledger; %s"],"write":true}`, slow),
			Begun:    func() { await(t, slow, 1) }, Ended: func() { st.Want(t, "[]", running(slow)) },
			Flood: `{"run":["seq","1000000"]}`, Echo: `{"run":["printenv","WORD"]}`,
		}
	})
}

func TestProgramHasOnlyWhatIsDeclared(t *testing.T) {
	t.Setenv("OURS", "not for the program")
	inherited := st.Must(syscall.Open(t.TempDir(), syscall.O_RDONLY, 0))(t)
	defer syscall.Close(inherited)
	p := open(t, "env: {VERSION: 4.0}, exclude: [.env, /build/]", "a", "1", ".env", "", "build/x", "", "src/build", "", ".git/config", "", ".doorsill/admin.token", "")
	st.Want(t, "[HOME=/sandbox/home LANG=C.UTF-8 PATH=/usr/local/bin:/usr/bin:/bin VERSION=4.0 PWD=/sandbox/workspace]", strings.Fields(p.do("run", []any{"env"}).body["stdout"].(string)))
	for script, want := range map[string]string{
		"find . -type f | sort": "./a ./src/build", "ls / | grep -v 'lib\\|bin'": "dev etc proc sandbox tmp usr",
		"ls /etc | grep -v 'alternatives\\|ld.so.cache'": "group hosts passwd", "whoami; hostname": "sandbox sandbox",
		"for d in / /usr /etc /dev /dev/shm /tmp ~ .; do test -w $d && echo $d; done": "/dev/shm /tmp /sandbox/home .",
		"tail -n +3 /proc/net/dev | cut -d: -f1 | grep 'lo\\|eth\\|en'":               "lo", "grep CapEff /proc/self/status": "CapEff: 0000000000000000",
		"ls /proc/self/fd": "0 1 2 3", "wc -c </proc/1/environ": "0", "unshare -U true || echo no": "no",
		// The program has only its own streams. If it had the status pipe, it could appear never to have run.
		"ls -l /proc/1/fd | grep -c pipe":       "3",
		"echo out >/dev/stdout; cat /dev/stdin": "out",
	} {
		a := p.sh(script)
		if got := strings.Join(strings.Fields(fmt.Sprint(a.body["stdout"])), " "); got != want {
			t.Errorf("%s: got %q (%s %s), want %q", script, got, a, a.body["stderr"], want)
		}
	}
}

func TestFailedProgramIsDistinguishedFromOneThatNeverRan(t *testing.T) {
	p := open(t, "")
	a := p.sh(`printf 'out\377'; echo 'bwrap: execvp sh: No such file or directory' >&2; exit 1`)
	st.Want(t, "answered false: exit code 1 true 1 out\uFFFD", a, a.Result["ran"], a.body["exit_code"], a.body["stdout"])
	contains(t, a.Message(), "No such file")
	st.Want(t, "answered false: exit code 137", p.sh("kill -9 $$"))
	contains(t, p.do("run", []any{"no-such-program"}), "not_sent <nil>: the program cannot be started; install it")
	contains(t, open(t, "mounts: [/usr, /no/such/folder]").sh("true"), "not_sent <nil>: there is no sandbox")

	st.Check(t, os.Remove(p.dir))
	st.Want(t, "not_sent <nil>: the workspace cannot be read: no such file or directory", p.sh("true"))
}

func TestWithoutBubblewrapNothingRuns(t *testing.T) {
	p := open(t, "writable: true")
	t.Setenv("PATH", t.TempDir())
	a := p.do("run", []any{"/bin/sh", "-c", "echo >" + p.dir + "/ran"}, "write", true)
	st.Want(t, "not_sent <nil>: there is no sandbox, so nothing was run: bwrap is not on Doorsill's PATH; install the package bubblewrap true []", a, a.LocalFailure, p.files())
}

func TestNothingOutlivesTheCall(t *testing.T) {
	p, slow := open(t, ""), uniqueSleep()
	a := p.sh(fmt.Sprintf(`trap '' TERM HUP; setsid %s & until grep -q ^sleep /proc/$!/cmdline; do :; done`, slow))
	st.Want(t, "answered true: exit code 0 []", a, running(slow))
}

func TestNothingOutlivesDoorsill(t *testing.T) {
	if slow := os.Getenv("NAP"); slow != "" {
		connectortest.Open(t, command.Kind, "{mounts: /usr}").Do(t.Context(), canon.Object{"run": []any{"sh", "-c", "setsid " + slow + " & " + slow}})
		return
	}
	need(t)
	slow, server := uniqueSleep(), exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	server.Env = append(os.Environ(), "NAP="+slow, "TMPDIR="+t.TempDir())
	st.Check(t, server.Start())
	await(t, slow, 2)
	_, _ = server.Process.Kill(), server.Wait()
	await(t, slow, 0)
}

// expiring is a context whose deadline passes when it is cancelled.
type expiring struct{ context.Context }

func (expiring) Value(any) any { return nil }

func (e expiring) Err() error {
	if e.Context.Err() != nil {
		return context.DeadlineExceeded
	}
	return nil
}

func TestCallThatIsCutOffGivesItsOutputAndWritesNothing(t *testing.T) {
	for _, why := range []string{"interrupted", "timed out"} {
		p, slow := open(t, `writable: true, env: {TOKEN: spelled out secret}`), uniqueSleep()
		ctx, cancel := context.WithCancel(t.Context())
		if why == "timed out" {
			ctx = expiring{ctx}
		}
		outcome := st.Later(func() connector.Outcome {
			return p.Do(ctx, canon.Object{"write": true, "run": []any{"sh", "-c", `touch a; printf '%s so far %.10s' "$TOKEN" "$TOKEN"; ` + slow}})
		})
		await(t, slow, 1)
		cancel()
		o := st.Receive(t, outcome).Redacted()
		st.Want(t, "unanswered false "+why+" [redacted] so far  [] []", o.Delivery, o.Partial, o.Detail, o.Result["body"].(canon.Object)["stdout"], running(slow), p.files())
	}
}

func TestOutputTailHasNoPartOfASecret(t *testing.T) {
	a := open(t, "env: {TOKEN: spelled out secret}").sh(`printenv TOKEN; printf '%1985s' end; exit 1`)
	st.Want(t, "exit code 1: …end", a.Message())
}

func TestNoDescriptorLeaks(t *testing.T) {
	need(t, "git")
	p, broken := open(t, "writable: true, max_output: 1KiB", "a", "old\n"), open(t, "mounts: /no/such/folder")
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // which would close them
	// A leaked descriptor would keep a copy of the workspace in memory.
	before := len(st.Must(os.ReadDir("/proc/self/fd"))(t))
	p.sh("yes", "patch", patch, "stdin", strings.Repeat("unread", 1<<16))
	p.sh("true", "patch", "words")
	p.sh("true", "patch", patch, "write", true)
	p.do("run", []any{"no-such-program"})
	broken.sh("true")
	if after := len(st.Must(os.ReadDir("/proc/self/fd"))(t)); after > before {
		t.Errorf("there were %d, and are %d", before, after)
	}
}

func TestMountsAreReadOnly(t *testing.T) {
	dir := st.Must(os.MkdirTemp("", "mount"))(t)
	defer os.RemoveAll(dir)
	st.Check(t, os.Chmod(dir, 0o777))
	st.Check(t, os.WriteFile(dir+"/a", []byte("1"), 0o644))
	a := open(t, fmt.Sprintf("mounts: [/bin, /lib, /usr, /etc, %q]", dir)).sh(fmt.Sprintf("cd %q; cat a; touch b", dir))
	st.Want(t, "1 1", a.body["stdout"], len(st.Must(os.ReadDir(dir))(t)))
	contains(t, a.Message(), "Read-only file system")
}

func TestOutputIsLimited(t *testing.T) {
	p := open(t, "max_output: 1KiB")
	st.Want(t, "answered true: exit code 0", p.sh("yes | head -c 512; yes | head -c 512 >&2"))
	st.Want(t, "unanswered false: the output is over max_output, 1 KiB", p.sh("yes | head -c 512; yes | head -c 513 >&2"))
	a := p.sh("yes | head -c 4096; " + uniqueSleep())
	st.Want(t, "unanswered true 1024", a.Delivery, a.Partial, len(a.body["stdout"].(string)))
}

func TestProcessesAreLimitedForEachCall(t *testing.T) {
	need(t, "perl")
	p, slow := open(t, "processes: 5"), uniqueSleep()
	ctx, cancel := context.WithCancel(t.Context())
	other := st.Later(func() connector.Outcome {
		return p.Do(ctx, canon.Object{"run": []any{"sh", "-c", strings.Repeat(slow+" & ", 3) + "wait"}})
	})
	await(t, slow, 3)
	a := p.do("run", []any{"perl", "-e", `for (1..20) { $pid = fork // last; $pid or sleep 600; $n++ } print $n`})
	st.Want(t, "answered true: exit code 0 4", a, a.body["stdout"])
	cancel()
	st.Receive(t, other)
}

func TestMemoryIsLimited(t *testing.T) {
	need(t, "perl")
	p := open(t, "memory: 32MiB")
	hold := func(mebibytes int, then string) string {
		return fmt.Sprintf(`perl -e '$x = "x"; $x x= %d << 20; %s'`, mebibytes, then)
	}
	// Children that share their parent's pages hold no more than it does.
	st.Want(t, "answered true: exit code 0", p.sh(hold(20, "fork; fork; select undef, undef, undef, 0.3; wait; wait")))
	contains(t, p.sh(hold(40, "")).Message(), "Out of memory")
	const over = "unanswered false: the command used more than its memory, 32 MiB"
	st.Want(t, over, p.sh(strings.Repeat(hold(20, "sleep 600")+" & ", 3)+"wait"))
	st.Want(t, over, p.sh(`perl -e 'open F, ">/tmp/$_" for 1..40000; sleep 600'`))
	contains(t, p.sh(`perl -e 'shmget(0, 4096, 0600) // die $!'`).Message(), "not implemented")
}

func TestScratchIsLimited(t *testing.T) {
	p := open(t, "scratch: 1MiB")
	for _, dir := range []string{".", "~", "/tmp", "/dev/shm"} {
		a := p.sh(fmt.Sprintf("cd %s; head -c 600000 /dev/zero >a && echo fits && cp a b", dir))
		st.Want(t, "fits\n", a.body["stdout"])
		contains(t, a.body["stderr"], "No space left")
	}
	st.Want(t, "answered false: exit code 153", p.do("run", []any{"truncate", "-s", "2M", "a"}))
	p.put("large", strings.Repeat("x", 1<<20+1))
	st.Want(t, "not_sent <nil>: the workspace cannot be read: its files are larger than scratch, 1 MiB", p.sh("true"))
}
