package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// rootsDelay is how long a server is given to apply the roots that it asked for. MCP has no acknowledgement for that.
const rootsDelay = 300 * time.Millisecond

// RootsSource returns the roots/list results that a server must be given, in order, ending with the current one. It
// returns nil if the client has no roots.
type RootsSource func() ([]json.RawMessage, error)

// roots tracks which of the client's roots a session has given to its server.
type roots struct {
	// declared is true if the session declared the roots capability.
	declared bool
	offered  atomic.Pointer[json.RawMessage]
	asked    atomic.Bool

	lock    chan struct{} // guards told and applied
	told    bool
	applied []json.RawMessage
}

func (u *upstream) clientRoots() ([]json.RawMessage, error) {
	if u.roots == nil {
		return nil, nil
	}
	list, err := u.roots()
	if err != nil {
		return nil, connector.SafeError("the client has not listed its roots")
	}
	return list, nil
}

func (r *roots) capabilities() canon.Object {
	if !r.declared {
		return canon.Object{}
	}
	return canon.Object{"roots": canon.Object{"listChanged": true}}
}

// answer returns the result for a server's roots/list request.
func (r *roots) answer() json.RawMessage {
	r.asked.Store(true)
	return *r.offered.Load()
}

// applyRoots gives the server the client's current roots, and returns once it has had time to apply them.
func (s *session) applyRoots(ctx context.Context, source RootsSource) error {
	r := &s.roots
	if !r.declared {
		return nil
	}
	select {
	case r.lock <- struct{}{}:
		defer func() { <-r.lock }()
	case <-ctx.Done():
		return ctx.Err()
	}
	lists, err := source()
	if err != nil {
		return err
	}
	if s.stateless { // without sessions, a server asks during each call
		r.offered.Store(&lists[len(lists)-1])
		return nil
	}
	if slices.EqualFunc(lists, r.applied, func(a, b json.RawMessage) bool { return bytes.Equal(a, b) }) {
		return nil
	}
	r.applied = nil
	for _, list := range lists {
		err := s.announceRoots(ctx, list)
		if err != nil {
			return err
		}
	}
	r.applied = lists
	return nil
}

func (s *session) announceRoots(ctx context.Context, list json.RawMessage) error {
	r := &s.roots
	notify := r.told || !bytes.Equal(list, *r.offered.Load()) // a server asks for the first list by itself
	r.offered.Store(&list)
	r.told = true
	if notify {
		t := s.transport.send(ctx, &jsonrpc.Request{Method: "notifications/roots/list_changed"})
		if t.err != nil {
			return t.err
		}
	}
	// A server that wants the roots asks for them before it answers a later request, so make one.
	t := s.roundTrip(ctx, "tools/list", canon.Object{}, nil)
	if t.err != nil && t.serverError() == nil {
		return t.err
	}
	asked := r.asked.Swap(false)
	if asked {
		s.roundTrip(ctx, "tools/list", canon.Object{}, nil) // once this is answered, the server has read our roots
		time.Sleep(rootsDelay)
	}
	return nil
}
