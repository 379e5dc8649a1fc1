package mcp

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	nethttp "net/http"
	"net/http/httptrace"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

// post is one message on its way to a remote server. The SDK reads the reply, and
// resumes a stream that breaks. It is shown no status that it might act on.
type post struct {
	*link
	trip
	caller  context.Context
	request *jsonrpc.Request // empty if the message is a response
	fail    context.CancelCauseFunc
}

func (p *post) exchange(ctx context.Context, message jsonrpc.Message) error {
	transport := sdk.StreamableClientTransport{Endpoint: p.URL, HTTPClient: &nethttp.Client{Transport: p}, MaxEventSize: p.maxReply}
	conn, err := transport.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for err = conn.Write(ctx, message); err == nil && p.request.IsCall(); {
		message, err = conn.Read(ctx)
		switch m := message.(type) {
		case *jsonrpc.Request:
			if reply := p.heard(m); reply != nil {
				p.send(ctx, reply)
			}
		case *jsonrpc.Response:
			if m.ID == p.request.ID && m.Error != nil && ctx.Err() != nil {
				return ctx.Err() // the SDK makes one up when a stream breaks
			} else if m.ID == p.request.ID {
				p.take(m)
				return nil
			}
		}
	}
	return err
}

func (p *post) RoundTrip(request *nethttp.Request) (*nethttp.Response, error) {
	ctx, first := request.Context(), request.Method == nethttp.MethodPost // any other resumes a stream, and its fate is not the call's
	if first {
		sending, sent := context.WithCancel(p.caller)
		defer sent()
		ctx = deadline.GuardHTTP(ctx, sending)
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { p.left = true }})
	}
	request = request.Clone(ctx)
	request.GetBody = nil // so net/http cannot send it again
	mirrored, _ := p.request.Extra.(nethttp.Header)
	maps.Copy(request.Header, mirrored)
	p.dress(request.Header)
	response, err := p.transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = &bounded{response.Body, p.maxReply, p.fail}
	if id := response.Header.Get(sessionHeader); id != "" && p.request.Method == "initialize" {
		p.id.Store(id)
	}
	response.Header.Del(sessionHeader) // or the SDK would end the session with this connection
	if first {
		p.status, p.retryAfter = response.StatusCode, http.RetryDelay(response.StatusCode, response.Header, nil)
	}
	if response.StatusCode < 300 {
		return response, nil
	}
	defer response.Body.Close()
	if first {
		p.refused(response.Body)
	} else {
		p.fail(connector.SafeError("the stream broke, and cannot be resumed"))
	}
	return nil, refusal(response.StatusCode)
}

// refused reads a status that is no success, and the JSON-RPC error that may have come with it.
func (p *post) refused(body io.Reader) {
	var reply struct{ Error *jsonrpc.Error }
	p.err = refusal(p.status)
	if json.NewDecoder(body).Decode(&reply) == nil && reply.Error != nil && reply.Error.Code != 0 {
		p.err = reply.Error
	}
	// Many servers answer 400 for a session that they have forgotten, and not 404.
	if p.request.Method != "initialize" && p.request.IsCall() && (p.status == nethttp.StatusNotFound || p.status == nethttp.StatusBadRequest) {
		p.trip.over = true
		p.expired.Store(true)
	}
}

// bounded is a body that fails its call past a size.
type bounded struct {
	io.ReadCloser
	left int
	fail context.CancelCauseFunc
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:min(len(p), max(b.left, 0)+1)])
	b.left -= n
	if b.left < 0 {
		b.fail(errTooLong)
		return 0, errTooLong
	}
	return n, err
}
