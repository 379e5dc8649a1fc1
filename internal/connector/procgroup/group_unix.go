//go:build unix

package procgroup

import (
	"os/exec"
	"sync"
	"syscall"
)

// watchdogScript waits for its input to close, which happens if this process is killed. It then removes the paths in
// its arguments, and stops its process group.
const watchdogScript = `trap '' TERM; read -r _; kill -s TERM 0; rm -rf -- "$@"; sleep 1; kill -s KILL 0`

// Group is a child process and all of its descendants.
type Group struct {
	mu       sync.Mutex
	id       int // zero once it is killed, since the number may then be used again
	watchdog *exec.Cmd
}

// Start starts a command in a process group that is led by a watchdog shell. If this process dies before [Group.Kill],
// the watchdog kills the group and removes the cleanup paths. If there is no shell, the command leads the group itself.
func Start(cmd *exec.Cmd, cleanup ...string) (*Group, error) {
	g := new(Group)
	watchdog := exec.Command("/bin/sh", append([]string{"-c", watchdogScript, "sh"}, cleanup...)...)
	watchdog.Env = []string{"PATH=/usr/bin:/bin"}
	watchdog.Dir = "/"
	watchdog.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	_, err := watchdog.StdinPipe()
	if err == nil {
		err = watchdog.Start()
	}
	if err == nil {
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

// Terminate sends SIGTERM to the group.
func (g *Group) Terminate() { g.signal(syscall.SIGTERM) }

// Kill sends SIGKILL to the group. Always call it last, even if the command has exited.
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
