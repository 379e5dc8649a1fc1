//go:build unix

package http

import (
	"errors"
	"net"
	"syscall"
)

// nothingToRead reports whether the socket is open and has no data. It makes a non-blocking read, so it sees any close
// that has arrived. The read may consume a byte, but then the socket is discarded anyway.
func nothingToRead(socket net.Conn) bool {
	raw, err := socket.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Control(func(fd uintptr) { _, readErr = syscall.Read(int(fd), make([]byte, 1)) })
	return err == nil && errors.Is(readErr, syscall.EAGAIN)
}
