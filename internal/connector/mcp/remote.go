package mcp

import (
	"cmp"
	"context"
	"maps"
	nethttp "net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

const (
	sessionHeader  = "Mcp-Session-Id"
	revisionHeader = "Mcp-Protocol-Version"
)

const errSessionClosed connector.SafeError = "the session was closed"

// remote describes a server at a URL. It is sent the connector's headers, and never any of an agent's.
type remote struct {
	http.Endpoint
	maxReply int
}

func (r remote) dial(onRequest requestHandler) (transport, error) {
	l := &httpTransport{remote: r, onRequest: onRequest}
	l.client = &nethttp.Transport{TLSClientConfig: r.TLS, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l, nil
}

// httpTransport talks to a remote server over Streamable HTTP.
type httpTransport struct {
	remote
	onRequest requestHandler
	client    *nethttp.Transport
	ctx       context.Context
	cancel    context.CancelFunc

	sessionID, revision atomic.Value // strings, from the answer to initialize
	expired             atomic.Bool
}

func (l *httpTransport) done() <-chan struct{} { return nil }

// close ends the session, and tells the server so. If the server has already ended the session, calls in flight are
// left to finish.
func (l *httpTransport) close() {
	defer l.client.CloseIdleConnections()
	if l.expired.Load() {
		return
	}
	l.cancel()
	ctx, cancel := context.WithTimeout(context.Background(), 2*gracePeriod)
	defer cancel()
	request, err := nethttp.NewRequestWithContext(ctx, nethttp.MethodDelete, l.URL, nil)
	if err != nil || l.sessionID.Load() == nil {
		return
	}
	l.addHeaders(request.Header)
	response, err := l.client.RoundTrip(request)
	if err == nil {
		_ = response.Body.Close()
	}
}

func (l *httpTransport) addHeaders(header nethttp.Header) {
	maps.Copy(header, l.Header)
	for name, value := range map[string]any{sessionHeader: l.sessionID.Load(), revisionHeader: l.revision.Load()} {
		if text, is := value.(string); is && header.Get(name) == "" {
			header.Set(name, text)
		}
	}
}

// send uses a separate SDK connection for each message, because a connection that fails also fails every call on it.
func (l *httpTransport) send(caller context.Context, message jsonrpc.Message) rpcResult {
	if err := deadline.Err(caller); err != nil {
		return rpcResult{err: err}
	}
	if l.ctx.Err() != nil {
		return rpcResult{err: errSessionClosed}
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer context.AfterFunc(caller, func() { cancel(caller.Err()) })()
	defer context.AfterFunc(l.ctx, func() { cancel(errSessionClosed) })()
	p := &post{httpTransport: l, caller: caller, request: new(jsonrpc.Request), fail: cancel}
	if request, is := message.(*jsonrpc.Request); is {
		p.request = request
	}
	if err := p.exchange(ctx, message); err != nil {
		// The end of caller may reset the connection before it has cancelled ctx, so check both.
		cause := cmp.Or(context.Cause(ctx), caller.Err(), err)
		// Convert the SDK's error, so that it is not mistaken for one that the server sent.
		p.err = cmp.Or[error](p.err, connector.SafeError(describe(cause)))
		cancel(nil)
	} else {
		// Cancel later, because a connection is reused only if its stream is read to the end.
		time.AfterFunc(gracePeriod, func() { cancel(nil) })
	}
	if revision, is := p.result["protocolVersion"].(string); is && p.request.Method == "initialize" {
		l.revision.Store(revision)
	}
	return p.rpcResult
}
