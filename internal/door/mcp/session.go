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

// tied is a call whose HTTP request is under way.
type tied struct {
	session sdk.Session
	// sessionID is the one that the client named, which another replica or an earlier start may have begun.
	sessionID string
	id        jsonrpc.ID
	cancel    context.CancelCauseFunc
	answered  <-chan struct{}
}

// tie ends a call's context with its HTTP request. An answer that nobody can get must not count as told.
func (d *Door) tie(ctx context.Context, request sdk.Request) context.Context {
	extra := request.GetExtra()
	if _, listens := request.(*sdk.SubscriptionsListenRequest); listens || extra == nil || !request.GetID().IsValid() {
		return ctx
	}
	ctx, cancel := context.WithCancelCause(ctx)
	found, underWay := d.requests.Load(extra.Header.Get(requestHeader))
	if !underWay {
		cancel(nil)
		return ctx
	}
	carrier := found.(context.Context)
	ctx = ratelimit.WithCaller(ctx, ratelimit.CallerFrom(carrier)) // a session's context is that of its first request
	call := &tied{request.GetSession(), extra.Header.Get(sessionHeader), request.GetID(), cancel, carrier.Done()}
	d.calls.Store(call, nil)
	context.AfterFunc(carrier, func() { cancel(nil); d.calls.Delete(call) })
	return ctx
}

// abandon stops holding the calls that a request gives up, by ending their session or by cancelling one.
// The SDK would go on holding the first kind, and sees the second only in a session that it began.
func (d *Door) abandon(r *http.Request, sessionID string) {
	var message struct {
		Method string
		Params struct{ RequestID json.RawMessage }
	}
	ends := r.Method == http.MethodDelete
	if !ends && (json.Unmarshal(door.PeekBody(r), &message) != nil || message.Method != "notifications/cancelled") {
		return
	}
	cause := errCancelled
	if ends {
		cause = nil
	}
	for key := range d.calls.Range {
		call := key.(*tied)
		if id, _ := json.Marshal(call.id.Raw()); call.sessionID == sessionID && (ends || bytes.Equal(id, message.Params.RequestID)) {
			call.cancel(cause)
		}
	}
}

// closeSessions ends all but the newest sessions.
func (d *Door) closeSessions(keep int) {
	sessions := slices.DeleteFunc(slices.Collect(d.server.Sessions()), func(s *sdk.ServerSession) bool { return keep > 0 && s.ID() == "" })
	for _, s := range sessions[:max(len(sessions)-keep, 0)] {
		go d.closeOnceAnswered(s)
	}
}

// closeOnceAnswered waits for a session's calls, since the SDK drops every answer once a close has begun.
func (d *Door) closeOnceAnswered(s *sdk.ServerSession) {
	for key := range d.calls.Range {
		if call := key.(*tied); call.session == s {
			<-call.answered
		}
	}
	for key := range d.calls.Range { // those that came meanwhile
		if call := key.(*tied); call.session == s {
			call.cancel(nil)
		}
	}
	_ = s.Close() // nobody is left to tell
}
