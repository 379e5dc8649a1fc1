package door

import (
	"context"
	"crypto/sha256"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
)

const (
	// anonymousRate is the rate limit of one address on the routes that need no credential, in requests per second. The
	// burst is twice the rate.
	anonymousRate = 200
	// MaxAnonymousBody limits the size of a request body on those routes.
	MaxAnonymousBody = 256 << 10
	// maxAnonymousWait is how long such a request may wait for the rate limit, so that a flood from the same address
	// delays it instead of refusing it.
	maxAnonymousWait = 3 * time.Second
)

// MountAnonymous adds a path that needs no credential. The handler is also called if the request exceeds a limit, with
// refused set, so that it can reply in its own protocol's error format.
func (d *Door[P]) MountAnonymous(path string, handler func(w http.ResponseWriter, r *http.Request, refused error)) {
	d.MountAnonymousFunc(func(r *http.Request) bool { return r.URL.Path == path }, handler)
}

type anonymousRoute struct {
	matches func(*http.Request) bool
	serve   func(w http.ResponseWriter, r *http.Request, refused error)
}

// MountAnonymousFunc is like [Door.MountAnonymous], for every request that matches.
func (d *Door[P]) MountAnonymousFunc(matches func(*http.Request) bool, handler func(w http.ResponseWriter, r *http.Request, refused error)) {
	d.anonymous = append(d.anonymous, anonymousRoute{matches, handler})
}

type sessionOwnerKey struct{}

// SetSessionOwner tells the door who owns the session cookies of an anonymous request. An empty name means that nobody
// does. Later requests with those cookies are rate limited under that name, so a flood from the same address does not
// affect them.
func SetSessionOwner(ctx context.Context, name string) {
	if setOwner, is := ctx.Value(sessionOwnerKey{}).(func(string)); is {
		setOwner(name)
	}
}

func (d *Door[P]) serveAnonymous(req *activeRequest, o anonymousRoute) {
	cookies := digest(sha256.Sum256([]byte(req.request.Header.Get("Cookie"))))
	var err error
	if name, known := d.limits.sessions.Find(cookies); known {
		err = req.countAs(credential{name: name})
	} else {
		err = req.countAsAddress()
	}
	if err == nil {
		err = req.receiveBody(MaxAnonymousBody)
	}
	if err != nil {
		req.shortenDeadlines()
	}
	ctx := context.WithValue(req.context(), sessionOwnerKey{}, func(name string) {
		if name == "" {
			d.limits.sessions.Delete(cookies)
		} else {
			d.limits.sessions.Get(cookies, func() string { return name })
		}
	})
	o.serve(req, req.request.WithContext(ctx), err)
}

// countAsAddress counts a request that has no credential against the limits of its IP address.
func (req *activeRequest) countAsAddress() error {
	req.caller = &ratelimit.Caller{Name: req.address()}
	release := req.limits.anonymousRequests.TryAcquire(req.caller.Name, req.slots())
	if release == nil {
		return errTooManyAnonymousRequests
	}
	req.onRelease(release)
	perSecond := min(req.limits.rate, anonymousRate)
	ctx, cancel := context.WithTimeout(req.request.Context(), maxAnonymousWait)
	defer cancel()
	if err := req.limits.addresses.Limiter(req.caller.Name, perSecond, 2*perSecond).Wait(ctx); err != nil {
		return Problem(http.StatusTooManyRequests,
			"one address may make %d requests a second without a credential; this request was not processed", perSecond)
	}
	return nil
}
