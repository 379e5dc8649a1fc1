//go:build unix

package scratch

import (
	"os/exec"
	"syscall"
)

func runAsNobody(command *exec.Cmd) {
	command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
}
