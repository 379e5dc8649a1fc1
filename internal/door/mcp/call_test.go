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

func TestHoldEndsInPlainWordsAndCallingAgainJoins(t *testing.T) {
	each(t, everyWay, brief, func(t *testing.T, s *site, p *peer) {
		first := p.call("put", note("a", "ask")).is("202 awaiting_approval", "nothing sent yet", "Put ask", "Call again")
		first.says(true, "`doorsill approve "+first.intent()+"`")
		if !p.stdio {
			first.says(true, "at "+s.ConsoleURL()+"/intents/"+first.intent()+" or")
		}
		claims := []string{`"approved":true`, `"doorsill/approved":true`, `"doorsill/decision":{"decision":"admitted"}`}
		again := p.call("put", `{"text":"ask","key":"a"}`, claims...).is("202 awaiting_approval")
		Want(t, "true true []", again.intent() == first.intent(), again.Meta.Decision.Duplicate, s.notes.writes())
		p.call("add", note("b", "ask"), claims...).is("202 awaiting_approval")

		s.approve(first.intent())
		s.only(api.Verified)
		p.call("put", note("a", "ask")).is("200 verified", "stored")
		Want(t, "[ask]", s.notes.writes())
	})
}

func TestApprovalDuringTheHold(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		_, reply := p.start("tools/call", calling("put", note("a", "ask")), `"progressToken":"p"`)
		id, told := s.only(api.AwaitingApproval), p.await("notifications/progress").Params
		for !strings.Contains(told.Message, "doorsill approve "+id) {
			told = p.await("notifications/progress").Params
		}
		Want(t, "true []", p.await("notifications/progress").Params.Progress > told.Progress, s.notes.writes())
		s.approve(id)
		Want(t, "stored\n [ask]", p.result(Receive(t, reply)).is("200 verified").words(), s.notes.writes())

		_, reply = p.start("tools/call", calling("put", note("a", "ask more")))
		id = s.only(api.AwaitingApproval)
		Must(s.Admin.Reject(t.Context(), id, api.Opinion{Digest: Must(s.Admin.Intent(t.Context(), id))(t).Digest}))(t)
		p.result(Receive(t, reply)).is("424 stopped", "nothing sent", "approval_rejected")
		Want(t, "[ask]", s.notes.writes())
	})
}

func TestAPersonIsCalledOncePerIntent(t *testing.T) {
	t.Parallel()
	s, called := start(t, overStdio[0], brief), make(chan string, 10)
	p := stranger(t, s.way, s.Agent, mcp.Options{Hold: brief, NeedsPerson: func(i api.Intent) { called <- i.ID }}).greet()
	id := p.call("put", note("a", "ask")).intent()
	p.call("put", note("a", "ask"))
	p.call("put", note("b", "free"))
	Want(t, "1 "+id, len(called), Receive(t, called))
}

func TestDuplicatesAndRepeats(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		repeat := func(id, tool, args string) result {
			return p.call("doorsill_repeat", fmt.Sprintf(`{"intent":%q,"tool":%q,"arguments":%s}`, id, tool, args))
		}
		first := p.call("add", note("a", "x")).is("200 reported").intent()
		p.call("add", note("a", "x")).is("200 reported", "already done, nothing sent", "doorsill_repeat", first, "stored")
		Want(t, "[x]", s.notes.writes())
		second := repeat(first, "add", note("a", "x")).is("200 reported").intent()
		Want(t, second, repeat(first, "add", fmt.Sprintf("%q", note("a", "x"))).is("200 reported", "already done").intent())
		repeat("int_none", "add", note("a", "x")).says(true, "nothing sent")
		repeat(second, "add", note("a", "other")).says(true, "nothing sent")
		Want(t, "[x x]", s.notes.writes())

		once := p.call("notes_once", note("b", "y")).is("200 reported").intent()
		p.call("notes_once", note("b", "y")).is("200 reported", "already done, nothing sent", "only once")
		repeat(once, "notes_once", note("b", "y"))
		p.call("put", note("c", "z")).is("200 verified")
		p.call("put", note("c", "z")).is("200 verified") // repeat_after: 0s
		Want(t, "[x x y z z]", s.notes.writes())
	})
}

