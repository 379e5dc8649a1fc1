package server

import (
	"container/list"
	"crypto/tls"
	"net"
	"net/http"
	"sync"
)

const (
	// maxConnections limits the open connections of the process. Above it, the connection that has been idle for
	// longest is closed.
	maxConnections = 7000
	// MaxPendingHeaderBytes limits the total size of incomplete TLS handshakes and request headers. Above it, the
	// connection that started sending first is closed. Decoded headers can take twenty times their size in memory.
	MaxPendingHeaderBytes = 2 << 20
	// maxStreams limits the concurrent requests on one HTTP/2 connection.
	maxStreams = 250
)

// connectionLimiter limits the resources that callers can hold before a door sees a request. It closes old connections
// instead of refusing new ones, because otherwise idle connections could lock everyone out.
type connectionLimiter struct {
	mu          sync.Mutex
	open        int
	headerBytes int
	// idle lists the connections with no request in progress, and partial lists those of them that have sent part of a
	// request. Both are ordered oldest first.
	idle, partial list.List
}

var openConnections connectionLimiter

type connection struct {
	*net.TCPConn
	// These fields are guarded by the mutex of [openConnections].
	idle, partial *list.Element
	headerBytes   int
	closed        bool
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
	if all.open > maxConnections {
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
	if c.partial == nil {
		c.partial = all.partial.PushBack(c)
	}
	c.headerBytes += n
	all.headerBytes += n
	for all.headerBytes > MaxPendingHeaderBytes {
		all.evict(all.partial.Front().Value.(*connection))
	}
	return n, err
}

// trackConnection is the [http.Server.ConnState] hook of every door.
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
	if c.partial != nil {
		all.partial.Remove(c.partial)
	}
	all.headerBytes -= c.headerBytes
	c.idle, c.partial, c.headerBytes = nil, nil, 0
}

func (all *connectionLimiter) remove(c *connection) {
	all.markBusy(c)
	all.open--
	c.closed = true
}

func (all *connectionLimiter) evict(c *connection) {
	all.remove(c)
	_ = c.Close() // its goroutine's next read fails
}
