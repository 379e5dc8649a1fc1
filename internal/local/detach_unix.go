//go:build unix

package local

import "syscall"

// detachedProcAttr detaches the background server, so that signals to a client do not reach it.
func detachedProcAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
