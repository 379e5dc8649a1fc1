package mcp_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door/mcp"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestCallExplainsPendingApprovalAndRetryJoins(t *testing.T) {
	forEachTransport(t, allTransports, shortHold, func(t *testing.T, s *fixture, p *peer) {
		first := p.call("put", note("a", "ask")).wantOutcome("202 awaiting_approval", "nothing sent yet", "Put ask", "Call again")
		first.wantText(true, "`doorsill approve "+first.intent()+"`")
		if !p.stdio {
			first.wantText(true, "at "+s.ConsoleURL()+"/intents/"+first.intent()+" or")
		}
		claims := []string{`"approved":true`, `"doorsill/approved":true`, `"doorsill/decision":{"decision":"admitted"}`}
		again := p.call("put", `{"text":"ask","key":"a"}`, claims...).wantOutcome("202 awaiting_approval")
		Want(t, "true true []", again.intent() == first.intent(), again.Meta.Decision.Duplicate, s.notes.writes())
		p.call("add", note("b", "ask"), claims...).wantOutcome("202 awaiting_approval")

		s.approve(first.intent())
		s.waitForIntentIn(api.Verified)
		p.call("put", note("a", "ask")).wantOutcome("200 verified", "stored")
		Want(t, "[ask]", s.notes.writes())
	})
}

func TestApprovalOrRejectionEndsAWaitingCall(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		_, reply := p.start("tools/call", callParams("put", note("a", "ask")), `"progressToken":"p"`)
		id, told := s.waitForIntentIn(api.AwaitingApproval), p.await("notifications/progress").Params
		for !strings.Contains(told.Message, "doorsill approve "+id) {
			told = p.await("notifications/progress").Params
		}
		Want(t, "true []", p.await("notifications/progress").Params.Progress > told.Progress, s.notes.writes())
		s.approve(id)
		Want(t, "stored\n [ask]", p.result(Receive(t, reply)).wantOutcome("200 verified").text(), s.notes.writes())

		_, reply = p.start("tools/call", callParams("put", note("a", "ask more")))
		id = s.waitForIntentIn(api.AwaitingApproval)
		Must(s.Admin.Reject(t.Context(), id, api.Opinion{Digest: Must(s.Admin.Intent(t.Context(), id))(t).Digest}))(t)
		p.result(Receive(t, reply)).wantOutcome("424 stopped", "nothing sent", "approval_rejected")
		Want(t, "[ask]", s.notes.writes())
	})
}

func TestNeedsPersonIsCalledOncePerIntent(t *testing.T) {
	t.Parallel()
	s, called := start(t, overStdio[0], shortHold), make(chan string, 10)
	p := newPeer(t, s.transport, s.Agent, mcp.Options{Hold: shortHold, NeedsPerson: func(i api.Intent) { called <- i.ID }}).handshake()
	id := p.call("put", note("a", "ask")).intent()
	p.call("put", note("a", "ask"))
	p.call("put", note("b", "free"))
	Want(t, "1 "+id, len(called), Receive(t, called))
}

func TestDuplicateJoinsAndRepeatSendsAgain(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		repeat := func(id, tool, args string) result {
			return p.call("doorsill_repeat", fmt.Sprintf(`{"intent":%q,"tool":%q,"arguments":%s}`, id, tool, args))
		}
		first := p.call("add", note("a", "x")).wantOutcome("200 reported").intent()
		p.call("add", note("a", "x")).wantOutcome("200 reported", "already done, nothing sent", "doorsill_repeat", first, "stored")
		Want(t, "[x]", s.notes.writes())
		second := repeat(first, "add", note("a", "x")).wantOutcome("200 reported").intent()
		Want(t, second, repeat(first, "add", fmt.Sprintf("%q", note("a", "x"))).wantOutcome("200 reported", "already done").intent())
		repeat("int_none", "add", note("a", "x")).wantText(true, "nothing sent")
		repeat(second, "add", note("a", "other")).wantText(true, "nothing sent")
		Want(t, "[x x]", s.notes.writes())

		once := p.call("notes_once", note("b", "y")).wantOutcome("200 reported").intent()
		p.call("notes_once", note("b", "y")).wantOutcome("200 reported", "already done, nothing sent", "only once")
		repeat(once, "notes_once", note("b", "y"))
		p.call("put", note("c", "z")).wantOutcome("200 verified")
		p.call("put", note("c", "z")).wantOutcome("200 verified") // repeat_after: 0s
		Want(t, "[x x y z z]", s.notes.writes())
	})
}

