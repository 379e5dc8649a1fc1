package mcp

import (
	"context"
	"errors"
	"io"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/connector/http"
)

// trip is how far one call got. The transports fill it in, beneath the SDK.
type trip struct {
	calls atomic.Int32
	// left says that a byte of it may have reached the server.
	left atomic.Bool
	// status and retryAfter are of the HTTP response.
	status, retryAfter atomic.Int64
	tooLong            atomic.Bool
}

type tripKey struct{}

func track(ctx context.Context) (context.Context, *trip) {
	t := new(trip)
	return context.WithValue(ctx, tripKey{}, t), t
}

func tripOf(ctx context.Context) *trip {
	if t, is := ctx.Value(tripKey{}).(*trip); is {
		return t
	}
	return new(trip)
}

func (t *trip) refused() error {
	if status := t.status.Load(); status >= 300 {
		return refusal(status)
	}
	return nil
}

// ended also asks the clock: after a stall, a context's timer may not have run yet.
func ended(ctx context.Context) error {
	if deadline, has := ctx.Deadline(); has && !time.Now().Before(deadline) {
		return context.DeadlineExceeded
	}
	return ctx.Err()
}

// said is the error that the server answered with, or nil. The SDK gives codes to two failures of its own.
func said(err error) *jsonrpc.Error {
	const closing, rejected = -32004, -32005
	answer, _ := errors.AsType[*jsonrpc.Error](err)
	if answer == nil || answer.Code == closing || answer.Code == rejected {
		return nil
	}
	return answer
}

const errTooLong phrase = "the reply is larger than max_reply"

// describe never quotes an error from a library: those hold addresses and paths.
func describe(err error) string {
	ours, _ := errors.AsType[phrase](err)
	status, _ := errors.AsType[refusal](err)
	switch {
	case ours != "":
		return string(ours)
	case said(err) != nil:
		return said(err).Message
	case status != 0:
		return status.Error()
	case errors.As(err, new(*url.Error)), errors.Is(err, context.DeadlineExceeded), errors.Is(err, context.Canceled):
		return http.Describe(err)
	case errors.Is(err, io.EOF), errors.Is(err, sdk.ErrConnectionClosed):
		return "the server ended before an answer"
	}
	return "no answer came that can be understood"
}
