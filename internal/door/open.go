package door

import (
	"net"
	"net/http"
)

const (
	// OpenRate is how many requests a second one address may make of the routes that take no credential, in bursts of twice that.
	OpenRate = 200
	// MaxOpenBody is the size of the largest of them.
	MaxOpenBody = 256 << 10
)

// Open adds a path that takes no credential. The handler is told if the request is past a limit, so that it can refuse in its own protocol's words.
func (d *Door[P]) Open(path string, handler func(w http.ResponseWriter, r *http.Request, refused error)) {
	d.OpenTo(func(r *http.Request) bool { return r.URL.Path == path }, handler)
}

type opening struct {
	takes func(*http.Request) bool
	serve http.HandlerFunc
}

// OpenTo is [Door.Open] for whatever requests a handler takes.
func (d *Door[P]) OpenTo(takes func(*http.Request) bool, handler func(w http.ResponseWriter, r *http.Request, refused error)) {
	d.open = append(d.open, opening{takes, func(w http.ResponseWriter, r *http.Request) {
		defer d.limits.leave()
		address, _, _ := net.SplitHostPort(r.RemoteAddr)
		r.Body = http.MaxBytesReader(w, r.Body, MaxOpenBody)
		switch rate := min(d.Rate, OpenRate); {
		case !d.limits.enter():
			handler(w, r, crowded())
		case !d.limits.strangers.Allow(address, rate):
			handler(w, r, Problem(http.StatusTooManyRequests, "one address may make %d requests a second without a credential; this one was not looked at", rate))
		default:
			handler(w, r, nil)
		}
	}})
}
