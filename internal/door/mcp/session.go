package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"net/http"
	"slices"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/door"
)

// pendingCall is a call whose HTTP request is in progress.
type pendingCall struct {
	session sdk.Session
	// sessionID is the id that the client sent. Another replica, or this server before a restart, may have created that
	// session.
	sessionID string
	id        jsonrpc.ID
	cancel    context.CancelCauseFunc
	answered  <-chan struct{}
}

// bindToRequest returns a context that ends with the call's HTTP request. Otherwise a reply that nobody can receive
// would be recorded as having told the requestor the outcome.
func (d *Door) bindToRequest(ctx context.Context, request sdk.Request) context.Context {
	extra := request.GetExtra()
	if _, listens := request.(*sdk.SubscriptionsListenRequest); listens || extra == nil || !request.GetID().IsValid() {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	found, inProgress := d.requests.Load(extra.Header.Get(requestHeader))
	if !inProgress {
		cancel(nil)
		return ctx
	}
	requestCtx := found.(context.Context)
	ctx = ratelimit.WithCaller(ctx, ratelimit.CallerFrom(requestCtx)) // in a session, ctx has the caller of the session's first request
	call := &pendingCall{request.GetSession(), extra.Header.Get(sessionHeader), request.GetID(), cancel, requestCtx.Done()}
	d.calls.Store(call, nil)
	context.AfterFunc(requestCtx, func() { cancel(nil); d.calls.Delete(call) })
	return ctx
}

// cancelAbandoned cancels the calls that a request abandons, either by ending their session or with
// notifications/cancelled. The SDK would keep the first kind waiting, and handles the second only in a session that it
// created.
func (d *Door) cancelAbandoned(r *http.Request, sessionID string) {
	var message struct {
		Method string
		Params struct{ RequestID json.RawMessage }
	}
	endsSession := r.Method == http.MethodDelete
	var cause error
	if !endsSession {
		if err := json.Unmarshal(door.PeekBody(r), &message); err != nil || message.Method != "notifications/cancelled" {
			return
		}
		cause = errCancelled
	}
	for key := range d.calls.Range {
		call := key.(*pendingCall)
		if id, _ := json.Marshal(call.id.Raw()); call.sessionID == sessionID && (endsSession || bytes.Equal(id, message.Params.RequestID)) {
			call.cancel(cause)
		}
	}
}

// closeSessions closes all but the newest keep sessions.
func (d *Door) closeSessions(keep int) {
	sessions := slices.DeleteFunc(slices.Collect(d.server.Sessions()), func(s *sdk.ServerSession) bool { return keep > 0 && s.ID() == "" })
	for _, s := range sessions[:max(len(sessions)-keep, 0)] {
		go d.closeOnceAnswered(s)
	}
}

// closeOnceAnswered waits for a session's calls and then closes it. The SDK drops every reply once a close has begun.
func (d *Door) closeOnceAnswered(s *sdk.ServerSession) {
	for key := range d.calls.Range {
		if call := key.(*pendingCall); call.session == s {
			<-call.answered
		}
	}
	for key := range d.calls.Range { // cancel the calls that arrived in the meantime
		if call := key.(*pendingCall); call.session == s {
			call.cancel(nil)
		}
	}
	_ = s.Close() // there is nobody to report an error to
}
