package mcp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	// startWithin leaves time for a command such as npx to download its server.
	startWithin = 2 * time.Minute
	// restartAfter keeps a server that cannot start from being started without pause.
	restartAfter = time.Second
	// handshake is the last revision that starts with initialize. It is tried
	// first, because some servers hang or die on a request that they do not know.
	handshake = "2025-11-25"
)

// phrase is an error in our own words, which are safe to show to an agent.
type phrase string

func (p phrase) Error() string { return string(p) }

// dialer opens a line to the server. Hanging up is safe at any time, and more than once.
type dialer func() (transport sdk.Transport, hangUp func(), err error)

// upstream is one server, which is started when it is first needed and again after it has ended.
type upstream struct {
	dial dialer
	life context.Context
	end  context.CancelFunc

	mu       sync.Mutex
	current  *session
	sessions sync.WaitGroup
}

func newUpstream(dial dialer) *upstream {
	u := &upstream{dial: dial}
	u.life, u.end = context.WithCancel(context.Background())
	return u
}

func (u *upstream) close() {
	u.mu.Lock()
	u.end()
	u.mu.Unlock()
	u.sessions.Wait()
}

// session is one life of the server.
type session struct {
	// Once ready is closed, either the session or err is set.
	ready chan struct{}
	*sdk.ClientSession
	err error

	life  context.Context
	drop  context.CancelFunc
	calls atomic.Int64
	tools catalogue
}

// session waits for the present session, or for a new one.
func (u *upstream) session(ctx context.Context) (*session, error) {
	u.mu.Lock()
	s := u.current
	if u.life.Err() != nil {
		u.mu.Unlock()
		return nil, phrase("the connector is closed")
	} else if s == nil || s.life.Err() != nil {
		s = &session{ready: make(chan struct{}), tools: catalogue{turn: make(chan struct{}, 1)}}
		s.life, s.drop = context.WithCancel(u.life)
		u.current = s
		u.sessions.Go(func() { s.live(u.dial) })
	}
	u.mu.Unlock()
	select {
	case <-s.ready:
		return s, s.err
	case <-ctx.Done():
		return nil, phrase("the server has not finished starting")
	}
}

func (s *session) live(dial dialer) {
	defer s.drop()
	hangUp, err := s.connect(dial, handshake)
	if said(err) != nil || errors.As(err, new(refusal)) {
		hangUp, err = s.connect(dial, "")
	}
	if err != nil {
		s.err = phrase("the server did not start: " + describe(err))
		close(s.ready)
		select {
		case <-time.After(restartAfter):
		case <-s.life.Done():
		}
		return
	}
	close(s.ready)
	go func() { _ = s.Wait(); s.drop() }()
	<-s.life.Done()
	hangUp()
}

// refusal is an HTTP status in place of an answer.
type refusal int

func (r refusal) Error() string { return fmt.Sprint("HTTP ", int(r)) }

func (s *session) connect(dial dialer, revision string) (hangUp func(), err error) {
	transport, cut, err := dial()
	if err != nil {
		return nil, err
	}
	client := sdk.NewClient(&sdk.Implementation{Name: "doorsill", Version: "1"}, &sdk.ClientOptions{
		Capabilities:           &sdk.ClientCapabilities{},
		MultiRoundTrip:         &sdk.MultiRoundTripOptions{Disabled: true},
		ToolListChangedHandler: func(context.Context, *sdk.ToolListChangedRequest) { s.tools.changes.Add(1) },
	})
	client.AddSendingMiddleware(verbatim)
	ctx, cancel := context.WithTimeout(s.life, startWithin)
	defer cancel()
	ctx, trip := track(ctx)
	if s.ClientSession, err = client.Connect(ctx, transport, &sdk.ClientSessionOptions{ProtocolVersion: revision}); err != nil {
		cut()
		return nil, cmp.Or(trip.refused(), err)
	}
	return func() {
		// A child goes first, since a session waits for its calls. A remote server is told that we are leaving.
		if _, isRemote := transport.(*sdk.StreamableClientTransport); !isRemote {
			cut()
		}
		defer time.AfterFunc(time.Second, cut).Stop()
		_ = s.Close()
		cut()
	}, nil
}

// verbatim has each of our calls be one request. Left to itself, the SDK
// answers reads from a cache, and calls a tool again after a header mismatch.
func verbatim(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		if method == "tools/call" && tripOf(ctx).calls.Add(1) > 1 {
			return nil, &jsonrpc.Error{Code: sdk.CodeHeaderMismatch, Message: "the server found that the headers do not match the call"}
		}
		result, err := next(ctx, method, request)
		switch r := result.(type) {
		case *sdk.ListToolsResult:
			r.TTLMs = 0
		case *sdk.ListPromptsResult:
			r.TTLMs = 0
		case *sdk.ListResourcesResult:
			r.TTLMs = 0
		case *sdk.ListResourceTemplatesResult:
			r.TTLMs = 0
		case *sdk.ReadResourceResult:
			r.TTLMs = 0
		}
		return result, err
	}
}
