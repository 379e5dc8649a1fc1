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

// process is a command that stays up.
type process struct {
	*exec.Cmd
	mu     sync.Mutex
	log    string // what it has written to stderr, and the script has not yet seen
	logged chan struct{}
}

func (r *process) Write(text []byte) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.log += string(text)
	select {
	case r.logged <- struct{}{}:
	default:
	}
	return len(text), nil
}

// takeLog gives the log, if it has these words.
func (r *process) takeLog(words string) (log string, has bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	has = strings.Contains(r.log, words)
	if has {
		log, r.log = r.log, ""
	}
	return log, has
}

const latest = ""

func processes(ts *testscript.TestScript) map[string]*process {
	return ts.Value("running").(map[string]*process)
}

// start WORDS ARGS... starts doorsill, and returns once it has printed those words.
func start(ts *testscript.TestScript, args []string) {
	r := &process{Cmd: exec.Command("doorsill", args[1:]...), logged: make(chan struct{}, 1)}
	r.Dir, r.Stderr, processes(ts)[latest] = ts.MkAbs("."), r, r
	for _, name := range []string{"BANK", "BANK_TOKEN", "DOORSILL_DATABASE", "GOCOVERDIR", "OTEL_TRACES_EXPORTER", "OTEL_SERVICE_NAME"} {
		r.Env = append(r.Env, name+"="+ts.Getenv(name))
	}
	out, err := r.StdoutPipe()
	ts.Check(err)
	ts.Check(r.Start())
	ts.Defer(func() { _, _ = r.Process.Kill(), r.Wait() })
	for lines := bufio.NewScanner(out); lines.Scan(); {
		fmt.Fprintln(ts.Stdout(), lines.Text())
		if strings.Contains(lines.Text(), args[0]) {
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

// nameProcess NAME names what was started last.
func nameProcess(ts *testscript.TestScript, args []string) {
	processes(ts)[args[0]] = processes(ts)[latest]
}

// signalProcess NAME HUP|TERM WORDS signals a command, and returns once it has logged those words.
func signalProcess(ts *testscript.TestScript, args []string) {
	r := processes(ts)[args[0]]
	ts.Check(r.Process.Signal(map[string]os.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM}[args[1]]))
	for {
		if log, has := r.takeLog(args[2]); has {
			fmt.Fprint(ts.Stderr(), log)
			return
		}
		waitFor(ts, r.logged, "it never logged "+args[2])
	}
}

// waitForExit NAME CODE waits for a command, which must end with that code.
func waitForExit(ts *testscript.TestScript, args []string) {
	r, done := processes(ts)[args[0]], make(chan struct{})
	var err error
	go func() { err = r.Wait(); close(done) }()
	waitFor(ts, done, "it did not end")
	fmt.Fprint(ts.Stderr(), r.log)
	checkExitCode(ts, err, args[1])
}

// stop-server CODE [twice] signals what was started last, which must end with that code.
func stopServer(ts *testscript.TestScript, args []string) {
	r := processes(ts)[latest]
	ts.Check(r.Process.Signal(syscall.SIGTERM))
	if len(args) > 1 { // another kind, since two of a kind may arrive as one
		ts.Check(r.Process.Signal(os.Interrupt))
	}
	waitForExit(ts, []string{latest, args[0]})
}

func waitFor(ts *testscript.TestScript, event <-chan struct{}, otherwise string) {
	select {
	case <-event:
	case <-time.After(time.Minute):
		ts.Fatalf("%s", otherwise)
	}
}
