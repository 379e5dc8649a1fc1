//go:build !unix

package procgroup

import (
	"os/exec"
	"strconv"
)

// Group is a child and, while that lives, all that it has started.
type Group struct{ cmd *exec.Cmd }

// Start starts a command. There is no watchdog to remove its litter.
func Start(cmd *exec.Cmd, _ ...string) (*Group, error) { return &Group{cmd}, cmd.Start() }

// Terminate asks all of them to end.
func (g *Group) Terminate() {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(g.cmd.Process.Pid)).Run()
}

// Kill ends them. Call it at the last, also after the command has ended by itself.
func (g *Group) Kill() { _ = g.cmd.Process.Kill() }
