package mcp_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

const sessionHeader = "Mcp-Session-Id"

func TestRevokedGrantCanOnlyHaveCallsRefused(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, _ *peer) {
		s.activate(release + relayActions("notes"))
		grant := s.Grant(api.Terms{})
		p := s.connect(grant.Token)
		_, held := p.start("tools/call", callParams("put", note("a", "ask")))
		id := s.waitForIntentIn(api.AwaitingApproval)
		Must(s.Admin.RevokeGrant(t.Context(), grant.ID))(t)
		p.result(Receive(t, held)).wantText(true, "nothing sent")

		refused := p.call("put", note("b", "x")).wantOutcome("403 grant_revoked", "nothing sent")
		Want(t, "true []", s.recorded(refused.Meta.Decision.Candidate), s.notes.writes())
		if p.stdio {
			p.call("doorsill_follow", intent(id)).wantText(true, "revoked")
			Want(t, "-32603 -32603", p.relayed("tools/list", ``), p.read("notes://index"))
			return
		}
		for method, params := range map[string]string{"tools/list": ``, "initialize": ``,
			api.ReadResource: `"uri":"notes://index"`, "tools/call": callParams("doorsill_follow", intent(id))} {
			Want(t, method+" 401", method, p.roundTrip(method, params).status)
		}
		call := `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"get"}}`
		Want(t, "401 401 401", p.status(http.MethodGet, call), p.status(http.MethodDelete, call), p.status(http.MethodPost, "["+call+"]"))
	})
}

func TestWrongTokenOrRemoteOriginIsRejected(t *testing.T) {
	forEachTransport(t, overHTTP, Patience, func(t *testing.T, s *fixture, p *peer) {
		for _, token := range []string{"", "wrong", s.AdminToken} {
			Want(t, "401", s.newPeer(token).roundTrip("tools/call", callParams("add", note("a", "x"))).status)
		}
		for _, origin := range []string{"https://example.com", "null", "http://localhost.example.com", "http://127.0.0.1.example.com", "::"} {
			p.header.Set("Origin", origin)
			Want(t, origin+" 403", origin, p.roundTrip("tools/call", callParams("add", note("a", "x"))).status)
		}
		for _, origin := range []string{"http://localhost:6274", "http://127.0.0.1", "http://[::1]:80"} {
			p.header.Set("Origin", origin)
			p.call("get", key("a")).wantOutcome("200")
		}
		Want(t, "[]", s.notes.writes())
	})
}

func TestSessionIDGivesAnotherGrantNoAccess(t *testing.T) {
	forEachTransport(t, []transport{oldHTTP}, Patience, func(t *testing.T, s *fixture, owner *peer) {
		id, held := owner.start("tools/call", callParams("put", note("a", "ask")))
		waiting := s.waitForIntentIn(api.AwaitingApproval)
		other := s.connectNewGrant("notes.get")
		other.header.Set(sessionHeader, owner.header.Get(sessionHeader))
		other.call("put", note("b", "x")).wantText(true, "unknown_action")
		other.notify("notifications/cancelled", fmt.Sprint(`"requestId":`, id))
		Want(t, "[get] 405 405", other.names("tools/list"), other.status(http.MethodGet, ""), other.status(http.MethodDelete, ""))
		s.approve(waiting)
		owner.result(Receive(t, held)).wantOutcome("200 verified")
		Want(t, "[ask] 204 404", s.notes.writes(), owner.status(http.MethodDelete, ""), owner.roundTrip("ping", ``).status)
	})
}

func TestSessionWorksAfterRestartOrOnAnotherReplica(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		first := Start(t, server.Config{Database: database})
		p := newPeer(t, oldHTTP, first.Agent, mcp.Options{}).handshake()
		p.call("note", `{"text":"one"}`).wantOutcome("200 reported")
		if database == "" { // a restart, since SQLite has no replicas
			Check(t, first.Stop(t.Context()))
		}
		p.agent = first.Replica().Agent
		p.call("note", `{"text":"one"}`).wantOutcome("200 reported", "already done")
		p.call("note", `{"text":"two"}`).wantOutcome("200 reported")
		Want(t, "[look narrow note paced pay ship] [one two]", p.names("tools/list"), first.Target.Effects())
	})
}

