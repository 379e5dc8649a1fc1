package http

import (
	"fmt"
	nethttp "net/http"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// reply is a complete response, with its body read and decompressed.
type reply struct {
	*nethttp.Response
	body []byte
}

func (r *reply) outcome(base string) connector.Outcome {
	headers := make(canon.Object, len(r.Header))
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = validText(strings.Join(values, ", "))
	}
	delete(headers, "set-cookie") // a credential that is in no setting, so nothing else would redact it
	body := canon.ParseReply(r.body)
	return connector.Outcome{
		Delivery:        connector.Answered,
		Detail:          fmt.Sprintf("HTTP %d", r.StatusCode),
		TargetUnhealthy: r.StatusCode/100 == 5,
		RetryAfter:      RetryDelay(r.StatusCode, r.Header, body),
		Result: canon.Object{
			"ok":      r.StatusCode/100 == 2,
			"status":  canon.Int(int64(r.StatusCode)),
			"headers": headers,
			"body":    body,
			"links":   links(r.Header["Link"], r.Request.URL, base),
		},
	}
}

func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
