package command

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/doorsill/doorsill/internal/base/deadline"
)

// process is one run of bubblewrap. Bubblewrap builds the sandbox and then waits. We copy the workspace into it from
// outside, through a handle that outlives the sandbox, and then let the program start.
type process struct {
	cmd       *exec.Cmd
	ours      []*os.File // our ends of the pipes
	copiers   sync.WaitGroup
	startPipe *os.File // the program starts when this is written to or closed

	pid, pidfd int // of the sandbox's first process, whose exit kills all the others
	// exited is closed when bubblewrap has ended. By then, code is set if the program started.
	exited chan struct{}
	code   *int
}

// run runs a program on a copy of a tree.
func (s sandbox) run(ctx context.Context, argv []string, stdin string, from *tree) (e runResult, err error) {
	// Bubblewrap is killed when the thread that started it exits, so stay on that thread.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	errOutputLimit := fmt.Errorf("the output is over max_output, %s", sizeText(s.maxOutput))
	out := &output{bytesLeft: s.maxOutput, onLimit: func() { cancel(errOutputLimit) }}
	p, err := s.start(argv, stdin, out)
	if err != nil {
		return e, err
	}
	e.copy, e.started, err = s.supervise(ctx, p, from)
	p.kill()
	if out.bytesLeft < 0 {
		err = errOutputLimit
	}
	e.stdout, e.stderr = s.text(out.streams[0], err != nil), s.text(out.streams[1], err != nil)
	switch setupFailed := p.code == nil && p.cmd.ProcessState.Exited(); {
	case setupFailed && e.started && err == nil:
		e.started = false
		err = fmt.Errorf("the program cannot be started; install it under one of the mounts, "+
			"and on the connector's PATH (%s)", s.tail(e.stderr))
	case errors.Is(err, errSetupFailed):
		err = unavailable("it needs bubblewrap 0.8 or later, user namespaces, and mounts that its user can reach (%s)",
			s.tail(s.text(out.streams[1], false)))
	case err == nil && p.code == nil:
		err = errors.New("the sandbox was killed")
	case err == nil:
		e.code = *p.code
		return e, nil
	}
	if e.copy != nil {
		_ = e.copy.Close()
	}
	e.copy = nil
	return e, err
}

func (s sandbox) start(argv []string, stdin string, out *output) (*process, error) {
	program, err := exec.LookPath("bwrap")
	if err != nil {
		return nil, unavailable("bwrap is not on Doorsill's PATH; install the package bubblewrap")
	}
	filter, err := seccomp()
	if err != nil {
		return nil, err
	}
	// Bubblewrap would pass on to the program any descriptor that this process inherited.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, unavailable("it needs Linux 5.14 or later (%v)", err)
	}
	p := &process{cmd: exec.Command(program), pidfd: -1, exited: make(chan struct{})}
	var theirs []*os.File
	// pipe returns bubblewrap's end of a new pipe, and ours. Bubblewrap reads if given is 0, and writes if it is 1.
	pipe := func(given int) (*os.File, *os.File) {
		r, w, pipeErr := os.Pipe()
		chownErr := r.Chown(user()) // a program may reopen its own streams, as /dev/stderr
		ends := []*os.File{r, w}
		err = cmp.Or(err, pipeErr, chownErr)
		theirs = append(theirs, ends[given])
		p.ours = append(p.ours, ends[1-given])
		return ends[given], ends[1-given]
	}
	feed := func(text string) *os.File {
		r, w := pipe(0)
		p.copiers.Go(func() {
			_, _ = w.WriteString(text)
			_ = w.Close()
		})
		return r
	}
	drain := func(index int) *os.File {
		w, r := pipe(1)
		p.copiers.Go(func() {
			_, _ = io.Copy(stream{out, index}, r)
			_ = r.Close()
		})
		return w
	}
	pass := func(f *os.File) string {
		p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, f)
		return fmt.Sprint(2 + len(p.cmd.ExtraFiles))
	}
	data := func(text string) string { return pass(feed(text)) }
	blocked, startPipe := pipe(0)
	reporting, status := pipe(1)
	options := append(s.options(data), "--seccomp", data(filter), "--block-fd", pass(blocked), "--json-status-fd", pass(reporting))
	// Pass the options through a pipe. They include the environment, and a command line is visible to every user.
	p.cmd.Args = append([]string{"bwrap", "--args", data(strings.Join(options, "\x00") + "\x00"), "--"}, argv...)
	p.cmd.Env, p.cmd.Dir = []string{}, "/"
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = feed(stdin), drain(0), drain(1)
	p.startPipe = startPipe
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C must reach only the server, which lets calls finish
	if os.Geteuid() == 0 {
		p.cmd.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	if err == nil {
		err = p.cmd.Start()
	}
	for _, f := range theirs {
		_ = f.Close()
	}
	if err != nil {
		_ = startPipe.Close()
		_ = status.Close()
		return nil, unavailable("bubblewrap cannot be started: %v", err)
	}
	p.watchStatus(status)
	return p, nil
}

