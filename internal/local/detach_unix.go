//go:build unix

package local

import "syscall"

// detachedProcAttr keeps the signals that end a client from reaching the background server.
func detachedProcAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
