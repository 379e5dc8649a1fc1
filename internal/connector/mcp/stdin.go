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

// writeSlice is how long a write to a full pipe blocks before it looks at its context again.
const writeSlice = 20 * time.Millisecond

// stdinPipe is a child's standard input, from which a request that it has not read can be taken back.
type stdinPipe struct {
	file *os.File
	mu   sync.Mutex // keeps a write from landing between a drain and its refill
}

// write writes as much of data as it can before ctx ends. On Windows, where a pipe has no deadline, it writes all.
func (in *stdinPipe) write(ctx context.Context, data []byte) (written int, err error) {
	for {
		err = deadline.Err(ctx)
		if err != nil {
			return written, err
		}
		in.mu.Lock()
		_ = in.file.SetWriteDeadline(time.Now().Add(writeSlice))
		n, err := in.file.Write(data[written:])
		in.mu.Unlock()
		written += n
		if !errors.Is(err, os.ErrDeadlineExceeded) {
			return written, err
		}
	}
}

// withdraw removes a message, or the beginning of one, from the pipe. It reports whether the child had read none of it.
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
	// Half a message is the last thing in the pipe, and an earlier message may begin with the same bytes.
	found := at >= 0 && (bytes.HasSuffix(message, []byte("\n")) || at+len(message) == len(unread))
	if found {
		unread = append(unread[:at], unread[at+len(message):]...)
	}
	_ = in.file.SetWriteDeadline(time.Time{})
	_, _ = in.file.Write(unread) // it was in the pipe, so it fits
	return found
}