// watchStatus reads bubblewrap's status reports: the id of the first process now, and the program's exit code in the
// background.
func (p *process) watchStatus(status *os.File) {
	var report struct {
		Pid  int  `json:"child-pid"`
		Code *int `json:"exit-code"`
	}
	reports := json.NewDecoder(status)
	if err := reports.Decode(&report); err == nil {
		if pidfd, err := unix.PidfdOpen(report.Pid, 0); err == nil {
			p.pid, p.pidfd = report.Pid, pidfd
		}
	}
	go func() {
		for reports.Decode(&report) == nil {
			p.code = report.Code
		}
		_ = status.Close()
		close(p.exited)
	}()
}

var errSetupFailed = errors.New("bubblewrap could not set up the sandbox")

// supervise copies the tree into the sandbox and lets the program start. It returns when the program has ended or must
// be stopped.
func (s sandbox) supervise(ctx context.Context, p *process, from *tree) (copied *os.Root, started bool, err error) {
	root, err := p.waitForRoot(ctx)
	if err != nil {
		return nil, false, err
	}
	defer root.Close()
	if err := asUser(func() error { return s.setLimits(p.pid) }); err != nil {
		return nil, false, unavailable("its limits cannot be set: %v", err)
	}
	if processMemory(root, "proc/1") == 0 {
		return nil, false, unavailable("its memory cannot be measured, since this kernel has no smaps_rollup")
	}
	if copied, err = fill(ctx, root, from); err != nil {
		return nil, false, fmt.Errorf("the workspace cannot be copied: %w", err)
	}
	if ended := deadline.Err(ctx); ended != nil {
		return copied, false, cmp.Or(context.Cause(ctx), ended)
	}
	if _, err := p.startPipe.WriteString("\n"); err != nil {
		return copied, false, errSetupFailed
	}
	// A child shares its parent's memory until it calls exec, so one sample could count that twice. Only two
	// consecutive samples over the limit stop the program.
	samples := time.Tick(memoryPollInterval)
	for over := 0; over < 2; {
		select {
		case <-p.exited:
			return copied, true, nil
		case <-ctx.Done():
			return copied, true, context.Cause(ctx)
		case <-samples:
			over++
			if memoryOf(root) <= s.memory {
				over = 0
			}
		}
	}
	return copied, true, fmt.Errorf("the command used more than its memory, %s", sizeText(s.memory))
}

// waitForRoot waits until the sandbox is built, and returns its root. Bubblewrap does not report that, but changing its
// root is its last step.
func (p *process) waitForRoot(ctx context.Context) (*os.Root, error) {
	host, err := os.Stat("/")
	if err != nil || p.pidfd < 0 {
		return nil, errSetupFailed
	}
	for {
		root, err := os.OpenRoot(fmt.Sprintf("/proc/%d/root", p.pid))
		if err == nil {
			top, _ := root.Stat(".")
			if _, err := root.Stat("sandbox"); err == nil && top != nil && !os.SameFile(top, host) {
				return root, nil
			}
			_ = root.Close()
		}
		select {
		case <-p.exited:
			return nil, errSetupFailed
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(time.Millisecond):
		}
	}
}

// fill copies the tree into the sandbox. The copy is renamed into place last: if this process dies, the start pipe
// closes, which releases bubblewrap, and it must then find no folder to run in.
func fill(ctx context.Context, root *os.Root, from *tree) (*os.Root, error) {
	for _, dir := range []string{"sandbox/home", "sandbox/partial"} {
		if err := asUser(func() error { return root.Mkdir(dir, 0o755) }); err != nil {
			return nil, err
		}
	}
	copied, err := root.OpenRoot("sandbox/partial")
	if err != nil {
		return nil, err
	}
	for _, name := range from.names {
		err = cmp.Or(err, ctx.Err())
		if err == nil {
			err = from.copyEntry(name, copied, name, asUser)
		}
	}
	if err == nil {
		err = asUser(func() error { return root.Rename("sandbox/partial", "sandbox/workspace") })
	}
	if err != nil {
		_ = copied.Close()
		return nil, err
	}
	return copied, nil
}

// kill kills the sandbox, and returns once all of its processes are gone. The kernel ends the first process last, so
// waiting for that one is enough.
func (p *process) kill() {
	if p.pidfd < 0 {
		_ = syscall.Kill(-p.cmd.Process.Pid, syscall.SIGKILL)
	} else {
		_ = unix.PidfdSendSignal(p.pidfd, unix.SIGKILL, nil, 0)
		for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
			_, err = unix.Poll([]unix.PollFd{{Fd: int32(p.pidfd), Events: unix.POLLIN}}, -1)
		}
		_ = unix.Close(p.pidfd)
	}
	<-p.exited
	_ = p.cmd.Wait()
	_ = p.startPipe.Close()
	for _, f := range p.ours { // the program may have sent the other end out through a socket
		_ = f.SetDeadline(time.Now().Add(5 * time.Second))
	}
	p.copiers.Wait()
}
