//go:build !unix

package http

import (
	"errors"
	"net"
	"os"
	"time"
)

// nothingToRead reports whether the socket is open and has no data. It waits for a millisecond, since the net package
// has no non-blocking read.
func nothingToRead(socket net.Conn) bool {
	if socket.SetReadDeadline(time.Now().Add(time.Millisecond)) != nil {
		return false
	}
	_, err := socket.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}
