package door

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
)

// activeRequest is one request in progress, with the slots and memory that it holds. It is also the request's
// http.ResponseWriter.
type activeRequest struct {
	http.ResponseWriter
	control *http.ResponseController
	request *http.Request
	limits  *limits
	// caller is nil until the request has been counted against a credential or an address.
	caller *ratelimit.Caller
	// unread is true while some of the body has not been read.
	unread bool

	mu       sync.Mutex
	releases []func()
}

func (l *limits) begin(w http.ResponseWriter, r *http.Request) *activeRequest {
	r = r.WithContext(r.Context()) // make a copy, because net/http still uses the original's Body
	return &activeRequest{ResponseWriter: w, control: http.NewResponseController(w), request: r, limits: l, unread: r.ContentLength != 0}
}

func (req *activeRequest) context() context.Context {
	return ratelimit.WithCaller(req.request.Context(), req.caller)
}

func (req *activeRequest) address() string {
	host, _, _ := net.SplitHostPort(req.request.RemoteAddr)
	return "address " + host
}

func (req *activeRequest) onRelease(release func()) {
	req.mu.Lock()
	defer req.mu.Unlock()
	req.releases = append(req.releases, release)
}

// release frees all the slots and memory that the request holds.
func (req *activeRequest) release() {
	if req.caller != nil {
		req.caller.Release()
	}
	req.mu.Lock()
	defer req.mu.Unlock()
	for _, release := range req.releases {
		release()
	}
	req.releases = nil
}

// slots returns how many concurrency slots the request takes. That depends on the memory of its URL and headers, and of
// the part of its body that HTTP/2 buffers.
func (req *activeRequest) slots() int {
	const perHeader = 128
	r := req.request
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

// countAs counts the request against a credential's rate limit and concurrency limit. It first releases whatever the
// request held under another credential.
func (req *activeRequest) countAs(c credential) error {
	req.release()
	take := func(requests, slots int) error {
		if err := req.limits.allow(c, requests); err != nil {
			return err
		}
		release := req.limits.requests.TryAcquire(c.limitKey(), slots)
		if release == nil {
			return errTooManyRequests
		}
		req.onRelease(release)
		return nil
	}
	req.caller = &ratelimit.Caller{Name: c.limitKey(), Inactive: c.inactive}
	req.caller.Charge = func(requests int) error { return take(requests, requests) }
	if c.inactive { // the low rate limit already bounds its concurrent requests
		req.caller.Charge = func(requests int) error { return req.limits.allow(c, requests) }
	}
	return take(1, req.slots())
}

// shortenDeadlines prevents a request that holds no slot from keeping its connection or large headers for long. Before
// net/http replies, it reads the rest of a small body, and closes the connection if that read fails.
func (req *activeRequest) shortenDeadlines() {
	const readTimeout, writeTimeout = time.Second, 10 * time.Second
	if req.unread {
		_ = req.control.SetReadDeadline(time.Now().Add(readTimeout)) // fails only if the caller has disconnected
	}
	_ = req.control.SetWriteDeadline(time.Now().Add(writeTimeout))
	if req.slots() > 1 {
		clear(req.request.Header)
	}
}
