package mcp

import (
	"context"
	"io"
	"maps"
	nethttp "net/http"
	"net/http/httptrace"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/connector/http"
)

// remote is a server at a URL. It gets the connector's headers, and nothing of an agent's.
type remote struct {
	http.Endpoint
	maxReply int
}

func (r remote) dial() (sdk.Transport, func(), error) {
	l := &link{remote: r, transport: &nethttp.Transport{TLSClientConfig: r.TLS, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute}}
	var cut context.CancelFunc
	l.life, cut = context.WithCancel(context.Background())
	client := &nethttp.Client{Transport: l, CheckRedirect: func(*nethttp.Request, []*nethttp.Request) error { return nethttp.ErrUseLastResponse }}
	// Without an OAuthHandler, the SDK does not repeat a call after a 401.
	return &sdk.StreamableClientTransport{Endpoint: r.URL, HTTPClient: client, DisableStandaloneSSE: true, MaxEventSize: r.maxReply},
		func() { cut(); l.transport.CloseIdleConnections() }, nil
}

// link carries the requests of one session.
type link struct {
	remote
	transport *nethttp.Transport
	life      context.Context
}

func (l *link) RoundTrip(request *nethttp.Request) (*nethttp.Response, error) {
	if err := ended(request.Context()); err != nil {
		return nil, err
	}
	t := tripOf(request.Context())
	if request.Method != nethttp.MethodPost { // it resumes a stream, and its fate is not the call's
		t = new(trip)
	}
	ctx, cancel := context.WithCancel(request.Context())
	forget := context.AfterFunc(l.life, cancel)
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { t.left.Store(true) }}))
	request.GetBody = nil // so net/http cannot send it again
	maps.Copy(request.Header, l.Header)
	response, err := l.transport.RoundTrip(request)
	done := func() { forget(); cancel() }
	if err != nil {
		done()
		return nil, err
	}
	t.status.Store(int64(response.StatusCode))
	t.retryAfter.Store(int64(http.RetryAfter(response.Header)))
	response.Body = &bounded{response.Body, l.maxReply, t, done}
	return response, nil
}

// bounded is a body that fails past a size.
type bounded struct {
	io.ReadCloser
	left int
	trip *trip
	done func()
}

func (b *bounded) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p[:min(len(p), max(b.left, 0)+1)])
	if b.left -= n; b.left < 0 {
		b.trip.tooLong.Store(true)
		return 0, errTooLong
	}
	return n, err
}

func (b *bounded) Close() error {
	defer b.done()
	return b.ReadCloser.Close()
}