func TestUpstreamErrorReachesTheModel(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		const said = "the disk is on fire"
		for _, how := range []string{"error", "protocol"} {
			p.call("count", key(how)).wantText(true, said)
			p.call("get", key(how)).wantText(true, said)
			p.call("put", note(how, "x")).wantOutcome("409 state_unavailable", said)
			doubted := p.call("add", note("a", how)).wantOutcome("202 escalated", said, "unknown", "doorsill approve")
			p.call("add", note("a", how)).wantOutcome("409 escalated", said, doubted.intent())
			p.call("doorsill_follow", intent(doubted.intent())).wantText(true, said)
			settled := p.call("put", note(how[:1], how)).wantOutcome("200 verified", said, "confirmed by reading it back")
			p.call("doorsill_follow", intent(settled.intent())).wantText(false, said)
		}
		p.call("put", note("c", "refused")).wantOutcome("424 failed", said, "did not happen")
		Want(t, "[error error protocol protocol]", s.notes.writes())
	})
}

func TestContentAndArgumentsPassThroughExactly(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		p.call("get", key("picture")).wantOutcome("200", pictureOnWire)
		p.call("count", key("picture error")).wantText(true, pictureOnWire)
		drawn := p.call("add", note("a", "picture")).wantOutcome("200 reported", pictureOnWire)
		p.call("doorsill_follow", intent(drawn.intent())).wantText(false, pictureOnWire)

		// A refusal has no structured content, which would break the tool's output schema.
		p.call("count", key("private")).wantOutcome("403 policy_blocked", "nothing sent")
		p.call("count", `{"key":"a","more":1}`).wantOutcome("422 invalid_arguments", "more")
		Want(t, `{"n":9007199254740993}`, string(p.call("count", key("a")).wantOutcome("200", "many").StructuredContent))

		for _, args := range []string{`{"key":"a","text":"one","text":"two"}`, `[]`, `null`, `7`, `{"key":"a","text":"\ud800"}`} {
			p.call("add", args).wantText(true, "nothing sent")
		}
		for _, n := range []string{"9007199254740993", "9007199254740992"} {
			p.call("add", `{"key":"a","text":"big","n":`+n+`}`).wantOutcome("200 reported")
			Want(t, "true", s.notes.received(`"n":`+n))
		}
		Want(t, "[picture big big]", s.notes.writes())
		Want(t, "true false", s.notes.received(Secret), s.notes.received(s.Agent.Token))
	})
}

// A client that was never told the outcome must not cause a second write when it retries, whatever repeat_after says.
func TestSendInProgressSurvivesAnAbandonedRequest(t *testing.T) {
	cancel := func(p *peer, id int64) { p.notify("notifications/cancelled", fmt.Sprint(`"requestId":`, id)) }
	drop := func(p *peer, _ int64) { p.disconnect() }
	for _, c := range []struct {
		name       string
		transports []transport
		session    string
		abandon    func(*peer, int64)
	}{
		{"disconnect", allTransports, "", drop},
		{"cancel", append([]transport{oldHTTP}, overStdio...), "", cancel},
		{"end of session", []transport{oldHTTP}, "", func(p *peer, _ int64) { p.status(http.MethodDelete, "") }},
		{"cancel in a session of an earlier start", []transport{oldHTTP}, "earlier", cancel},
	} {
		for _, w := range c.transports {
			t.Run(c.name+" "+w.String(), func(t *testing.T) { // not parallel, because Parked counts goroutines in the whole process
				s := start(t, w, Patience)
				p := s.connect(s.Agent.Token)
				if c.session != "" {
					p.header.Set("Mcp-Session-Id", c.session)
				}
				id, _ := p.start("tools/call", callParams("put", note("a", "slow")))
				Receive(t, s.notes.arrived)
				Parked(t, "(*Engine).awaitIntent", 1)
				c.abandon(p, id)
				Parked(t, "(*Engine).awaitIntent", 0)
				s.notes.release()
				done := s.waitForIntentIn(api.Verified)
				Want(t, done+" [slow]", s.connect(s.Agent.Token).call("put", note("a", "slow")).wantOutcome("200 verified",
					"already done").intent(), s.notes.writes())
			})
		}
	}
}

func TestCancelledRequestStopsItsWaitingIntent(t *testing.T) {
	forEachTransport(t, append([]transport{oldHTTP}, overStdio...), Patience, func(t *testing.T, s *fixture, p *peer) {
		id, _ := p.start("tools/call", callParams("put", note("a", "ask a")))
		waiting := s.waitForIntentIn(api.AwaitingApproval)
		p.notify("notifications/cancelled", fmt.Sprint(`"requestId":`, id))
		Want(t, waiting+" []", s.waitForIntentIn(api.Stopped), s.notes.writes())
	})
}
