package mcp

import (
	"bytes"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/base/deadline"
)

// writePollInterval is how long a write to a full pipe blocks before it checks its context again.
const writePollInterval = 20 * time.Millisecond

// stdinPipe is a child's standard input. A request that the child has not read can be withdrawn from it.
type stdinPipe struct {
	file *os.File
	mu   sync.Mutex // prevents a write while withdraw has emptied the pipe
}

// write writes as much of data as it can before ctx ends. On Windows, where a pipe has no deadline, it writes
// everything.
func (in *stdinPipe) write(ctx context.Context, data []byte) (written int, err error) {
	for {
		err = deadline.Err(ctx)
		if err != nil {
			return written, err
		}
		in.mu.Lock()
		_ = in.file.SetWriteDeadline(time.Now().Add(writePollInterval))
		n, err := in.file.Write(data[written:])
		in.mu.Unlock()
		written += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
	}
}

// withdraw removes a message, or the start of one, from the pipe. It returns true only if it did so, in which case the
// child has read none of it.
func (in *stdinPipe) withdraw(message []byte) bool {
	reader, err := openReadEnd(in.file)
	if err != nil {
		return false
	}
	defer reader.close()
	in.mu.Lock()
	defer in.mu.Unlock()
	unread := reader.drain()
	at := bytes.LastIndex(unread, message)
	// An incomplete message must be the last thing in the pipe. An earlier message may start with the same bytes.
	found := at >= 0 && (bytes.HasSuffix(message, []byte("\n")) || at+len(message) == len(unread))
	if found {
		unread = append(unread[:at], unread[at+len(message):]...)
	}
	_ = in.file.SetWriteDeadline(time.Time{})
	_, _ = in.file.Write(unread) // it was in the pipe, so it fits
	return found
}
