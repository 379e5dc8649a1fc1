package door

import (
	"context"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
)

const (
	// OpenRate is how many requests a second one address may make of the routes that take no credential, in bursts of twice that.
	OpenRate = 200
	// MaxOpenBody is the size of the largest of them.
	MaxOpenBody = 256 << 10
	// MaxOpenWait is how long one of them waits for its turn. A flood from its address then delays it, and does not refuse it.
	MaxOpenWait = 3 * time.Second
)

// Open adds a path that takes no credential. The handler is told if the request is past a limit, so that it can refuse in its own protocol's words.
func (d *Door[P]) Open(path string, handler func(w http.ResponseWriter, r *http.Request, refused error)) {
	d.OpenTo(func(r *http.Request) bool { return r.URL.Path == path }, handler)
}

type opening struct {
	takes func(*http.Request) bool
	serve func(w http.ResponseWriter, r *http.Request, refused error)
}

// OpenTo is [Door.Open] for whatever requests a handler takes.
func (d *Door[P]) OpenTo(takes func(*http.Request) bool, handler func(w http.ResponseWriter, r *http.Request, refused error)) {
	d.open = append(d.open, opening{takes, handler})
}

type signedInKey struct{}

// SignedIn tells the door whose session the cookies of an open request are, or with no name, that they are nobody's.
// Later requests with them are counted under that name, so a flood from their address does not touch them.
func SignedIn(ctx context.Context, name string) {
	if tell, is := ctx.Value(signedInKey{}).(func(string)); is {
		tell(name)
	}
}

func (d *Door[P]) serveOpen(x *exchange, o opening) {
	cookies := digest(sha256.Sum256([]byte(x.request.Header.Get("Cookie"))))
	var err error
	if name, known := d.limits.sessions.Find(cookies); known {
		err = x.countAs(credential{name: name})
	} else {
		err = x.countAsAddress()
	}
	if err == nil {
		err = x.receive(MaxOpenBody)
	}
	if err != nil {
		x.dismiss()
	}
	ctx := context.WithValue(x.context(), signedInKey{}, func(name string) {
		if name == "" {
			d.limits.sessions.Delete(cookies)
		} else {
			d.limits.sessions.Get(cookies, func() string { return name })
		}
	})
	o.serve(x, x.request.WithContext(ctx), err)
}

// countAsAddress counts a request that needs no credential.
func (x *exchange) countAsAddress() error {
	x.caller = &ratelimit.Caller{Name: x.address()}
	release := x.limits.strangers.TryAcquire(x.caller.Name, x.slots())
	if release == nil {
		return tooManyStrangers()
	}
	x.onEnd(release)
	perSecond := min(x.limits.rate, OpenRate)
	ctx, cancel := context.WithTimeout(x.request.Context(), MaxOpenWait)
	defer cancel()
	if x.limits.addresses.Limiter(x.caller.Name, perSecond, 2*perSecond).Wait(ctx) != nil {
		return Problem(http.StatusTooManyRequests, "one address may make %d requests a second without a credential; this one was not looked at", perSecond)
	}
	return nil
}
