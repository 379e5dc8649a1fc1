//go:build unix

package mcp

import (
	"os/exec"
	"sync"
	"syscall"
)

// vigil ends its process group once its input closes, which also happens when we are killed.
const vigil = `trap '' TERM; read -r _; kill -s TERM 0; sleep 1; kill -s KILL 0`

// group is a child and all that it starts.
type group struct {
	mu       sync.Mutex
	id       int // zero once it is killed, since the number may then be used again
	watchdog *exec.Cmd
}

// startGroup starts a command in a process group that a watchdog leads. Where
// there is no shell to be one, the command leads the group itself.
func startGroup(cmd *exec.Cmd) (*group, error) {
	g, watchdog := new(group), exec.Command("/bin/sh", "-c", vigil)
	watchdog.Env, watchdog.Dir, watchdog.SysProcAttr = []string{"PATH=/usr/bin:/bin"}, "/", &syscall.SysProcAttr{Setpgid: true}
	if _, err := watchdog.StdinPipe(); err == nil && watchdog.Start() == nil {
		g.id, g.watchdog = watchdog.Process.Pid, watchdog
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if err := cmd.Start(); err != nil {
		g.kill()
		return g, err
	}
	if g.watchdog == nil {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func (g *group) terminate() { g.signal(syscall.SIGTERM) }
func (g *group) kill()      { g.signal(syscall.SIGKILL) }

func (g *group) signal(signal syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.id == 0 {
		return
	}
	if _ = syscall.Kill(-g.id, signal); signal == syscall.SIGKILL {
		if g.id = 0; g.watchdog != nil {
			_ = g.watchdog.Wait()
		}
	}
}
