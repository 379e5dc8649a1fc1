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

// restartAfter keeps a server that cannot start from being started without pause.
const restartAfter = time.Second

// line carries the messages of one session.
type line interface {
	// send sends a message at most once and, if it is a call, waits for the answer.
	send(context.Context, jsonrpc.Message) trip
	// over is closed if the server ends by itself.
	over() <-chan struct{}
	hangUp()
}

// listener takes what a server sends unasked, and gives the reply, if one is due.
type listener func(*jsonrpc.Request) *jsonrpc.Response

type dialer func(listener) (line, error)

// upstream is one server, which is started when it is first needed and again after it has ended.
type upstream struct {
	dial    dialer
	roots   RootsSource
	schemas Schemas
	life    context.Context
	end     context.CancelFunc

	mu       sync.Mutex
	current  *session
	sessions sync.WaitGroup
}

func newUpstream(dial dialer, roots RootsSource, schemas Schemas) *upstream {
	u := &upstream{dial: dial, roots: roots, schemas: schemas}
	u.life, u.end = context.WithCancel(context.Background())
	return u
}

func (u *upstream) close() {
	u.mu.Lock()
	u.end()
	u.mu.Unlock()
	u.sessions.Wait()
}

// do starts over on a new session, once, if the old one turns out to be gone and the call has not left.
func (u *upstream) do(ctx context.Context, request canon.Object) (outcome connector.Outcome) {
	for range 2 {
		s, err := u.session(ctx)
		if err != nil {
			return notSent(err)
		} else if s.start.err != nil {
			return s.start.stopped(s.failure())
		}
		err = s.applyRoots(ctx, u.clientRoots)
		if err != nil {
			outcome = notSent(err)
		} else {
			outcome = s.do(ctx, request)
		}
		if outcome.Delivery != connector.NotSent || s.life.Err() == nil || deadline.Err(ctx) != nil {
			break
		}
	}
	return outcome
}

// failure says what a start that failed means. A server at a URL is not ours to start.
func (s *session) failure() string {
	switch _, remote := s.line.(*link); {
	case s.start.status == http.StatusUnauthorized || s.start.status == http.StatusForbidden:
		return "the server refused access; check the credentials in the connector's headers"
	case remote:
		return "no session could be opened with the server"
	}
	return "the server did not start"
}

// session waits for the present session, or for a new one.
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
		s.drop()
		u.sessions.Wait()
	}
	if u.life.Err() != nil {
		u.mu.Unlock()
		return nil, connector.SafeError("the connector is closed")
	} else if s == nil || s.life.Err() != nil {
		s = &session{schemas: u.schemas, ready: make(chan struct{}), tools: catalogue{turn: make(chan struct{}, 1)}}
		s.roots.declared, s.roots.turn = list != nil, make(chan struct{}, 1)
		if list != nil {
			s.roots.offered.Store(&list[0])
		}
		s.life, s.drop = context.WithCancel(u.life)
		u.current = s
		u.sessions.Go(func() { s.live(u.dial) })
	}
	u.mu.Unlock()
	select {
	case <-s.ready:
		return s, nil
	case <-ctx.Done():
		return nil, connector.SafeError("the server has not finished starting")
	}
}

func (s *session) live(dial dialer) {
	s.line, s.start.err = dial(s.heard)
	if s.start.err == nil {
		s.start = s.greet()
	}
	close(s.ready)
	if s.start.err != nil {
		time.AfterFunc(restartAfter, s.drop)
	} else {
		select {
		case <-s.line.over():
			s.drop()
		case <-s.life.Done():
		}
	}
	if s.line != nil {
		s.line.hangUp()
	}
}
