package deadline

import (
	"context"
	"net"
	"net/http/httptrace"
	"sync"
)

// GuardHTTP gives a context under which net/http sends no request after call has ended, whatever its transport.
// Each connection that a request gets is armed, and is reset if call ends before the request is answered.
// Call must end at some time. It is ctx itself, unless a response is read for longer than its call lasts.
//
// HTTP/2 shares a connection, so a reset fails the other requests on it, as any broken connection does.
// They get an error, and net/http does not send them again.
func GuardHTTP(ctx, call context.Context) context.Context {
	g := &httpGuard{ctx: call}
	context.AfterFunc(call, g.abort)
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GotConn:              func(info httptrace.GotConnInfo) { g.watch(info.Conn) },
		GotFirstResponseByte: g.gotResponse,
		Got100Continue:       func() { g.watch(g.latestConn()) }, // that was no answer: the body follows it
	})
}

type httpGuard struct {
	ctx context.Context

	mu sync.Mutex
	// A trace does not say which request an answer is for, so the connections stay until all are answered.
	sockets    []*net.TCPConn
	unanswered int
	latest     net.Conn
}

// armed counts the requests that need each connection to stay armed.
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
