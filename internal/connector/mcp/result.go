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
	errUnreadable connector.SafeError = "the server's reply is missing or is not a valid MCP result"
	errNeedsInput connector.SafeError = "the server asked for input, which Doorsill does not pass on"
)

// statusError is an HTTP error status that came instead of a JSON-RPC response.
type statusError int

func (r statusError) Error() string { return fmt.Sprint("HTTP ", int(r)) }

// rpcResult is the result of one request, including how far it got.
type rpcResult struct {
	// sent is true if any byte of the request may have reached the server.
	sent bool
	// sessionLost is true if the session can no longer be used.
	sessionLost bool
	// status and retryAfter come from the HTTP response, if there was one.
	status     int
	retryAfter time.Duration

	// Either result and its size in bytes are set, or err is. The error is a *jsonrpc.Error only if the server sent it.
	result canon.Object
	size   int
	err    error
}

// setResponse decodes a response, keeping its numbers exact. Like the servers' own libraries, it replaces invalid
// Unicode.
func (t *rpcResult) setResponse(response *jsonrpc.Response) {
	decoder := json.NewDecoder(bytes.NewReader(response.Result))
	decoder.UseNumber()
	t.size, t.err = len(response.Result), response.Error
	if t.err != nil {
		return
	}
	err := decoder.Decode(&t.result)
	switch {
	case err != nil || t.result == nil:
		t.err = errUnreadable
	case t.result["resultType"] == "input_required":
		t.err = errNeedsInput
	case t.result["resultType"] != nil && t.result["resultType"] != "complete":
		t.err = errUnreadable
	}
}

// serverError returns the error that the server answered with, or nil.
func (t rpcResult) serverError() *jsonrpc.Error {
	answer, _ := errors.AsType[*jsonrpc.Error](t.err)
	return answer
}

func (t rpcResult) outcome() connector.Outcome {
	result, detail := t.result, "the server answered"
	switch answer := t.serverError(); {
	case t.err != nil && !t.sent:
		return notSent(t.err)
	case answer != nil:
		result = canon.Object{"ok": false, "text": answer.Message, "code": canon.Int(answer.Code)}
		detail = fmt.Sprint("the server answered with error ", answer.Code)
	case errors.As(t.err, new(statusError)):
		result, detail = canon.Object{"ok": false}, t.err.Error()
	case t.err != nil:
		return connector.Outcome{Delivery: connector.Unanswered, Detail: describe(t.err)}
	case result["ok"] == false:
		detail = "the tool reported an error"
	}
	defaults := canon.Object{
		"body": nil, "text": "", "content": []any{}, "structured": false,
		"code": canon.Int(0), "status": canon.Int(int64(t.status)),
	}
	for key, value := range defaults {
		if result[key] == nil {
			result[key] = value
		}
	}
	return connector.Outcome{Delivery: connector.Answered, Result: result, Detail: detail, RetryAfter: t.retryAfter}
}

// asPrerequisiteFailure returns the outcome of a call that was not sent because this request, which had to come first,
// failed.
func (t rpcResult) asPrerequisiteFailure(what string) connector.Outcome {
	return connector.Outcome{Delivery: connector.NotSent, Detail: what + ": " + t.outcome().Message(), RetryAfter: t.retryAfter}
}

func notSent(err error) connector.Outcome {
	return connector.Unsent(describe(err))
}

// describe returns a description that is safe to show to an agent. It never quotes a library's error, which may contain
// addresses and paths.
func describe(err error) string {
	ours := connector.AsSafeError(err)
	if ours == "" && (errors.As(err, new(*url.Error)) || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled)) {
		return http.Describe(err)
	}
	return string(cmp.Or(ours, errUnreadable))
}

// toCanon converts part of a result to a plain canon value, and fails if it exceeds the limits on depth or digits.
func toCanon(v any) (any, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return canon.Parse(data)
}
