// Package http is the kind of connector that calls an HTTP API. It owns how a
// call is spelled on the wire and the knowledge of whether any byte of it left.
// It follows no redirect, resends nothing, and knows no vendor.
package http

import (
	"cmp"
	"context"
	"errors"
	"maps"
	nethttp "net/http"
	"slices"

	"golang.org/x/oauth2"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"
)

var methods = []string{"get", "post", "put", "patch", "delete"}

// Kind is the http connector.
var Kind = &connector.Kind{
	Name:      "http",
	Fields:    slices.Concat(methods, []string{"query", "headers", "json", "form"}),
	Result:    map[string]string{"status": "int", "headers": "strings", "links": "strings"},
	Open:      open,
	Secret:    secret,
	CheckCall: checkCall,
	Embed:     embed,
	Escapes:   func(field string) bool { return slices.Contains(methods, field) },
	CheckRequest: func(request canon.Object) error {
		_, err := readCall(request)
		return err
	},
	RejectsArguments: isClientError,
	Inconclusive:     isInconclusive,
	NotFound:         isNotFound,
	NextPage:         follow,
}

// client is an opened connector.
type client struct {
	base      string // the normalised URL, with no trailing slash
	endpoint  string // if set, the one URL that every call goes to
	header    nethttp.Header
	transport *transport
	tokens    *tokens // nil without oauth
}

func (c *client) Do(ctx context.Context, request canon.Object) connector.Outcome {
	req, err := c.build(ctx, request)
	if err != nil {
		return notSent(err.Error())
	}
	if c.tokens == nil {
		return c.send(req)
	}
	token, err := c.tokens.get(ctx)
	if err != nil {
		return noToken(err)
	}
	token.SetAuthHeader(req)
	return c.tokens.review(token, c.send(req))
}

func (c *client) build(ctx context.Context, request canon.Object) (*nethttp.Request, error) {
	call, err := readCall(request)
	if err != nil {
		return nil, err
	}
	call.finish(request)
	maps.Copy(call.header, c.header)
	trace(ctx, call.header)
	if c.endpoint != "" {
		call.target = ""
	}
	return call.to(ctx, cmp.Or(c.endpoint, c.base))
}

// trace passes the trace of ctx on, unless the headers name one of their own.
func trace(ctx context.Context, header nethttp.Header) {
	if parent, state := tracing.Of(ctx); parent != "" && header.Get(tracing.Parent) == "" {
		header.Set(tracing.Parent, parent)
		if state != "" {
			header.Set(tracing.State, state)
		}
	}
}

func (c *client) send(req *nethttp.Request) connector.Outcome {
	reply, delivery, err := c.transport.exchange(req)
	if err != nil {
		return connector.Outcome{Delivery: delivery, Detail: Describe(err), LocalFailure: errors.Is(err, ratelimit.ErrNoMemory)}
	}
	return reply.outcome(c.base)
}

func (c *client) Close() {
	c.transport.close()
	if c.tokens != nil {
		c.tokens.transport.close()
	}
}

func noToken(err error) connector.Outcome {
	outcome := notSent("no OAuth token: " + describeTokenError(err))
	if refusal, is := errors.AsType[*oauth2.RetrieveError](err); is {
		outcome.RetryAfter = RetryDelay(refusal.Response.StatusCode, refusal.Response.Header, nil)
	}
	return outcome
}

func notSent(detail string) connector.Outcome {
	return connector.Outcome{Delivery: connector.NotSent, Detail: detail}
}
