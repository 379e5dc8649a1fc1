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

const errHungUp connector.SafeError = "the session was closed"

// remote is a server at a URL. It gets the connector's headers, and nothing of an agent's.
type remote struct {
	http.Endpoint
	maxReply int
}

func (r remote) dial(heard listener) (line, error) {
	l := &link{remote: r, heard: heard, transport: &nethttp.Transport{TLSClientConfig: r.TLS, MaxIdleConnsPerHost: 32, IdleConnTimeout: time.Minute}}
	l.life, l.cut = context.WithCancel(context.Background())
	return l, nil
}

// link is the line to a remote server.
type link struct {
	remote
	heard     listener
	transport *nethttp.Transport
	life      context.Context
	cut       context.CancelFunc

	id, revision atomic.Value // what initialize was answered with
	expired      atomic.Bool
}

func (l *link) over() <-chan struct{} { return nil }

// hangUp tells the server that we are leaving. If the server has ended the session, the calls that it has taken may finish.
func (l *link) hangUp() {
	defer l.transport.CloseIdleConnections()
	if l.expired.Load() {
		return
	}
	l.cut()
	ctx, cancel := context.WithTimeout(context.Background(), 2*grace)
	defer cancel()
	if request, err := nethttp.NewRequestWithContext(ctx, nethttp.MethodDelete, l.URL, nil); err == nil && l.id.Load() != nil {
		l.dress(request.Header)
		if response, err := l.transport.RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
	}
}

func (l *link) dress(header nethttp.Header) {
	maps.Copy(header, l.Header)
	for name, value := range map[string]any{sessionHeader: l.id.Load(), revisionHeader: l.revision.Load()} {
		if text, is := value.(string); is && header.Get(name) == "" {
			header.Set(name, text)
		}
	}
}

// send gives each message a connection of the SDK's to itself, since one that fails takes all its calls with it.
func (l *link) send(caller context.Context, message jsonrpc.Message) trip {
	if err := deadline.Err(caller); err != nil {
		return trip{err: err}
	} else if l.life.Err() != nil {
		return trip{err: errHungUp}
	}
	ctx, cancel := context.WithCancelCause(context.Background())
	defer context.AfterFunc(caller, func() { cancel(caller.Err()) })()
	defer context.AfterFunc(l.life, func() { cancel(errHungUp) })()
	p := &post{link: l, caller: caller, request: new(jsonrpc.Request), fail: cancel}
	if request, is := message.(*jsonrpc.Request); is {
		p.request = request
	}
	if err := p.exchange(ctx, message); err != nil {
		// An error of the SDK's must not pass for the server's.
		p.err = cmp.Or[error](p.err, connector.SafeError(describe(cmp.Or(context.Cause(ctx), err))))
		cancel(nil)
	} else {
		time.AfterFunc(grace, func() { cancel(nil) }) // a connection is used again only if its stream is read to the end
	}
	if revision, is := p.result["protocolVersion"].(string); is && p.request.Method == "initialize" {
		l.revision.Store(revision)
	}
	return p.trip
}
