package door

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
)

// exchange is one request with what it holds of the door's limits. It is also the writer of its reply.
type exchange struct {
	http.ResponseWriter
	control *http.ResponseController
	request *http.Request
	limits  *limits
	// caller is nil until the request has been counted.
	caller *ratelimit.Caller
	// unread says that some of the body has yet to be read.
	unread bool

	mu       sync.Mutex
	releases []func()
}

func (l *limits) begin(w http.ResponseWriter, r *http.Request) *exchange {
	r = r.WithContext(r.Context()) // a copy, since net/http looks at the body that it made
	return &exchange{ResponseWriter: w, control: http.NewResponseController(w), request: r, limits: l, unread: r.ContentLength != 0}
}

func (x *exchange) context() context.Context {
	return ratelimit.WithCaller(x.request.Context(), x.caller)
}

func (x *exchange) address() string {
	host, _, _ := net.SplitHostPort(x.request.RemoteAddr)
	return "address " + host
}

func (x *exchange) onEnd(release func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.releases = append(x.releases, release)
}

// end gives back all that the request holds.
func (x *exchange) end() {
	if x.caller != nil {
		x.caller.Release()
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, release := range x.releases {
		release()
	}
	x.releases = nil
}

// slots is how many requests this one counts as, for the memory that its head takes and what HTTP/2 buffers of its body.
func (x *exchange) slots() int {
	const perHeader = 128
	r := x.request
	size := 2 * len(r.RequestURI)
	for name, values := range r.Header {
		for _, value := range values {
			size += perHeader + len(name) + len(value)
		}
	}
	if r.ProtoMajor > 1 && (r.ContentLength < 0 || r.ContentLength > smallBody) {
		size += StreamWindow
	}
	return 1 + size/slotBytes
}

// countAs counts the request against a credential's limits, and no longer against any other's.
func (x *exchange) countAs(c credential) error {
	x.end()
	take := func(requests, slots int) error {
		if err := x.limits.allow(c, requests); err != nil {
			return err
		}
		release := x.limits.requests.TryAcquire(c.account(), slots)
		if release == nil {
			return tooManyRequests()
		}
		x.onEnd(release)
		return nil
	}
	x.caller = &ratelimit.Caller{Name: c.account(), Inactive: c.lapsed, Charge: func(requests int) error { return take(requests, requests) }}
	if c.lapsed { // its rate limit bounds what it has under way
		x.caller.Charge = func(requests int) error { return x.limits.allow(c, requests) }
	}
	return take(1, x.slots())
}

// dismiss keeps a request that is not counted from holding its connection or its headers for long. Before
// it replies, net/http reads what is left of a small body, and it closes the connection if that fails.
func (x *exchange) dismiss() {
	const toFinishSending, toRead = time.Second, 10 * time.Second
	if x.unread {
		_ = x.control.SetReadDeadline(time.Now().Add(toFinishSending)) // it fails only if the caller has gone
	}
	_ = x.control.SetWriteDeadline(time.Now().Add(toRead))
	if x.slots() > 1 {
		clear(x.request.Header)
	}
}
