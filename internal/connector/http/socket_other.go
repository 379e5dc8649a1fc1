//go:build !unix

package http

import (
	"errors"
	"net"
	"os"
	"time"
)

// nothingToRead waits for a moment, since net has no read that does not wait.
func nothingToRead(socket net.Conn) bool {
	if socket.SetReadDeadline(time.Now().Add(time.Millisecond)) != nil {
		return false
	}
	_, err := socket.Read(make([]byte, 1))
	return errors.Is(err, os.ErrDeadlineExceeded)
}
