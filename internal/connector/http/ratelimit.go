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
	// shortestRateLimit is the wait after a rate limit that names no time, or one that is past.
	shortestRateLimit = time.Second
	// describedRateLimit is the wait after a rate limit that only the reply's message tells of.
	describedRateLimit = time.Minute
	// epochThreshold tells a reset that is a Unix time from one that is a number of seconds to wait.
	epochThreshold = 1e9 * time.Second
	// epochMillisDigits is the length of a Unix time in milliseconds.
	epochMillisDigits = 13
)

// RetryDelay is how long a reply asks for no further calls. The body is its decoded JSON, or nil.
func RetryDelay(status int, header nethttp.Header, body any) time.Duration {
	if status != nethttp.StatusTooManyRequests && status != nethttp.StatusForbidden {
		return RetryAfter(header)
	}
	object, _ := body.(canon.Object)
	message, _ := object["message"].(string)
	reset, exhausted := quotaReset(header)
	switch {
	case header.Get("Retry-After") != "":
		return max(RetryAfter(header), shortestRateLimit)
	case exhausted:
		return max(reset, shortestRateLimit)
	case strings.Contains(strings.ToLower(message), "rate limit"):
		return describedRateLimit
	case status == nethttp.StatusTooManyRequests:
		return shortestRateLimit
	}
	return 0
}

// RetryAfter reads the Retry-After header, as seconds or as a date.
func RetryAfter(header nethttp.Header) time.Duration {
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

// quotaReset is the time until a quota is reset, if the headers say that none of it remains.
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

// targetTime is the target's own clock if the reply shows it, and else ours.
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
