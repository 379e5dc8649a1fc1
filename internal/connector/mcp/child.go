package mcp

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/exec"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/procgroup"
)

// grace is how long a child has to end after its input closes, and again after SIGTERM.
const grace = 500 * time.Millisecond

// child is a server that we start, and speak to over its standard streams.
type child struct {
	argv, env []string
	dir       string
	maxReply  int
	log       *slog.Logger
	redactor  redact.Redactor
}

// process is one run of a child.
type process struct {
	*child
	stdin, stdout *os.File
	// exited is closed once it has ended, with all that it started.
	exited chan struct{}
	status string
	self   *os.Process
	group  *procgroup.Group
	noise  *rate.Limiter
	logged *rate.Limiter
}

func (c *child) dial(heard listener) (line, error) {
	p := &process{child: c, exited: make(chan struct{}), noise: rate.NewLimiter(maxNoise, maxNoise), logged: rate.NewLimiter(maxLogged, 10*maxLogged)}
	if err := p.start(); err != nil {
		c.log.Error("the MCP server cannot be started", "error", c.redactor.Text(err.Error()))
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return nil, connector.SafeError("its program or folder was not found")
		}
		return nil, connector.SafeError("its program cannot be run")
	}
	return newPipe(p, heard), nil
}

func (p *process) start() error {
	in, stdin, err1 := os.Pipe()
	stdout, out, err2 := os.Pipe()
	stderr, errs, err3 := os.Pipe()
	defer closeAll(in, out, errs)
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir, cmd.Env, cmd.Stdin, cmd.Stdout, cmd.Stderr = p.dir, append([]string{}, p.env...), in, out, errs
	err := cmp.Or(err1, err2, err3)
	if err == nil {
		p.group, err = procgroup.Start(cmd)
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return err
	}
	p.stdin, p.stdout, p.self = stdin, stdout, cmd.Process
	relayed := make(chan struct{})
	go func() { p.relay(stderr); close(relayed) }()
	go func() {
		_ = cmd.Wait()
		p.group.Kill()
		// What it wrote last can still be read, but not for ever from one that left the group.
		_, _ = stdout.SetReadDeadline(time.Now().Add(grace)), stderr.SetReadDeadline(time.Now().Add(grace))
		select {
		case <-relayed:
		case <-time.After(grace):
		}
		p.status = cmd.ProcessState.String()
		close(p.exited)
	}()
	return nil
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

// hangUp ends it as the protocol says: its input closes, then it is asked, then it is killed.
func (p *process) hangUp() {
	defer closeAll(p.stdout)
	for _, step := range []func(){func() { closeAll(p.stdin) }, p.group.Terminate, p.kill} {
		step()
		if p.endsWithin(grace) {
			return
		}
	}
}

// kill also reaches a child that has left its group.
func (p *process) kill() {
	p.group.Kill()
	_ = p.self.Kill()
}

func (p *process) endsWithin(span time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(span):
		return false
	}
}

// gone is the failure of a call whose server has ended.
func (p *process) gone() error {
	if !p.endsWithin(2 * grace) {
		return connector.SafeError("the server closed its end of the line")
	}
	return connector.SafeError(fmt.Sprintf("the server ended (%s)", p.status))
}
