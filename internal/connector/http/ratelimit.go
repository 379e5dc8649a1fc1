package http

import (
	"math"
	nethttp "net/http"
	"regexp"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// minRateLimit is the wait after a rate limit that gives no time, or a time in the past.
	minRateLimit = time.Second
	// messageRateLimit is the wait after a rate limit that only the reply's message mentions.
	messageRateLimit = time.Minute
	// epochThreshold distinguishes a reset that is a Unix time from one that is a number of seconds.
	epochThreshold = 1e9 * time.Second
	// epochMillisDigits is the length of a Unix time in milliseconds.
	epochMillisDigits = 13
)

// RetryDelay returns how long a reply asks us to wait before the next call, or zero. The body is the reply's decoded
// JSON, or nil.
func RetryDelay(status int, header nethttp.Header, body any) time.Duration {
	if status != nethttp.StatusTooManyRequests && status != nethttp.StatusForbidden {
		return retryAfter(header)
	}
	object, _ := body.(canon.Object)
	message, _ := object["message"].(string)
	reset, exhausted := quotaReset(header)
	switch {
	case header.Get("Retry-After") != "":
		return max(retryAfter(header), minRateLimit)
	case exhausted:
		return max(reset, minRateLimit)
	case strings.Contains(strings.ToLower(message), "rate limit"):
		return messageRateLimit
	case status == nethttp.StatusTooManyRequests:
		return minRateLimit
	}
	return 0
}

// retryAfter parses the Retry-After header, which has seconds or a date.
func retryAfter(header nethttp.Header) time.Duration {
	text := header.Get("Retry-After")
	if wait, valid := parseSeconds(text); valid {
		return wait
	}
	until, err := nethttp.ParseTime(text)
	if err != nil {
		return 0
	}
	return max(until.Sub(targetTime(header)), 0)
}

// quotaReset returns the time until the quota resets, if the headers say that it is exhausted.
func quotaReset(header nethttp.Header) (wait time.Duration, exhausted bool) {
	for _, prefix := range []string{"X-RateLimit-", "X-Rate-Limit-", "RateLimit-"} {
		text := header.Get(prefix + "Reset")
		if len(text) == epochMillisDigits && !strings.Contains(text, ".") {
			text = text[:epochMillisDigits-3] + "." + text[epochMillisDigits-3:]
		}
		reset, valid := parseSeconds(text)
		if !valid || header.Get(prefix+"Remaining") != "0" {
			continue
		}
		if reset >= epochThreshold {
			reset = time.Unix(0, 0).Add(reset).Sub(targetTime(header))
		}
		return reset, true
	}
	return 0, false
}

// targetTime returns the time in the reply's Date header, or else our own.
func targetTime(header nethttp.Header) time.Time {
	now, err := nethttp.ParseTime(header.Get("Date"))
	if err != nil {
		return time.Now()
	}
	return now
}

var decimal = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

func parseSeconds(text string) (span time.Duration, valid bool) {
	if !decimal.MatchString(text) {
		return 0, false
	}
	span, err := time.ParseDuration(text + "s")
	if err != nil { // it overflows
		return math.MaxInt64, true
	}
	return span, true
}
