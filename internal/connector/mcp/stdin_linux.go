package mcp

import (
	"cmp"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// readEnd is a non-blocking file descriptor that reads from a pipe.
type readEnd int

// openReadEnd opens the pipe again through /proc, because a duplicate of the child's descriptor would share its
// blocking mode.
func openReadEnd(writeEnd *os.File) (readEnd, error) {
	raw, err := writeEnd.SyscallConn()
	if err != nil {
		return 0, err
	}
	var opened int
	controlErr := raw.Control(func(fd uintptr) {
		opened, err = unix.Open(fmt.Sprint("/proc/self/fd/", fd), unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	})
	return readEnd(opened), cmp.Or(controlErr, err)
}

// drain empties the pipe in a single read, so that the child cannot read a piece from the middle.
func (r readEnd) drain() []byte {
	capacity, _ := unix.FcntlInt(uintptr(r), unix.F_GETPIPE_SZ, 0)
	buffer := make([]byte, max(capacity, 0))
	n, _ := unix.Read(int(r), buffer)
	return buffer[:max(n, 0)]
}

func (r readEnd) close() { _ = unix.Close(int(r)) }
