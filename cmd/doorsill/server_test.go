package main

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
)

// running is a command that stays up.
type running struct {
	*exec.Cmd
	mu   sync.Mutex
	log  string // what it has written to stderr, and the script has not yet seen
	grew chan struct{}
}

func (r *running) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log += string(text)
	select {
	case r.grew <- struct{}{}:
	default:
	}
	return len(text), nil
}

// take gives the log, if it has these words.
func (r *running) take(words string) (log string, has bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if has = strings.Contains(r.log, words); has {
		log, r.log = r.log, ""
	}
	return log, has
}

const latest = ""

func started(ts *testscript.TestScript) map[string]*running {
	return ts.Value("running").(map[string]*running)
}

// start WORDS ARGS... starts doorsill, and returns once it has printed those words.
func start(ts *testscript.TestScript, args []string) {
	r := &running{Cmd: exec.Command("doorsill", args[1:]...), grew: make(chan struct{}, 1)}
	r.Dir, r.Stderr, started(ts)[latest] = ts.MkAbs("."), r, r
	for _, name := range []string{"BANK", "BANK_TOKEN", "DOORSILL_DATABASE", "GOCOVERDIR", "OTEL_TRACES_EXPORTER", "OTEL_SERVICE_NAME"} {
		r.Env = append(r.Env, name+"="+ts.Getenv(name))
	}
	out, err := r.StdoutPipe()
	ts.Check(err)
	ts.Check(r.Start())
	ts.Defer(func() { _, _ = r.Process.Kill(), r.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if fmt.Fprintln(ts.Stdout(), lines.Text()); strings.Contains(lines.Text(), args[0]) {
			return
		}
	}
	err = r.Wait()
	ts.Fatalf("it ended at once: %v\n%s", err, r.log)
}

// serve ARGS... starts the server on free ports.
func serve(ts *testscript.TestScript, args []string) {
	const free = "127.0.0.1:0"
	start(ts, append([]string{"admin token", "serve", "--agent-addr", free, "--worker-addr", free, "--operator-addr", free}, args...))
}

// as NAME names what was started last.
func as(ts *testscript.TestScript, args []string) { started(ts)[args[0]] = started(ts)[latest] }

// signal NAME HUP|TERM WORDS signals a command, and returns once it has logged those words.
func signal(ts *testscript.TestScript, args []string) {
	r := started(ts)[args[0]]
	ts.Check(r.Process.Signal(map[string]os.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM}[args[1]]))
	for {
		if log, has := r.take(args[2]); has {
			fmt.Fprint(ts.Stderr(), log)
			return
		}
		within(ts, r.grew, "it never logged "+args[2])
	}
}

// ends NAME CODE waits for a command, which must end with that code.
func ends(ts *testscript.TestScript, args []string) {
	r, done := started(ts)[args[0]], make(chan struct{})
	var err error
	go func() { err = r.Wait(); close(done) }()
	within(ts, done, "it did not end")
	fmt.Fprint(ts.Stderr(), r.log)
	ended(ts, err, args[1])
}

// stop-server CODE [twice] signals what was started last, which must end with that code.
func stopServer(ts *testscript.TestScript, args []string) {
	r := started(ts)[latest]
	ts.Check(r.Process.Signal(syscall.SIGTERM))
	if len(args) > 1 { // another kind, since two of a kind may arrive as one
		ts.Check(r.Process.Signal(os.Interrupt))
	}
	ends(ts, []string{latest, args[0]})
}

func within(ts *testscript.TestScript, event <-chan struct{}, otherwise string) {
	select {
	case <-event:
	case <-time.After(time.Minute):
		ts.Fatalf("%s", otherwise)
	}
}
