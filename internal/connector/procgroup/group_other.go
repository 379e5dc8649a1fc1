//go:build !unix

package procgroup

import (
	"os/exec"
	"strconv"
)

// Group is a child process and, while that is running, all of its descendants.
type Group struct{ cmd *exec.Cmd }

// Start starts a command. On this system there is no watchdog, so it ignores the paths to clean up.
func Start(cmd *exec.Cmd, _ ...string) (*Group, error) { return &Group{cmd}, cmd.Start() }

// Terminate stops the child and its descendants.
func (g *Group) Terminate() {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(g.cmd.Process.Pid)).Run()
}

// Kill kills the child. Always call it last, even if the command has exited.
func (g *Group) Kill() { _ = g.cmd.Process.Kill() }
