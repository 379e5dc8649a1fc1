package door

import (
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
)

const (
	// MaxRequests limits the concurrent requests of known credentials at one door, including requests that are waiting.
	// The last quarter is reserved for credentials that have few requests in progress.
	MaxRequests = 4096
	// maxAnonymousRequests is the same limit for requests that have no credential or an unverified one. They are
	// counted by IP address.
	maxAnonymousRequests = 2048
	// MaxWait caps the wait parameter of a request.
	MaxWait = 2 * time.Minute

	// MaxLookups limits how many uncached credentials one door verifies concurrently. One address may use half.
	MaxLookups = 32
	// FailedLookupRate is the rate limit, per second, on verifications that fail. The burst is twice the rate. Failures
	// beyond it are delayed.
	FailedLookupRate = 1000
	// RetryLookupRate is how many times per second a refused credential is verified again. The burst is twice the rate.
	RetryLookupRate = 10

	// inactiveRate is the rate limit, per second, that all the revoked and expired grants under one root grant share.
	inactiveRate = 2
	// InactiveBurst is the burst size of that rate limit.
	InactiveBurst = 256

	// MaxBodyBytes limits the total size of the large bodies that one door is receiving. One credential may use half.
	MaxBodyBytes = 32 << 20
	// maxBodyMemory limits the total [ratelimit.MemoryCost] of the bodies that one door is handling. One credential may
	// use half.
	maxBodyMemory = 96 << 20
	// maxDecodedBody limits the [ratelimit.DecodedSize] of one body. A larger size is allowed if it is at most
	// maxExpansion times the body's length.
	maxDecodedBody = 80 << 20
	maxExpansion   = 12
	// retainedCopies is how many copies of a body stay in memory while its request waits for the outcome: the raw body
	// and the arguments.
	retainedCopies = 2
	// BodyTimeout is how long a body may take to arrive.
	BodyTimeout = 30 * time.Second
	// StreamWindow is how many bytes of a body HTTP/2 buffers before the door reads them.
	StreamWindow = 64 << 10

	// slotBytes is the memory that one concurrency slot covers. A request with larger headers takes more slots.
	slotBytes = 32 << 10
	// smallBody is the size up to which a body is read without waiting for memory. An inactive credential is charged
	// one request for every smallBody bytes.
	smallBody = 8 << 10
)

// limits holds the rate limiters, semaphores and caches of one door. Doors do not share them, so agents cannot use up
// the capacity that workers and operators need.
type limits struct {
	rate                        int // [Config.Rate], which serve's --rate flag sets
	requests, anonymousRequests ratelimit.Slots
	// Addresses have their own limiters, so that a flood from many addresses cannot evict those of authenticated
	// callers.
	callers, addresses ratelimit.Limiters

	// known caches only whose limits a credential counts against. Every request is still authenticated.
	known         ratelimit.Recent[digest, credential]
	sessions      ratelimit.Recent[digest, string]
	refused       ratelimit.Recent[digest, *cachedFailure]
	lookups       *ratelimit.Semaphore
	failedLookups *rate.Limiter

	bodyBytes, bodyMemory *ratelimit.Semaphore
}

func newLimits(perSecond int) *limits {
	return &limits{
		rate:              perSecond,
		requests:          ratelimit.Slots{Total: MaxRequests},
		anonymousRequests: ratelimit.Slots{Total: maxAnonymousRequests},
		lookups:           ratelimit.NewSemaphore(MaxLookups, MaxLookups/2),
		failedLookups:     rate.NewLimiter(FailedLookupRate, 2*FailedLookupRate),
		bodyBytes:         ratelimit.NewSemaphore(MaxBodyBytes, MaxBodyBytes/2),
		bodyMemory:        ratelimit.NewSemaphore(maxBodyMemory, maxBodyMemory/2),
	}
}

// allow charges a number of requests to a credential's rate limit, or returns a 429, which is sent with Retry-After.
func (l *limits) allow(c credential, requests int) error {
	perSecond, burst := l.rate, 2*l.rate
	if c.inactive {
		perSecond, burst = inactiveRate, InactiveBurst
	}
	allowed := l.callers.Limiter(c.limitKey(), perSecond, burst).AllowN(time.Now(), requests)
	switch {
	case allowed:
		return nil
	case c.inactive:
		return Problem(http.StatusTooManyRequests,
			"the grant is revoked or has expired, so it may make only %d small requests a second; this request was not processed", inactiveRate)
	}
	return Problem(http.StatusTooManyRequests,
		"one credential may make %d requests a second; this request was not processed", l.rate)
}

var (
	errTooManyRequests = Problem(http.StatusServiceUnavailable,
		"this credential is using its share of the door's %d concurrent requests; this request was not processed", MaxRequests)
	errTooManyAnonymousRequests = Problem(http.StatusServiceUnavailable,
		"this address is using its share of the door's %d concurrent unauthenticated requests; this request was not processed",
		maxAnonymousRequests)
)
