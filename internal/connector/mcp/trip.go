package mcp

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

const (
	errTooLong    connector.SafeError = "the reply is larger than max_reply"
	errUnreadable connector.SafeError = "no answer came that can be understood"
	errNeedsInput connector.SafeError = "the server asked for input, which Doorsill does not pass on"
)

// refusal is an HTTP status in place of an answer.
type refusal int

func (r refusal) Error() string { return fmt.Sprint("HTTP ", int(r)) }

// trip is how far one request got.
type trip struct {
	// left says that a byte of it may have reached the server.
	left bool
	// over says that its session is of no more use.
	over bool
	// status and retryAfter are of the HTTP response.
	status     int
	retryAfter time.Duration

	// Either there is a result, of this size, or an error. Only the server's own is a *jsonrpc.Error.
	result canon.Object
	size   int
	err    error
}

// take reads a response with its numbers exact. Like the servers' own libraries, it mends broken Unicode.
func (t *trip) take(response *jsonrpc.Response) {
	decoder := json.NewDecoder(bytes.NewReader(response.Result))
	decoder.UseNumber()
	t.size, t.err = len(response.Result), response.Error
	switch {
	case t.err != nil:
	case decoder.Decode(&t.result) != nil || t.result == nil:
		t.err = errUnreadable
	case t.result["resultType"] == "input_required":
		t.err = errNeedsInput
	case t.result["resultType"] != nil && t.result["resultType"] != "complete":
		t.err = errUnreadable
	}
}

// said is the error that the server answered with, or nil.
func (t trip) said() *jsonrpc.Error {
	answer, _ := errors.AsType[*jsonrpc.Error](t.err)
	return answer
}

func (t trip) outcome() connector.Outcome {
	result, detail := t.result, "the server answered"
	switch answer := t.said(); {
	case t.err != nil && !t.left:
		return notSent(t.err)
	case answer != nil:
		result, detail = canon.Object{"ok": false, "text": answer.Message, "code": canon.Int(answer.Code)}, fmt.Sprint("the server answered with error ", answer.Code)
	case errors.As(t.err, new(refusal)):
		result, detail = canon.Object{"ok": false}, t.err.Error()
	case t.err != nil:
		return connector.Outcome{Detail: describe(t.err)}
	case result["ok"] == false:
		detail = "the tool reported an error"
	}
	for key, otherwise := range (canon.Object{"body": nil, "text": "", "content": []any{}, "structured": false, "code": canon.Int(0), "status": canon.Int(int64(t.status))}) {
		if result[key] == nil {
			result[key] = otherwise
		}
	}
	return connector.Outcome{Delivery: connector.Answered, Result: result, Detail: detail, RetryAfter: t.retryAfter}
}

// stopped is the outcome of a call that was not made because this trip, which had to go before it, failed.
func (t trip) stopped(what string) connector.Outcome {
	return connector.Outcome{Delivery: connector.NotSent, Detail: what + ": " + t.outcome().Message(), RetryAfter: t.retryAfter}
}

func notSent(err error) connector.Outcome {
	return connector.Outcome{Delivery: connector.NotSent, Detail: describe(err)}
}

// describe never quotes an error from a library: those hold addresses and paths.
func describe(err error) string {
	ours := connector.AsSafeError(err)
	if ours == "" && (errors.As(err, new(*url.Error)) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)) {
		return http.Describe(err)
	}
	return string(cmp.Or(ours, errUnreadable))
}

// plain turns a part of a result into one of our values, which have limits on depth and digits.
func plain(v any) (any, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return canon.Parse(data)
}
