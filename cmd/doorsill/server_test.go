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

// process is a long-running doorsill command.
type process struct {
	*exec.Cmd
	mu     sync.Mutex
	log    string // stderr that the script has not seen yet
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

// takeLog returns and clears the log if it contains the text.
func (r *process) takeLog(text string) (log string, found bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	found = strings.Contains(r.log, text)
	if found {
		log, r.log = r.log, ""
	}
	return log, found
}

const latest = ""

func processes(ts *testscript.TestScript) map[string]*process {
	return ts.Value("running").(map[string]*process)
}

// start implements "start TEXT ARGS...", which starts doorsill and waits until it prints the text.
func start(ts *testscript.TestScript, args []string) {
	r := &process{Cmd: exec.Command("doorsill", args[1:]...), logged: make(chan struct{}, 1)}
	r.Dir, r.Stderr, processes(ts)[latest] = ts.MkAbs("."), r, r
	for _, name := range []string{
		"BANK", "BANK_TOKEN", "DOORSILL_DATABASE", "GOCOVERDIR", "OTEL_TRACES_EXPORTER", "OTEL_SERVICE_NAME",
	} {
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
	ts.Fatalf("the process exited early: %v\n%s", err, r.log)
}

// serve implements "serve ARGS...", which starts the server on free ports.
func serve(ts *testscript.TestScript, args []string) {
	const free = "127.0.0.1:0"
	start(ts, append([]string{
		"admin token", "serve", "--agent-addr", free, "--worker-addr", free, "--operator-addr", free,
	}, args...))
}

// nameProcess implements "as NAME", which names the last process that was started.
func nameProcess(ts *testscript.TestScript, args []string) {
	processes(ts)[args[0]] = processes(ts)[latest]
}

// signalProcess implements "signal NAME HUP|TERM TEXT", which signals a process and waits until it logs the text.
func signalProcess(ts *testscript.TestScript, args []string) {
	r := processes(ts)[args[0]]
	ts.Check(r.Process.Signal(map[string]os.Signal{"HUP": syscall.SIGHUP, "TERM": syscall.SIGTERM}[args[1]]))
	for {
		if log, found := r.takeLog(args[2]); found {
			fmt.Fprint(ts.Stderr(), log)
			return
		}
		waitFor(ts, r.logged, "the process never logged "+args[2])
	}
}

// waitForExit implements "wait-exit NAME CODE", which waits for a process and checks its exit code.
func waitForExit(ts *testscript.TestScript, args []string) {
	r, done := processes(ts)[args[0]], make(chan struct{})
	var err error
	go func() { err = r.Wait(); close(done) }()
	waitFor(ts, done, "the process did not exit")
	fmt.Fprint(ts.Stderr(), r.log)
	checkExitCode(ts, err, args[1])
}

// stopServer implements "stop-server CODE [twice]", which signals the last process that was started and checks its exit
// code.
func stopServer(ts *testscript.TestScript, args []string) {
	r := processes(ts)[latest]
	ts.Check(r.Process.Signal(syscall.SIGTERM))
	if len(args) > 1 { // use a different signal, because two identical ones may be merged
		ts.Check(r.Process.Signal(os.Interrupt))
	}
	waitForExit(ts, []string{latest, args[0]})
}

func waitFor(ts *testscript.TestScript, event <-chan struct{}, failure string) {
	select {
	case <-event:
	case <-time.After(time.Minute):
		ts.Fatalf("%s", failure)
	}
}
