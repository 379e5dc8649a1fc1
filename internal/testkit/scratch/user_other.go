//go:build !unix

package scratch

import "os/exec"

// runAsNobody is never called where there is no root.
func runAsNobody(*exec.Cmd) {}
