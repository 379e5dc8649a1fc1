//go:build unix

package local

import "syscall"

// detached keeps the signals that end a client from reaching the background server.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
