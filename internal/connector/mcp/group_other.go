//go:build !unix

package mcp

import (
	"os/exec"
	"strconv"
)

// group is a child and, while that lives, all that it has started.
type group struct{ cmd *exec.Cmd }

func startGroup(cmd *exec.Cmd) (*group, error) { return &group{cmd}, cmd.Start() }

func (g *group) terminate() {
	_ = exec.Command("taskkill", "/T", "/F", "/PID", strconv.Itoa(g.cmd.Process.Pid)).Run()
}

func (g *group) kill() { _ = g.cmd.Process.Kill() }