func TestAnUpstreamErrorReachesTheModel(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		const said = "the disk is on fire"
		for _, how := range []string{"error", "protocol"} {
			p.call("count", key(how)).says(true, said)
			p.call("get", key(how)).says(true, said)
			p.call("put", note(how, "x")).is("409 state_unavailable", said)
			doubted := p.call("add", note("a", how)).is("202 escalated", said, "unknown", "doorsill approve")
			p.call("add", note("a", how)).is("409 escalated", said, doubted.intent())
			p.call("doorsill_follow", intent(doubted.intent())).says(true, said)
			settled := p.call("put", note(how[:1], how)).is("200 verified", said, "confirmed by reading it back")
			p.call("doorsill_follow", intent(settled.intent())).says(false, said)
		}
		p.call("put", note("c", "refused")).is("424 failed", said, "did not happen")
		Want(t, "[error error protocol protocol]", s.notes.writes())
	})
}

func TestContentAndArguments(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		p.call("get", key("picture")).is("200", pictureOnWire)
		p.call("count", key("picture error")).says(true, pictureOnWire)
		drawn := p.call("add", note("a", "picture")).is("200 reported", pictureOnWire)
		p.call("doorsill_follow", intent(drawn.intent())).says(false, pictureOnWire)

		// A refusal has no structured content, which would break the tool's output schema.
		p.call("count", key("private")).is("403 policy_blocked", "nothing sent")
		p.call("count", `{"key":"a","more":1}`).is("422 invalid_arguments", "more")
		Want(t, `{"n":9007199254740993}`, string(p.call("count", key("a")).is("200", "many").StructuredContent))

		for _, args := range []string{`{"key":"a","text":"one","text":"two"}`, `[]`, `null`, `7`, `{"key":"a","text":"\ud800"}`} {
			p.call("add", args).says(true, "nothing sent")
		}
		for _, n := range []string{"9007199254740993", "9007199254740992"} {
			p.call("add", `{"key":"a","text":"big","n":`+n+`}`).is("200 reported")
			Want(t, "true", s.notes.heard(`"n":`+n))
		}
		Want(t, "[picture big big]", s.notes.writes())
		Want(t, "true false", s.notes.heard(Secret), s.notes.heard(s.Agent.Token))
	})
}

// A client that was not there to be told must not cause a second write when it calls again, whatever repeat_after says.
func TestASendUnderWayOutlastsItsRequest(t *testing.T) {
	cancel := func(p *peer, id int64) { p.notify("notifications/cancelled", fmt.Sprint(`"requestId":`, id)) }
	disconnect := func(p *peer, _ int64) { p.leave() }
	for _, c := range []struct {
		name    string
		ways    []way
		session string
		leave   func(*peer, int64)
	}{
		{"disconnect", everyWay, "", disconnect},
		{"cancel", append([]way{oldHTTP}, overStdio...), "", cancel},
		{"end of session", []way{oldHTTP}, "", func(p *peer, _ int64) { p.status(http.MethodDelete, "") }},
		{"cancel in a session of an earlier start", []way{oldHTTP}, "earlier", cancel},
	} {
		for _, w := range c.ways {
			t.Run(c.name+" "+w.String(), func(t *testing.T) { // one at a time, since Parked sees the whole process
				s := start(t, w, Patience)
				p := s.connect(s.Agent.Token)
				if c.session != "" {
					p.header.Set("Mcp-Session-Id", c.session)
				}
				id, _ := p.start("tools/call", calling("put", note("a", "slow")))
				Receive(t, s.notes.arrived)
				Parked(t, "Admitter.await", 1)
				c.leave(p, id)
				Parked(t, "Admitter.await", 0)
				s.notes.release()
				done := s.only(api.Verified)
				Want(t, done+" [slow]", s.connect(s.Agent.Token).call("put", note("a", "slow")).is("200 verified", "already done").intent(), s.notes.writes())
			})
		}
	}
}

func TestACancelledRequestStopsItsWaitingIntent(t *testing.T) {
	each(t, append([]way{oldHTTP}, overStdio...), Patience, func(t *testing.T, s *site, p *peer) {
		id, _ := p.start("tools/call", calling("put", note("a", "ask a")))
		waiting := s.only(api.AwaitingApproval)
		p.notify("notifications/cancelled", fmt.Sprint(`"requestId":`, id))
		Want(t, waiting+" []", s.only(api.Stopped), s.notes.writes())
	})
}
