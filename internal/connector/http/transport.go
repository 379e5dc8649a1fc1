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

// transport makes HTTP/1.1 exchanges with one origin. It uses net/http's wire format, but not its Transport, which
// retries a request when a reused connection dies and writes from a goroutine of its own. Here a request is sent by a
// single Write on the caller's goroutine, so it cannot be sent twice or after the call has returned.
type transport struct {
	pool
	tls      *tls.Config
	maxReply int
}

// exchange sends req at most once, and reports how far it got.
func (t *transport) exchange(req *nethttp.Request) (*reply, connector.Delivery, error) {
	ctx := req.Context()
	var wire bytes.Buffer
	if err := req.Write(&wire); err != nil {
		return nil, connector.NotSent, errUnbuildable
	}
	conn, err := t.connect(req)
	if err != nil {
		return nil, connector.NotSent, preferContextErr(ctx, err)
	}
	if err := deadline.Err(ctx); err != nil {
		t.put(conn)
		return nil, connector.NotSent, err
	}
	stop := deadline.Guard(ctx, conn.socket)
	// A write error does not show how much was sent, and a target may answer and close without reading the whole
	// request. So the outcome depends on what can be read.
	_, writeErr := conn.Write(wire.Bytes())
	reply, err := conn.read(req, t.maxReply)
	notAborted := stop()
	intact := notAborted && writeErr == nil && err == nil
	if intact {
		deadline.Disarm(conn.socket)
	}
	if intact && !reply.Close {
		t.put(conn)
	} else {
		conn.close()
	}
	if err != nil {
		return nil, connector.Unanswered, preferContextErr(ctx, err)
	}
	return reply, connector.Answered, nil
}

func (t *transport) connect(req *nethttp.Request) (*conn, error) {
	if err := deadline.Err(req.Context()); err != nil {
		return nil, err
	}
	for conn := t.take(); conn != nil; conn = t.take() {
		if conn.isReusable() {
			return conn, nil
		}
		conn.close()
	}
	return dial(req.Context(), req.URL, t.tls)
}

// RoundTrip implements http.RoundTripper, so that x/oauth2 fetches tokens under the same rules.
func (t *transport) RoundTrip(req *nethttp.Request) (*nethttp.Response, error) {
	reply, _, err := t.exchange(req)
	if err != nil {
		return nil, err
	}
	reply.Body = io.NopCloser(bytes.NewReader(reply.body))
	return reply.Response, nil
}

// preferContextErr returns the error of ctx if that has ended, since err is then only a consequence. Otherwise it
// returns err.
func preferContextErr(ctx context.Context, err error) error {
	if cause := deadline.Err(ctx); cause != nil {
		return cause
	}
	return err
}
