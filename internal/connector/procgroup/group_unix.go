//go:build unix

package procgroup

import (
	"os/exec"
	"sync"
	"syscall"
)

// vigil ends its process group once its input closes, which also happens when we are killed.
const vigil = `trap '' TERM; read -r _; kill -s TERM 0; rm -rf -- "$@"; sleep 1; kill -s KILL 0`

// Group is a child and all that it starts.
type Group struct {
	mu       sync.Mutex
	id       int // zero once it is killed, since the number may then be used again
	watchdog *exec.Cmd
}

// Start starts a command in a process group that a watchdog leads. Where
// there is no shell to be one, the command leads the group itself. The watchdog
// also removes the litter, if we die before [Group.Kill].
func Start(cmd *exec.Cmd, litter ...string) (*Group, error) {
	g, watchdog := new(Group), exec.Command("/bin/sh", append([]string{"-c", vigil, "sh"}, litter...)...)
	watchdog.Env, watchdog.Dir, watchdog.SysProcAttr = []string{"PATH=/usr/bin:/bin"}, "/", &syscall.SysProcAttr{Setpgid: true}
	if _, err := watchdog.StdinPipe(); err == nil && watchdog.Start() == nil {
		g.id, g.watchdog = watchdog.Process.Pid, watchdog
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if err := cmd.Start(); err != nil {
		g.Kill()
		return g, err
	}
	if g.watchdog == nil {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

// Terminate asks all of them to end.
func (g *Group) Terminate() { g.signal(syscall.SIGTERM) }

// Kill ends them. Call it at the last, also after the command has ended by itself.
func (g *Group) Kill() { g.signal(syscall.SIGKILL) }

func (g *Group) signal(signal syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.id == 0 {
		return
	}
	_ = syscall.Kill(-g.id, signal)
	if signal == syscall.SIGKILL {
		g.id = 0
		if g.watchdog != nil {
			_ = g.watchdog.Wait()
		}
	}
}
