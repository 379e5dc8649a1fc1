package server

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

const (
	// MaxConnections is how many connections the process keeps open at its doors.
	// Past it, the one that has gone longest without a request is closed.
	MaxConnections = 7000
	// MaxPendingHeaderBytes is how many bytes they may have sent of TLS handshakes and request headers that are not complete.
	// Past it, the one that began first is closed. Decoded headers can take twenty times their bytes.
	MaxPendingHeaderBytes = 2 << 20
	// maxStreams is how many requests one HTTP/2 connection has under way.
	maxStreams = 250
)

// connectionLimiter limits what callers hold before a door sees a request. It closes old connections and
// does not refuse new ones, since otherwise silent ones could keep everybody out.
type connectionLimiter struct {
	mu        sync.Mutex
	open      int
	headBytes int
	// idle has those with no request under way, and heads those of them that have sent something. The oldest is in front.
	idle, heads list.List
}

var openConnections connectionLimiter

type connection struct {
	*net.TCPConn
	// The lock of [openConnections] guards these.
	idle, head *list.Element
	headBytes  int
	closed     bool
}

type limitedListener struct{ *net.TCPListener }

func (l limitedListener) Accept() (net.Conn, error) {
	socket, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	c, all := &connection{TCPConn: socket}, &openConnections
	all.mu.Lock()
	defer all.mu.Unlock()
	all.open++
	c.idle = all.idle.PushBack(c)
	if all.open > MaxConnections {
		all.evict(all.idle.Front().Value.(*connection))
	}
	return c, nil
}

func (c *connection) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	all := &openConnections
	all.mu.Lock()
	defer all.mu.Unlock()
	if n == 0 || c.idle == nil {
		return n, err
	}
	if c.head == nil {
		c.head = all.heads.PushBack(c)
	}
	c.headBytes += n
	all.headBytes += n
	for all.headBytes > MaxPendingHeaderBytes {
		all.evict(all.heads.Front().Value.(*connection))
	}
	return n, err
}

// trackConnection is the ConnState of every door.
func trackConnection(conn net.Conn, state http.ConnState) {
	if secured, is := conn.(*tls.Conn); is {
		conn = secured.NetConn()
	}
	c, limited := conn.(*connection)
	if !limited { // from ServeAgentDoor
		return
	}
	all := &openConnections
	all.mu.Lock()
	defer all.mu.Unlock()
	switch {
	case c.closed, state == http.StateNew:
	case state == http.StateActive:
		all.markBusy(c)
	case state == http.StateIdle:
		all.markBusy(c)
		c.idle = all.idle.PushBack(c)
	default:
		all.remove(c)
	}
}

func (all *connectionLimiter) markBusy(c *connection) {
	if c.idle != nil {
		all.idle.Remove(c.idle)
	}
	if c.head != nil {
		all.heads.Remove(c.head)
	}
	all.headBytes -= c.headBytes
	c.idle, c.head, c.headBytes = nil, nil, 0
}

func (all *connectionLimiter) remove(c *connection) {
	all.markBusy(c)
	all.open--
	c.closed = true
}

func (all *connectionLimiter) evict(c *connection) {
	all.remove(c)
	_ = c.Close() // its goroutine finds it closed, and ends
}
