package http

import (
	"errors"
	"fmt"
	"math"
	nethttp "net/http"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// reply is a whole answer, with its body read and unpacked.
type reply struct {
	*nethttp.Response
	body []byte
}

func (r *reply) outcome(base string) connector.Outcome {
	headers := make(canon.Object, len(r.Header))
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = validText(strings.Join(values, ", "))
	}
	delete(headers, "set-cookie") // a credential that no setting names, so nothing else would redact it
	return connector.Outcome{
		Delivery:   connector.Answered,
		Detail:     fmt.Sprintf("HTTP %d", r.StatusCode),
		Ailing:     r.StatusCode/100 == 5,
		RetryAfter: RetryAfter(r.Header),
		Result: canon.Object{
			"ok":      r.StatusCode/100 == 2,
			"status":  canon.Int(int64(r.StatusCode)),
			"headers": headers,
			"body":    r.value(),
			"links":   links(r.Header["Link"], r.Request.URL, base),
		},
	}
}

func (r *reply) value() any {
	if len(r.body) == 0 {
		return nil
	}
	if value, err := canon.Parse(r.body); err == nil {
		return value
	}
	return validText(string(r.body))
}

// RetryAfter is how long a reply asks to be left alone. It measures a date by the target's own clock, if it shows it.
func RetryAfter(header nethttp.Header) time.Duration {
	text := header.Get("Retry-After")
	if text == "" {
		return 0
	}
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil || errors.Is(err, strconv.ErrRange) {
		return time.Duration(min(seconds, math.MaxInt32)) * time.Second
	}
	until, err := nethttp.ParseTime(text)
	if err != nil {
		return 0
	}
	now, err := nethttp.ParseTime(header.Get("Date"))
	if err != nil {
		now = time.Now()
	}
	return max(until.Sub(now), 0)
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
