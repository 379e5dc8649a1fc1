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

// post is one message that is being sent to a remote server. The SDK parses the reply, and resumes a stream that
// breaks. The SDK never sees an HTTP error status, since it might react to one by resending.
type post struct {
	*httpTransport
	rpcResult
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
	err = conn.Write(ctx, message)
	for err == nil && p.request.IsCall() {
		message, err = conn.Read(ctx)
		switch m := message.(type) {
		case *jsonrpc.Request:
			reply := p.onRequest(m)
			if reply != nil {
				p.send(ctx, reply)
			}
		case *jsonrpc.Response:
			if m.ID != p.request.ID {
				continue
			}
			if m.Error != nil && ctx.Err() != nil {
				return ctx.Err() // the SDK invents an error response when a stream breaks
			}
			p.setResponse(m)
			return nil
		}
	}
	return err
}

// RoundTrip implements http.RoundTripper for the SDK, and records how far the message got.
func (p *post) RoundTrip(request *nethttp.Request) (*nethttp.Response, error) {
	ctx := request.Context()
	// Any later request only resumes a stream, so its status says nothing about the call.
	first := request.Method == nethttp.MethodPost
	if first {
		sending, cancel := context.WithCancel(p.caller)
		defer cancel()
		ctx = deadline.GuardHTTP(ctx, sending)
		ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { p.sent = true }})
	}
	request = request.Clone(ctx)
	request.GetBody = nil // so net/http cannot send it again
	paramHeaders, _ := p.request.Extra.(nethttp.Header)
	maps.Copy(request.Header, paramHeaders)
	p.addHeaders(request.Header)
	response, err := p.client.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	response.Body = &limitedBody{response.Body, p.maxReply, p.fail}
	if id := response.Header.Get(sessionHeader); id != "" && p.request.Method == "initialize" {
		p.sessionID.Store(id)
	}
	response.Header.Del(sessionHeader) // otherwise the SDK ends the session when this connection closes
	if first {
		p.status, p.retryAfter = response.StatusCode, http.RetryDelay(response.StatusCode, response.Header, nil)
	}
	if response.StatusCode < 300 {
		return response, nil
	}
	defer response.Body.Close()
	if first {
		p.readErrorStatus(response.Body)
	} else {
		p.fail(connector.SafeError("the stream broke, and cannot be resumed"))
	}
	return nil, statusError(response.StatusCode)
}

// readErrorStatus records an HTTP error status, and the JSON-RPC error in its body if there is one.
func (p *post) readErrorStatus(body io.Reader) {
	var reply struct{ Error *jsonrpc.Error }
	p.err = statusError(p.status)
	err := json.NewDecoder(body).Decode(&reply)
	if err == nil && reply.Error != nil && reply.Error.Code != 0 {
		p.err = reply.Error
	}
	// Many servers answer 400 instead of 404 for a session that they have forgotten.
	forgotten := p.status == nethttp.StatusNotFound || p.status == nethttp.StatusBadRequest
	if forgotten && p.request.IsCall() && p.request.Method != "initialize" {
		p.sessionLost = true
		p.expired.Store(true)
	}
}

// limitedBody is a response body that fails its call once it exceeds a size.
type limitedBody struct {
	io.ReadCloser
	left int
	fail context.CancelCauseFunc
}

func (b *limitedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:min(len(p), max(b.left, 0)+1)])
	b.left -= n
	if b.left < 0 {
		b.fail(errTooLong)
		return 0, errTooLong
	}
	return n, err
}
