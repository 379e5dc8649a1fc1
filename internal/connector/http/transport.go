package http

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	nethttp "net/http"

	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/connector"
)

// transport makes HTTP/1.1 exchanges with one origin. It takes its wire format
// from net/http but not net/http's Transport, which replays a request when a
// reused connection dies and writes from a goroutine of its own. Here a request
// meets one Write, on the caller's goroutine, so neither can happen.
type transport struct {
	pool
	tls      *tls.Config
	maxReply int
}

// exchange sends req at most once, and says how far it got.
func (t *transport) exchange(req *nethttp.Request) (*reply, connector.Delivery, error) {
	ctx := req.Context()
	var wire bytes.Buffer
	if req.Write(&wire) != nil {
		return nil, connector.NotSent, errUnbuildable
	}
	conn, err := t.connect(req)
	if err != nil {
		return nil, connector.NotSent, blame(ctx, err)
	}
	if err := deadline.Err(ctx); err != nil {
		t.put(conn)
		return nil, connector.NotSent, err
	}
	stop := deadline.Guard(ctx, conn.socket)
	// The error of a write does not show how much left, and a target may answer
	// and hang up without reading it all. So what can be read decides.
	_, writeErr := conn.Write(wire.Bytes())
	reply, err := conn.read(req, t.maxReply)
	intact := stop() && writeErr == nil && err == nil
	if intact {
		deadline.Disarm(conn.socket)
	}
	if intact && !reply.Close {
		t.put(conn)
	} else {
		conn.close()
	}
	if err != nil {
		return nil, connector.Unanswered, blame(ctx, err)
	}
	return reply, connector.Answered, nil
}

func (t *transport) connect(req *nethttp.Request) (*conn, error) {
	if err := deadline.Err(req.Context()); err != nil {
		return nil, err
	}
	for conn := t.take(); conn != nil; conn = t.take() {
		if conn.quiet() {
			return conn, nil
		}
		conn.close()
	}
	return dial(req.Context(), req.URL, t.tls)
}

// RoundTrip lets x/oauth2 fetch tokens under the same rules.
func (t *transport) RoundTrip(req *nethttp.Request) (*nethttp.Response, error) {
	reply, _, err := t.exchange(req)
	if err != nil {
		return nil, err
	}
	reply.Body = io.NopCloser(bytes.NewReader(reply.body))
	return reply.Response, nil
}

// blame prefers the end of ctx to the broken connection that follows from it.
func blame(ctx context.Context, err error) error {
	if cause := deadline.Err(ctx); cause != nil {
		return cause
	}
	return err
}