func TestOldestSessionIsEvicted(t *testing.T) {
	forEachTransport(t, []transport{oldHTTP}, Patience, func(t *testing.T, s *fixture, oldest *peer) {
		_, held := oldest.start("tools/call", callParams("put", note("a", "ask")))
		waiting, second, elsewhere := s.waitForIntentIn(api.AwaitingApproval), s.connect(s.Agent.Token), s.connectNewGrant()
		for range mcp.MaxSessions - 2 {
			s.connect(s.Agent.Token)
		}
		s.newPeer(s.Agent.Token).status(http.MethodGet, "") // this creates no session
		oldest.call("get", key("a")).wantOutcome("200")
		s.connect(s.Agent.Token)
		s.approve(waiting)
		oldest.result(Receive(t, held)).wantOutcome("200 verified")
		eventually(t, "the oldest session is gone", func() bool { return oldest.status(http.MethodGet, "") == http.StatusNotFound })
		second.call("get", key("a")).wantOutcome("200", "ask")
		elsewhere.call("get", key("a")).wantOutcome("200", "ask")
	})
}

func TestIdlestGrantIsEvicted(t *testing.T) {
	forEachTransport(t, []transport{oldHTTP}, Patience, func(t *testing.T, s *fixture, busy *peer) {
		idle := s.connectNewGrant()
		visit := func() {
			s.newPeer(s.Grant(api.Terms{Actions: []string{"notes.get"}}).Token).status(http.MethodGet, "")
		}
		for range mcp.MaxGrants - 2 {
			visit()
		}
		busy.call("get", key("a")).wantOutcome("200")
		visit()
		busy.listen()
		Want(t, "405", idle.status(http.MethodGet, ""))
		idle.call("add", note("a", "x")).wantOutcome("200 reported")
		Want(t, "[x]", s.notes.writes())
	})
}

func TestFailedRefreshIsRetried(t *testing.T) {
	t.Parallel()
	s, handler := start(t, oldHTTP, Patience), new(mcp.Handler)
	greet := func(ctx context.Context, release int) (string, error) {
		const hello = `{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"` + oldRevision + `"}}`
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(ctx, http.MethodPost, "/mcp", strings.NewReader(hello))
		r.Header = http.Header{"Accept": {"*/*"}, "Content-Type": {"application/json"}}
		err := handler.Serve(w, r, "grant", release, s.Agent)
		return w.Body.String(), err
	}
	Want(t, "false", strings.Contains(Must(greet(t.Context(), 1))(t), "prompts"))
	s.activate(release + relayActions("notes"))
	gone, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := greet(gone, 2)
	Want(t, "true true", err != nil, strings.Contains(Must(greet(t.Context(), 2))(t), "prompts"))
	handler.Close()
	Want(t, "503", Status(greet(t.Context(), 2)))
}

func TestShutdownEndsStreamsAndAnswersWaitingCalls(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		p.listen()
		_, held := p.start("tools/call", callParams("put", note("a", "ask")), `"progressToken":1`)
		s.waitForIntentIn(api.AwaitingApproval)
		for range 2 {
			p.await("notifications/progress")
		}
		ctx, cancel := context.WithTimeout(t.Context(), Patience/3)
		defer cancel()
		Check(t, s.Stop(ctx))
		Want(t, "<nil> []", ctx.Err(), s.notes.writes())
		p.result(Receive(t, held)).wantOutcome("202 awaiting_approval", "nothing sent yet")
		if p.stdio {
			p.call("put", note("a", "ask")).wantText(true, "no answer", "Calling again with the same arguments joins the first call")
		}
	})
}
