package deadline

import (
	"context"
	"net"
	"net/http/httptrace"
	"sync"
)

// GuardHTTP derives a context from ctx under which net/http sends no request after call has ended, with any transport.
// It calls [Arm] on each connection that a request uses, and resets the connection if call ends before the response
// begins. The call context must end eventually. Pass ctx as call, unless the response body is read for longer than the
// call lasts.
//
// HTTP/2 shares a connection between requests, so a reset fails the other requests on it, as any broken connection
// does. They get an error, and net/http does not resend them.
func GuardHTTP(ctx, call context.Context) context.Context {
	g := &httpGuard{ctx: call}
	context.AfterFunc(call, g.abort)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:              func(info httptrace.GotConnInfo) { g.watch(info.Conn) },
		GotFirstResponseByte: g.gotResponse,
		Got100Continue:       func() { g.watch(g.latestConn()) }, // not a final response: the body is sent next
	})
}

// httpGuard tracks the connections of the requests that are made under one [GuardHTTP] context.
type httpGuard struct {
	ctx context.Context

	mu sync.Mutex
	// An httptrace hook does not say which request a response belongs to, so all sockets are kept until every request
	// has been answered.
	sockets    []*net.TCPConn
	unanswered int
	latest     net.Conn
}

// armed counts, for each connection, the requests that need it to stay armed.
var armed = struct {
	sync.Mutex
	requests map[*net.TCPConn]int
}{requests: map[*net.TCPConn]int{}}

func (g *httpGuard) watch(conn net.Conn) {
	socket, is := underlying(conn).(*net.TCPConn)
	if !is {
		return
	}
	g.mu.Lock()
	g.sockets = append(g.sockets, socket)
	g.unanswered++
	g.latest = socket
	armed.Lock()
	armed.requests[socket]++
	Arm(g.ctx, socket)
	armed.Unlock()
	g.mu.Unlock()
	if Err(g.ctx) != nil {
		g.abort()
	}
}

func (g *httpGuard) latestConn() net.Conn {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.latest
}

func (g *httpGuard) gotResponse() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.unanswered--
	if g.unanswered <= 0 {
		g.release()
	}
}

func (g *httpGuard) abort() {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, socket := range g.sockets {
		Close(socket)
	}
	g.release()
}

// release disarms each socket that no other request needs. The caller must hold g.mu.
func (g *httpGuard) release() {
	armed.Lock()
	defer armed.Unlock()
	for _, socket := range g.sockets {
		armed.requests[socket]--
		if armed.requests[socket] == 0 {
			delete(armed.requests, socket)
			Disarm(socket)
		}
	}
	g.sockets, g.unanswered = nil, 0
}
