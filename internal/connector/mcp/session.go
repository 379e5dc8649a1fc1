package mcp

import (
	"context"
	"errors"
	"maps"
	nethttp "net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/deadline"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"
)

const (
	// startWithin leaves time for a command such as npx to download its server.
	startWithin = 2 * time.Minute
	// stateless is the revision without initialize, in which each request says who asks.
	stateless = "2026-07-28"
)

var (
	// handshakes are the revisions that start with initialize, newest first.
	handshakes = []any{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
	us         = canon.Object{"name": "doorsill", "version": "1"}
)

// session is one life of the server. It is not the SDK's, which repeats calls,
// caches reads, rounds the numbers in schemas, queues a server's requests without
// bound, and lets the fault of one call or one tool fail the others.
type session struct {
	life    context.Context
	drop    context.CancelFunc
	schemas Schemas

	// ready is closed once these are set.
	ready     chan struct{}
	start     trip
	line      line
	stateless bool
	name      string
	can       canon.Object

	ids   atomic.Int64
	tools catalogue
	roots roots
	watch watch
}

// greet tries initialize first, because some servers hang or die on a request that they do not know.
func (s *session) greet() trip {
	ctx, cancel := context.WithTimeout(s.life, startWithin)
	defer cancel()
	t := s.line.send(ctx, s.request("initialize", canon.Object{"protocolVersion": handshakes[0], "clientInfo": us, "capabilities": s.roots.capabilities()}))
	if revision, _ := t.result["protocolVersion"].(string); t.err == nil && slices.Contains(handshakes, any(revision)) {
		s.meet(t.result, t.result["serverInfo"])
		return s.line.send(ctx, &jsonrpc.Request{Method: "notifications/initialized"})
	} else if t.err == nil {
		t.err = connector.SafeError("it speaks no revision of MCP that Doorsill knows")
	} else if t.said() == nil && !errors.As(t.err, new(refusal)) {
		return t
	}
	s.stateless = true
	found := s.line.send(ctx, s.request("server/discover", canon.Object{}))
	if revisions, _ := found.result["supportedVersions"].([]any); found.err != nil || !slices.Contains(revisions, any(stateless)) {
		return t
	}
	s.meet(found.result, mapping(found.result["_meta"])[sdk.MetaKeyServerInfo])
	if mapping(s.can["tools"])["listChanged"] == true {
		go s.line.send(s.life, s.request("subscriptions/listen", canon.Object{"notifications": canon.Object{"toolsListChanged": true}}))
	}
	return found
}

func (s *session) meet(hello canon.Object, info any) {
	s.can = mapping(hello["capabilities"])
	s.name, _ = mapping(info)["name"].(string)
}

func mapping(v any) canon.Object {
	object, _ := v.(canon.Object)
	return object
}

func (s *session) request(method string, params canon.Object) *jsonrpc.Request {
	if s.stateless {
		meta := canon.Object{sdk.MetaKeyProtocolVersion: stateless, sdk.MetaKeyClientInfo: us, sdk.MetaKeyClientCapabilities: s.roots.capabilities()}
		maps.Copy(meta, mapping(params["_meta"]))
		params["_meta"] = meta
	}
	id, _ := jsonrpc.MakeID(float64(s.ids.Add(1)))
	return &jsonrpc.Request{ID: id, Method: method, Params: canon.Bytes(params)}
}

// ask makes one request, with these headers if it goes over HTTP.
func (s *session) ask(ctx context.Context, method string, params canon.Object, header nethttp.Header) trip {
	defer s.watch.enter()()
	meta := canon.Object{}
	if parent, state := tracing.Of(ctx); parent != "" {
		params["_meta"], meta[tracing.Parent] = meta, parent
		if state != "" {
			meta[tracing.State] = state
		}
	}
	request := s.request(method, params)
	request.Extra = header
	t := s.line.send(ctx, request)
	switch {
	case t.over:
		s.drop()
	case t.err == nil:
		s.watch.results.Add(1)
	case deadline.Err(ctx) != nil:
		go s.abandon(request.ID, t.left)
	}
	return t
}

// statelessHTTP reports whether a request's headers mirror its body, and closing its stream cancels it.
func (s *session) statelessHTTP() bool {
	_, isRemote := s.line.(*link)
	return isRemote && s.stateless
}

// heard answers pings and roots/list, and refuses whatever else a server asks of us.
func (s *session) heard(request *jsonrpc.Request) *jsonrpc.Response {
	switch {
	case request.Method == "notifications/tools/list_changed":
		s.tools.changes.Add(1)
	case request.IsCall() && request.Method == "ping":
		return &jsonrpc.Response{ID: request.ID, Result: []byte("{}")}
	case request.IsCall() && request.Method == "roots/list" && s.roots.declared:
		return &jsonrpc.Response{ID: request.ID, Result: s.roots.answer()}
	case request.IsCall():
		return &jsonrpc.Response{ID: request.ID, Error: &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Doorsill takes no requests"}}
	}
	return nil
}
