//go:build unix

package http

import (
	"errors"
	"net"
	"syscall"
)

// nothingToRead asks the kernel without waiting, so it sees every close that
// has arrived. It may swallow a byte, but only of a socket that is then dropped.
func nothingToRead(socket net.Conn) bool {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Control(func(fd uintptr) { _, readErr = syscall.Read(int(fd), make([]byte, 1)) })
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}
