package door

import (
	"net/http"
	"sync"
	"time"
)

const (
	// MaxReplyBytes limits the total size of the large replies that the process holds for callers who have not read
	// them yet. Beyond it, the door breaks the connection of the oldest reply of the credential that holds the most.
	MaxReplyBytes = 48 << 20
	// replyTimeout is how long a caller may take to read a reply of more than [StreamWindow] bytes.
	replyTimeout = 2 * time.Minute
	// smallReply is the size up to which a write is not counted.
	smallReply = 16 << 10
	// replyGrace is how old a write must be before it can be aborted as slow.
	replyGrace = 250 * time.Millisecond
)

// Write implements [http.ResponseWriter], and applies the limits on slow readers.
func (req *activeRequest) Write(p []byte) (int, error) {
	if len(p) <= smallReply || req.caller == nil {
		return req.ResponseWriter.Write(p)
	}
	w := &pendingWrite{control: req.control, owner: req.caller.Name, size: len(p), began: time.Now()}
	if len(p) > StreamWindow {
		_ = req.control.SetWriteDeadline(w.began.Add(replyTimeout)) // fails only if the caller has disconnected
	}
	pendingWrites.add(w)
	defer pendingWrites.remove(w)
	return req.ResponseWriter.Write(p)
}

// Flush implements [http.Flusher].
func (req *activeRequest) Flush() { _ = req.control.Flush() } // fails only if the caller has disconnected

// Unwrap lets [http.ResponseController] reach the underlying writer.
func (req *activeRequest) Unwrap() http.ResponseWriter { return req.ResponseWriter }

type pendingWrite struct {
	control *http.ResponseController
	owner   string
	size    int
	began   time.Time
}

// writes tracks the large writes in progress. It aborts old ones instead of delaying new ones, because a reply is
// already in memory by the time that it is written.
type writes struct {
	mu    sync.Mutex
	all   map[*pendingWrite]bool
	bytes int
}

var pendingWrites = writes{all: map[*pendingWrite]bool{}}

func (ws *writes) add(w *pendingWrite) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	ws.all[w] = true
	ws.bytes += w.size
	for ws.bytes > MaxReplyBytes {
		slowest := ws.slowest()
		if slowest == w || time.Since(slowest.began) < replyGrace {
			return
		}
		ws.forget(slowest)
		_ = slowest.control.SetWriteDeadline(time.Unix(1, 0))
	}
}

func (ws *writes) remove(w *pendingWrite) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.all[w] {
		ws.forget(w)
		_ = w.control.SetWriteDeadline(time.Time{})
	}
}

func (ws *writes) forget(w *pendingWrite) {
	delete(ws.all, w)
	ws.bytes -= w.size
}

// slowest returns the oldest write of the owner that holds the most bytes.
func (ws *writes) slowest() (slowest *pendingWrite) {
	owned := map[string]int{}
	for w := range ws.all {
		owned[w.owner] += w.size
	}
	for w := range ws.all {
		if slowest == nil || owned[w.owner] > owned[slowest.owner] || w.owner == slowest.owner && w.began.Before(slowest.began) {
			slowest = w
		}
	}
	return slowest
}
