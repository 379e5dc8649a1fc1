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

// applyRootsWithin is how long a server is given to apply the roots that it has asked for. MCP has no acknowledgement of that.
const applyRootsWithin = 300 * time.Millisecond

// RootsSource gives the results for roots/list that a server is to be told, in order, or nil if the client has no roots.
// The last is the present one.
type RootsSource func() ([]json.RawMessage, error)

// roots is what one session has told its server of the client's roots.
type roots struct {
	// declared says that the session has the capability.
	declared bool
	offered  atomic.Pointer[json.RawMessage]
	asked    atomic.Bool

	turn    chan struct{} // guards told and applied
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

// answer is the result for a server's roots/list.
func (r *roots) answer() json.RawMessage {
	r.asked.Store(true)
	return *r.offered.Load()
}

// applyRoots returns once the server has had the chance to take up the client's present roots.
func (s *session) applyRoots(ctx context.Context, present RootsSource) error {
	r := &s.roots
	if !r.declared {
		return nil
	}
	select {
	case r.turn <- struct{}{}:
		defer func() { <-r.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	lists, err := present()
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
		err := s.tellRoots(ctx, list)
		if err != nil {
			return err
		}
	}
	r.applied = lists
	return nil
}

func (s *session) tellRoots(ctx context.Context, list json.RawMessage) error {
	r := &s.roots
	notify := r.told || !bytes.Equal(list, *r.offered.Load()) // a server asks for the first list by itself
	r.offered.Store(&list)
	r.told = true
	if notify {
		t := s.line.send(ctx, &jsonrpc.Request{Method: "notifications/roots/list_changed"})
		if t.err != nil {
			return t.err
		}
	}
	// A server that wants the roots asks for them before it answers a later request.
	t := s.ask(ctx, "tools/list", canon.Object{}, nil)
	if t.err != nil && t.said() == nil {
		return t.err
	}
	if r.asked.Swap(false) {
		s.ask(ctx, "tools/list", canon.Object{}, nil) // by its answer, the server has read ours
		time.Sleep(applyRootsWithin)
	}
	return nil
}
