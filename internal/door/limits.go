package door

import (
	"net/http"
	"time"

	"golang.org/x/time/rate"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
)

const (
	// MaxRequests is how many requests of known credentials one door has under way, waits included.
	// The last quarter is kept for the credentials that have few.
	MaxRequests = 4096
	// MaxStrangers is the same for requests with no credential, or with one that has not been checked yet, by address.
	MaxStrangers = 2048
	// MaxWait is the longest that a request waits. A longer wait is cut to it.
	MaxWait = 2 * time.Minute

	// MaxLookups is how many new credentials one door checks at once. One address may have half.
	MaxLookups = 32
	// FailedLookupRate is how many of those checks may fail in a second, in bursts of twice that. The rest wait their turn.
	FailedLookupRate = 1000
	// RetryLookupRate is how often in a second a credential that was refused is checked again, in bursts of twice that.
	RetryLookupRate = 10

	// LapsedRate is how many requests a second the revoked and expired grants of one root may make together.
	LapsedRate = 2
	// LapsedBurst is how many they may make at once.
	LapsedBurst = 256

	// MaxBodyBytes is how many bytes of large bodies one door is receiving at once. One credential may have half.
	MaxBodyBytes = 32 << 20
	// MaxBodyMemory is the [pace.Weight] of the bodies that one door is handling. One credential may have half.
	MaxBodyMemory = 96 << 20
	// MaxDecodedBody is the [pace.DecodedSize] that one body may have, unless that is within maxExpansion times its length.
	MaxDecodedBody = 80 << 20
	maxExpansion   = 12
	// retainedCopies is how often a body's text is in memory while its request waits for the outcome: as it came, and as arguments.
	retainedCopies = 2
	// BodyTimeout is how long a body may take to arrive.
	BodyTimeout = 30 * time.Second
	// StreamWindow is how much of a body HTTP/2 takes in before the door reads it.
	StreamWindow = 64 << 10

	// slotBytes is the memory that a request may take besides what is counted. Larger headers take more slots.
	slotBytes = 32 << 10
	// smallBody is the length of a body that is read without waiting. A lapsed credential pays one request for each such length.
	smallBody = 8 << 10
)

// limits is one door's own, so that agents cannot use up what workers and people need.
type limits struct {
	rate                int
	requests, strangers ratelimit.Slots
	// Addresses are counted apart, so that their number cannot make the door forget its callers.
	callers, addresses ratelimit.Limiters

	// known only says whose limits a request counts against. Every request is still authenticated.
	known         ratelimit.Recent[digest, credential]
	sessions      ratelimit.Recent[digest, string]
	refused       ratelimit.Recent[digest, *refusal]
	lookups       *ratelimit.Semaphore
	failedLookups *rate.Limiter

	bodyBytes, bodyMemory *ratelimit.Semaphore
}

func newLimits(perSecond int) *limits {
	return &limits{
		rate:          perSecond,
		requests:      ratelimit.Slots{Total: MaxRequests},
		strangers:     ratelimit.Slots{Total: MaxStrangers},
		lookups:       ratelimit.NewSemaphore(MaxLookups, MaxLookups/2),
		failedLookups: rate.NewLimiter(FailedLookupRate, 2*FailedLookupRate),
		bodyBytes:     ratelimit.NewSemaphore(MaxBodyBytes, MaxBodyBytes/2),
		bodyMemory:    ratelimit.NewSemaphore(MaxBodyMemory, MaxBodyMemory/2),
	}
}

// allow takes so many requests from a credential's rate limit.
func (l *limits) allow(c credential, requests int) error {
	if c.lapsed {
		if l.callers.Limiter(c.account(), LapsedRate, LapsedBurst).AllowN(time.Now(), requests) {
			return nil
		}
		return Problem(http.StatusTooManyRequests, "the grant is revoked or has expired, so it may make only %d small requests a second; this one was not looked at", LapsedRate)
	}
	if l.callers.Limiter(c.account(), l.rate, 2*l.rate).AllowN(time.Now(), requests) {
		return nil
	}
	return Problem(http.StatusTooManyRequests, "one credential may make %d requests a second; this one was not looked at", l.rate)
}

func tooManyRequests() error {
	return Problem(http.StatusServiceUnavailable, "this credential has its share of the %d requests that the door may have under way; this one was not looked at", MaxRequests)
}

func tooManyStrangers() error {
	return Problem(http.StatusServiceUnavailable, "this address has its share of the %d requests that may be under way without a known credential; this one was not looked at", MaxStrangers)
}
