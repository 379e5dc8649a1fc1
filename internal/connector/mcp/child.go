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

// gracePeriod is how long a child has to exit after its input closes, and again after SIGTERM.
const gracePeriod = 500 * time.Millisecond

// child describes a server that we run as a child process, and talk to over its standard streams.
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
	// exited is closed once the process and all of its descendants have ended.
	exited        chan struct{}
	status        string
	self          *os.Process
	group         *procgroup.Group
	outputLimiter *rate.Limiter
	logLimiter    *rate.Limiter
}

func (c *child) dial(onRequest requestHandler) (transport, error) {
	p := &process{
		child:         c,
		exited:        make(chan struct{}),
		outputLimiter: rate.NewLimiter(maxOutputRate, maxOutputRate),
		logLimiter:    rate.NewLimiter(maxLogRate, 10*maxLogRate),
	}
	if err := p.start(); err != nil {
		c.log.Error("the MCP server cannot be started", "error", c.redactor.Text(err.Error()))
		if errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist) {
			return nil, connector.SafeError("its program or folder was not found")
		}
		return nil, connector.SafeError("its program cannot be run")
	}
	return newStdioTransport(p, onRequest), nil
}

func (p *process) start() error {
	in, stdin, err1 := os.Pipe()
	stdout, out, err2 := os.Pipe()
	stderr, errs, err3 := os.Pipe()
	defer closeAll(in, out, errs)
	cmd := exec.Command(p.argv[0], p.argv[1:]...)
	cmd.Dir = p.dir
	cmd.Env = append([]string{}, p.env...) // a nil Env would inherit ours
	cmd.Stdin, cmd.Stdout, cmd.Stderr = in, out, errs
	err := cmp.Or(err1, err2, err3)
	if err == nil {
		p.group, err = procgroup.Start(cmd)
	}
	if err != nil {
		closeAll(stdin, stdout, stderr)
		return err
	}
	p.stdin, p.stdout, p.self = stdin, stdout, cmd.Process
	stderrDone := make(chan struct{})
	go func() {
		defer close(stderrDone)
		p.logStderr(stderr)
	}()
	go func() {
		_ = cmd.Wait()
		p.group.Kill()
		// Its last output can still be read. The deadline is for a descendant that left the group and keeps the pipes
		// open.
		_ = stdout.SetReadDeadline(time.Now().Add(gracePeriod))
		_ = stderr.SetReadDeadline(time.Now().Add(gracePeriod))
		select {
		case <-stderrDone:
		case <-time.After(gracePeriod):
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

// close stops the child as MCP specifies: it closes the child's input, then sends SIGTERM, then kills it.
func (p *process) close() {
	defer closeAll(p.stdout)
	for _, step := range []func(){func() { closeAll(p.stdin) }, p.group.Terminate, p.kill} {
		step()
		if p.endsWithin(gracePeriod) {
			return
		}
	}
}

// kill kills the process group, and also the child itself in case it has left the group.
func (p *process) kill() {
	p.group.Kill()
	_ = p.self.Kill()
}

func (p *process) endsWithin(timeout time.Duration) bool {
	select {
	case <-p.exited:
		return true
	case <-time.After(timeout):
		return false
	}
}

// exitError returns the error for a call whose server has closed its streams, with the exit status if it has one.
func (p *process) exitError() error {
	if !p.endsWithin(2 * gracePeriod) {
		return connector.SafeError("the server closed its standard input or output")
	}
	return connector.SafeError(fmt.Sprintf("the server ended (%s)", p.status))
}
