package mcp

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/connector"
)

// restartDelay is the pause before a server that failed to start is started again.
const restartDelay = time.Second

// transport carries the messages of one session.
type transport interface {
	// send sends a message at most once. If the message is a call, it waits for the response.
	send(context.Context, jsonrpc.Message) rpcResult
	// done returns a channel that is closed if the server exits by itself.
	done() <-chan struct{}
	close()
}

// requestHandler handles a message that the server initiated, and returns the response, or nil if none is needed.
type requestHandler func(*jsonrpc.Request) *jsonrpc.Response

type dialer func(requestHandler) (transport, error)

// upstream is one server. It is started on first use, and restarted after it has ended.
type upstream struct {
	dial    dialer
	roots   RootsSource
	schemas Schemas
	users   map[*handle]bool // guarded by the pool's mutex
	ctx     context.Context
	cancel  context.CancelFunc

	mu       sync.Mutex
	current  *session
	sessions sync.WaitGroup
}

func (u *upstream) close() {
	u.mu.Lock()
	u.cancel()
	u.mu.Unlock()
	u.sessions.Wait()
}

// do makes a call. If the session turns out to have ended and the call was not sent, it retries once on a new session.
func (u *upstream) do(ctx context.Context, request canon.Object) (outcome connector.Outcome) {
	for range 2 {
		s, err := u.session(ctx)
		if err != nil {
			return notSent(err)
		}
		if s.start.err != nil {
			return s.start.asPrerequisiteFailure(s.startFailure())
		}
		err = s.applyRoots(ctx, u.clientRoots)
		if err != nil {
			outcome = notSent(err)
		} else {
			outcome = s.do(ctx, request)
		}
		if outcome.Delivery != connector.NotSent || s.ctx.Err() == nil || deadline.Err(ctx) != nil {
			break
		}
	}
	return outcome
}

// startFailure summarizes why the session failed to start. It does not blame a start for a remote server, which we do
// not run.
func (s *session) startFailure() string {
	switch _, remote := s.transport.(*httpTransport); {
	case s.start.status == http.StatusUnauthorized || s.start.status == http.StatusForbidden:
		return "the server refused access; check the credentials in the connector's headers"
	case remote:
		return "no session could be opened with the server"
	}
	return "the server did not start"
}

// session returns the current session, or starts a new one, and waits until its handshake has finished or failed.
func (u *upstream) session(ctx context.Context) (*session, error) {
	if err := deadline.Err(ctx); err != nil {
		return nil, err
	}
	list, err := u.clientRoots()
	if err != nil {
		return nil, err
	}
	u.mu.Lock()
	s := u.current
	if s != nil && list != nil && !s.roots.declared { // a capability can be declared only at the start
		s.cancel()
		u.sessions.Wait()
	}
	if u.ctx.Err() != nil {
		u.mu.Unlock()
		return nil, connector.SafeError("the connector is closed")
	}
	if s == nil || s.ctx.Err() != nil {
		s = &session{schemas: u.schemas, ready: make(chan struct{}), tools: toolCache{lock: make(chan struct{}, 1)}}
		s.roots.declared, s.roots.lock = list != nil, make(chan struct{}, 1)
		if list != nil {
			s.roots.offered.Store(&list[0])
		}
		s.ctx, s.cancel = context.WithCancel(u.ctx)
		u.current = s
		u.sessions.Go(func() { s.run(u.dial) })
	}
	u.mu.Unlock()
	select {
	case <-s.ready:
		return s, nil
	case <-ctx.Done():
		return nil, connector.SafeError("the server has not finished starting")
	}
}

// run connects to the server, and keeps the session until either side ends it.
func (s *session) run(dial dialer) {
	s.transport, s.start.err = dial(s.handleRequest)
	if s.start.err == nil {
		s.start = s.handshake()
	}
	close(s.ready)
	if s.start.err != nil {
		time.AfterFunc(restartDelay, s.cancel)
	} else {
		select {
		case <-s.transport.done():
			s.cancel()
		case <-s.ctx.Done():
		}
	}
	if s.transport != nil {
		s.transport.close()
	}
}
