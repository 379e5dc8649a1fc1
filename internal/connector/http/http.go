// Package http implements the kind of connector that calls an HTTP API. It encodes a call, and determines whether any
// byte of it was sent. It never follows a redirect or resends a request, and has no code for any particular vendor.
//
// Start with client.Do, and then transport.exchange, which guarantees that a request is sent at most once. Other kinds
// reuse [OpenEndpoint], [ReadEndpoint], [Poster] and [Describe].
package http

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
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
	Secret:    isSecret,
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
	NextPage:         nextPage,
}

// client is an opened connector.
type client struct {
	base      string // the normalised URL, with no trailing slash
	endpoint  string // if set, the one URL that every call goes to
	header    nethttp.Header
	transport *transport
	tokens    *tokenSource // nil without oauth
}

func (c *client) Do(ctx context.Context, request canon.Object) connector.Outcome {
	req, err := c.build(ctx, request)
	if err != nil {
		return connector.Unsent(err.Error())
	}
	if c.tokens == nil {
		return c.send(req)
	}
	token, err := c.tokens.get(ctx)
	if err != nil {
		return tokenFailure(err)
	}
	token.SetAuthHeader(req)
	return c.tokens.afterCall(token, c.send(req))
}

func (c *client) build(ctx context.Context, request canon.Object) (*nethttp.Request, error) {
	call, err := readCall(request)
	if err != nil {
		return nil, err
	}
	call.finish(request)
	maps.Copy(call.header, c.header)
	if call.header.Get(tracing.Parent) == "" {
		for name, value := range tracing.Fields(ctx) {
			call.header.Set(name, value)
		}
	}
	if c.endpoint != "" {
		call.target = ""
	}
	address := cmp.Or(c.endpoint, c.base)
	req, err := nethttp.NewRequestWithContext(ctx, call.method, address+call.target, bytes.NewReader(call.body))
	if err != nil || address == "" {
		return nil, errUnbuildable // err would quote the URL
	}
	req.Header = call.header
	return req, nil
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

func tokenFailure(err error) connector.Outcome {
	rejected, is := errors.AsType[*oauth2.RetrieveError](err)
	if !is {
		return connector.Unsent("no OAuth token: " + Describe(err))
	}
	outcome := connector.Unsent(fmt.Sprintf("no OAuth token: HTTP %d", rejected.Response.StatusCode))
	outcome.RetryAfter = RetryDelay(rejected.Response.StatusCode, rejected.Response.Header, nil)
	return outcome
}
