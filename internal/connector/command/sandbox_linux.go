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

// process is one run of bubblewrap. It builds the sandbox and waits; we fill the
// scratch space from outside, through a handle that outlasts it, and let it go on.
type process struct {
	cmd   *exec.Cmd
	ours  []*os.File // ends of pipes
	pumps sync.WaitGroup
	gate  *os.File

	pid, pidfd int // of the sandbox's first process, with which all others end
	// exited is closed when bubblewrap has ended. It gives a code only if the program started.
	exited chan struct{}
	code   *int
}

// run runs a program on a copy of a tree.
func (s sandbox) run(ctx context.Context, argv []string, stdin string, from *tree) (e ending, err error) {
	// Bubblewrap dies with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	ctx, cut := context.WithCancelCause(ctx)
	defer cut(nil)
	tooMuch := fmt.Errorf("the output is over max_output, %s", sizeText(s.maxOutput))
	out := &output{left: s.maxOutput, over: func() { cut(tooMuch) }}
	p, err := s.start(argv, stdin, out)
	if err != nil {
		return e, err
	}
	e.copy, e.began, err = s.supervise(ctx, p, from)
	p.end()
	if out.left < 0 {
		err = tooMuch
	}
	e.stdout, e.stderr = s.text(out.streams[0], err != nil), s.text(out.streams[1], err != nil)
	switch gaveUp := p.code == nil && p.cmd.ProcessState.Exited(); {
	case gaveUp && e.began && err == nil:
		e.began, err = false, fmt.Errorf("the program cannot be started; install it under one of the mounts, and on the connector's PATH (%s)", s.lastWords(e.stderr))
	case errors.Is(err, errGaveUp):
		err = unavailable("it needs bubblewrap 0.8 or later, user namespaces, and mounts that its user can reach (%s)", s.lastWords(s.text(out.streams[1], false)))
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
	// Bubblewrap would hand on any descriptor that we were started with.
	if err := unix.CloseRange(3, math.MaxUint32, unix.CLOSE_RANGE_CLOEXEC); err != nil {
		return nil, unavailable("it needs Linux 5.14 or later (%v)", err)
	}
	p := &process{cmd: exec.Command(program), pidfd: -1, exited: make(chan struct{})}
	var theirs []*os.File
	pipe := func(given int) (*os.File, *os.File) {
		r, w, failed := os.Pipe()
		ends := []*os.File{r, w}
		err = cmp.Or(err, failed, r.Chown(user())) // a program may open its own streams again, as /dev/stderr
		theirs, p.ours = append(theirs, ends[given]), append(p.ours, ends[1-given])
		return ends[given], ends[1-given]
	}
	feed := func(text string) *os.File {
		r, w := pipe(0)
		p.pumps.Go(func() { _, _ = w.WriteString(text); _ = w.Close() })
		return r
	}
	drain := func(index int) *os.File {
		w, r := pipe(1)
		p.pumps.Go(func() { _, _ = io.Copy(stream{out, index}, r); _ = r.Close() })
		return w
	}
	pass := func(f *os.File) string {
		p.cmd.ExtraFiles = append(p.cmd.ExtraFiles, f)
		return fmt.Sprint(2 + len(p.cmd.ExtraFiles))
	}
	data := func(text string) string { return pass(feed(text)) }
	blocked, gate := pipe(0)
	reporting, status := pipe(1)
	options := append(s.options(data), "--seccomp", data(filter), "--block-fd", pass(blocked), "--json-status-fd", pass(reporting))
	// The options hold the environment, which a command line would show to every user.
	p.cmd.Args = append([]string{"bwrap", "--args", data(strings.Join(options, "\x00") + "\x00"), "--"}, argv...)
	p.cmd.Env, p.cmd.Dir, p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr, p.gate = []string{}, "/", feed(stdin), drain(0), drain(1), gate
	p.cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a Ctrl-C is for the server, which lets calls finish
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
		_, _ = gate.Close(), status.Close()
		return nil, unavailable("bubblewrap cannot be started: %v", err)
	}
	p.follow(status)
	return p, nil
}

// follow reads bubblewrap's reports: at once the first process, and in the end the program's exit code.
func (p *process) follow(status *os.File) {
	var report struct {
		Pid  int  `json:"child-pid"`
		Code *int `json:"exit-code"`
	}
	reports := json.NewDecoder(status)
	if reports.Decode(&report) == nil {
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

var errGaveUp = errors.New("bubblewrap gave up")

// supervise fills the sandbox, lets the program start, and returns when it has ended or must.
func (s sandbox) supervise(ctx context.Context, p *process, from *tree) (copied *os.Root, began bool, err error) {
	root, err := p.built(ctx)
	if err != nil {
		return nil, false, err
	}
	defer root.Close()
	if err := asUser(func() error { return s.limit(p.pid) }); err != nil {
		return nil, false, unavailable("its limits cannot be set: %v", err)
	}
	if heldBy(root, "proc/1") == 0 {
		return nil, false, unavailable("its memory cannot be measured, since this kernel has no smaps_rollup")
	}
	if copied, err = fill(ctx, root, from); err != nil {
		return nil, false, fmt.Errorf("the workspace cannot be copied: %w", err)
	}
	if ended := deadline.Err(ctx); ended != nil {
		return copied, false, cmp.Or(context.Cause(ctx), ended)
	}
	if _, err := p.gate.WriteString("\n"); err != nil {
		return copied, false, errGaveUp
	}
	// A child shares its parent's memory until it starts a program, so one look could count that twice.
	for over, look := 0, time.Tick(lookEvery); over < 2; {
		select {
		case <-p.exited:
			return copied, true, nil
		case <-ctx.Done():
			return copied, true, context.Cause(ctx)
		case <-look:
			over++
			if memoryOf(root) <= s.memory {
				over = 0
			}
		}
	}
	return copied, true, fmt.Errorf("the command used more than its memory, %s", sizeText(s.memory))
}

// built is the sandbox's root. Bubblewrap does not say when it has made that, but it moves there last.
func (p *process) built(ctx context.Context) (*os.Root, error) {
	host, err := os.Stat("/")
	if err != nil || p.pidfd < 0 {
		return nil, errGaveUp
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
			return nil, errGaveUp
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		case <-time.After(time.Millisecond):
		}
	}
}

// fill makes the copy. It gets its name last: if we die, the gate opens, and bubblewrap must then find nowhere to run.
func fill(ctx context.Context, root *os.Root, from *tree) (*os.Root, error) {
	if err := asUser(func() error { return cmp.Or(root.Mkdir("sandbox/home", 0o755), root.Mkdir("sandbox/partial", 0o755)) }); err != nil {
		return nil, err
	}
	copied, err := root.OpenRoot("sandbox/partial")
	if err != nil {
		return nil, err
	}
	for _, name := range from.names {
		err = cmp.Or(err, ctx.Err())
		if err == nil {
			err = from.put(name, copied, name, asUser)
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

// end returns once every process of the sandbox is gone, since the kernel lets the first one end last.
func (p *process) end() {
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
	_, _ = p.cmd.Wait(), p.gate.Close()
	for _, f := range p.ours { // the program may have sent the other end out through a socket
		_ = f.SetDeadline(time.Now().Add(5 * time.Second))
	}
	p.pumps.Wait()
}
