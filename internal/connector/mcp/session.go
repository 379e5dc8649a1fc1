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
	// startTimeout is long enough for a command such as npx to download its server.
	startTimeout = 2 * time.Minute
	// statelessRevision is the MCP revision that has no initialize, and in which each request identifies the client.
	statelessRevision = "2026-07-28"
)

var (
	// handshakeRevisions lists the revisions that start with initialize, newest first.
	handshakeRevisions = []any{"2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"}
	clientInfo         = canon.Object{"name": "doorsill", "version": "1"}
)

// session is one connection to a server, from its start until it ends. The SDK's session is not used, because it
// retries calls, caches reads, rounds the numbers in schemas, queues a server's requests without limit, and lets one
// bad call or tool fail the others.
type session struct {
	ctx     context.Context
	cancel  context.CancelFunc
	schemas Schemas

	// ready is closed once the fields in this group are set.
	ready        chan struct{}
	start        rpcResult
	transport    transport
	stateless    bool
	name         string
	capabilities canon.Object

	ids   atomic.Int64
	tools toolCache
	roots roots
	hang  hangDetector
}

// handshake negotiates the protocol revision. It tries initialize before server/discover, because some servers hang or
// exit on a request that they do not know.
func (s *session) handshake() rpcResult {
	ctx, cancel := context.WithTimeout(s.ctx, startTimeout)
	defer cancel()
	params := canon.Object{"protocolVersion": handshakeRevisions[0], "clientInfo": clientInfo, "capabilities": s.roots.capabilities()}
	t := s.transport.send(ctx, s.newRequest("initialize", params))
	revision, _ := t.result["protocolVersion"].(string)
	switch {
	case t.err == nil && slices.Contains(handshakeRevisions, any(revision)):
		s.setServerInfo(t.result, t.result["serverInfo"])
		return s.transport.send(ctx, &jsonrpc.Request{Method: "notifications/initialized"})
	case t.err == nil:
		t.err = connector.SafeError("it uses a revision of MCP that Doorsill does not support")
	case t.serverError() == nil && !errors.As(t.err, new(statusError)):
		return t
	}
	s.stateless = true
	found := s.transport.send(ctx, s.newRequest("server/discover", canon.Object{}))
	revisions, _ := found.result["supportedVersions"].([]any)
	if found.err != nil || !slices.Contains(revisions, any(statelessRevision)) {
		return t
	}
	s.setServerInfo(found.result, asObject(found.result["_meta"])[sdk.MetaKeyServerInfo])
	if asObject(s.capabilities["tools"])["listChanged"] == true {
		subscription := canon.Object{"notifications": canon.Object{"toolsListChanged": true}}
		go s.transport.send(s.ctx, s.newRequest("subscriptions/listen", subscription))
	}
	return found
}

func (s *session) setServerInfo(hello canon.Object, info any) {
	s.capabilities = asObject(hello["capabilities"])
	s.name, _ = asObject(info)["name"].(string)
}

func asObject(v any) canon.Object {
	object, _ := v.(canon.Object)
	return object
}

func (s *session) newRequest(method string, params canon.Object) *jsonrpc.Request {
	if s.stateless {
		meta := canon.Object{
			sdk.MetaKeyProtocolVersion:    statelessRevision,
			sdk.MetaKeyClientInfo:         clientInfo,
			sdk.MetaKeyClientCapabilities: s.roots.capabilities(),
		}
		maps.Copy(meta, asObject(params["_meta"]))
		params["_meta"] = meta
	}
	id, _ := jsonrpc.MakeID(float64(s.ids.Add(1)))
	return &jsonrpc.Request{ID: id, Method: method, Params: canon.Bytes(params)}
}

// roundTrip makes one request. The headers are used only over HTTP. If the caller gives up, it checks in the background
// whether the server has hung.
func (s *session) roundTrip(ctx context.Context, method string, params canon.Object, header nethttp.Header) rpcResult {
	done := s.hang.enter()
	defer done()
	if fields := tracing.Fields(ctx); len(fields) > 0 {
		params["_meta"] = canon.Value(fields)
	}
	request := s.newRequest(method, params)
	request.Extra = header
	t := s.transport.send(ctx, request)
	switch {
	case t.sessionLost:
		s.cancel()
	case t.err == nil:
		s.hang.results.Add(1)
	case deadline.Err(ctx) != nil:
		go s.abandon(request.ID, t.sent)
	}
	return t
}

// statelessHTTP reports whether the session uses the stateless revision over HTTP. Some arguments are then copied to
// headers, and closing a request's stream cancels it.
func (s *session) statelessHTTP() bool {
	_, isRemote := s.transport.(*httpTransport)
	return isRemote && s.stateless
}

// handleRequest handles a message that the server initiated. It answers ping and roots/list, and rejects every other
// request.
func (s *session) handleRequest(request *jsonrpc.Request) *jsonrpc.Response {
	switch {
	case request.Method == "notifications/tools/list_changed":
		s.tools.changes.Add(1)
	case request.IsCall() && request.Method == "ping":
		return &jsonrpc.Response{ID: request.ID, Result: []byte("{}")}
	case request.IsCall() && request.Method == "roots/list" && s.roots.declared:
		return &jsonrpc.Response{ID: request.ID, Result: s.roots.answer()}
	case request.IsCall():
		err := &jsonrpc.Error{Code: jsonrpc.CodeMethodNotFound, Message: "Doorsill does not support this request"}
		return &jsonrpc.Response{ID: request.ID, Error: err}
	}
	return nil
}
