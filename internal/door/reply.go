package door

import (
	"net/http"
	"sync"
	"time"
)

const (
	// MaxReplyBytes is how many bytes of large replies the process holds for callers that have yet to read them.
	// Past it, the credential that has the most loses its oldest, whose connection is broken.
	MaxReplyBytes = 48 << 20
	// ReplyTimeout is how long a caller may take to read a reply of more than [StreamWindow] bytes.
	ReplyTimeout = 2 * time.Minute
	// smallReply is the length of a write that is not counted.
	smallReply = 16 << 10
	// replyGrace is the age below which a write is not taken for a slow one.
	replyGrace = 250 * time.Millisecond
)

// Write is that of [http.ResponseWriter], within the limits on slow readers.
func (x *exchange) Write(p []byte) (int, error) {
	if len(p) <= smallReply || x.caller == nil {
		return x.ResponseWriter.Write(p)
	}
	w := &pendingWrite{control: x.control, owner: x.caller.Name, size: len(p), began: time.Now()}
	if len(p) > StreamWindow {
		_ = x.control.SetWriteDeadline(w.began.Add(ReplyTimeout)) // it fails only if the caller has gone
	}
	pendingWrites.add(w)
	defer pendingWrites.remove(w)
	return x.ResponseWriter.Write(p)
}

// Flush is that of [http.Flusher].
func (x *exchange) Flush() { _ = x.control.Flush() } // the caller has gone

// Unwrap is for [http.ResponseController].
func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

type pendingWrite struct {
	control *http.ResponseController
	owner   string
	size    int
	began   time.Time
}

// writes is the large writes under way. A reply is in memory before it is written, so waiting would free nothing.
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

// slowest is the oldest write of the owner that has the most bytes.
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
