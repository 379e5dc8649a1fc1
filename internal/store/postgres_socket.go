package store

import (
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// timeoutConn is a connection that aborts itself when a read or write makes no progress
// within a timeout. It uses a timer, because the driver sets the deadlines.
type timeoutConn struct {
	net.Conn
	timeout  *atomic.Int64 // in nanoseconds
	timedOut atomic.Bool

	mu      sync.Mutex
	pending int // the driver reads while a long write is under way
	timer   *time.Timer
}

// writeChunk is how much of a long write counts as progress.
const writeChunk = 64 << 10

func newTimeoutConn(c net.Conn, timeout *atomic.Int64) *timeoutConn {
	s := &timeoutConn{Conn: c, timeout: timeout}
	s.timer = time.AfterFunc(time.Hour, s.abort)
	s.timer.Stop()
	return s
}

func (s *timeoutConn) Read(p []byte) (int, error) { return s.timed(s.Conn.Read, p) }

func (s *timeoutConn) Write(p []byte) (written int, err error) {
	for chunk := range slices.Chunk(p, writeChunk) {
		n, err := s.timed(s.Conn.Write, chunk)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

func (s *timeoutConn) timed(transfer func([]byte) (int, error), p []byte) (int, error) {
	s.addPending(1)
	n, err := transfer(p)
	s.addPending(-1)
	if err != nil && s.timedOut.Load() {
		err = errNoResponse
	}
	return n, err
}

func (s *timeoutConn) addPending(n int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pending += n
	if s.pending == 0 {
		s.timer.Stop()
	} else {
		s.timer.Reset(time.Duration(s.timeout.Load()))
	}
}

// abort also drops what is still unsent, so that the operating system does not deliver a commit later.
func (s *timeoutConn) abort() {
	s.timedOut.Store(true)
	if tcp, ok := s.Conn.(*net.TCPConn); ok {
		_ = tcp.SetLinger(0)
	}
	_ = s.Close()
}
