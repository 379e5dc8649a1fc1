package mcp_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func (p *peer) readState(tool, args string) result {
	p.t.Helper()
	return p.call("doorsill_read_state", fmt.Sprintf(`{"tool":%q,"arguments":%s}`, tool, args))
}

func TestBuiltInsFollowCancelAndListIntents(t *testing.T) {
	forEachTransport(t, allTransports, shortHold, func(t *testing.T, s *fixture, p *peer) {
		p.call("doorsill_unresolved", `{}`).wantText(false, "Nothing is unresolved")
		kept, dropped := p.call("put", note("a", "ask a")).intent(), p.call("put", note("b", "ask b")).intent()
		Want(t, "2", len(p.call("doorsill_unresolved", `null`).wantText(false, kept+" is awaiting_approval", dropped).Meta.Intents))
		p.call("doorsill_follow", intent(kept)).wantText(true, "Waiting for a person")

		outsider := s.connectNewGrant("notes.get")
		outsider.call("doorsill_unresolved", `{}`).wantText(false, "Nothing is unresolved")
		outsider.call("doorsill_follow", intent(kept)).wantText(true, "there is no intent")
		outsider.call("doorsill_cancel", intent(kept)).wantText(true, "there is no intent")

		Want(t, "stopped", p.call("doorsill_cancel", intent(dropped)).wantText(false, "Stopped, nothing sent").Meta.Intent.State)
		s.approve(kept)
		s.waitForIntentIn(api.Verified)
		p.call("doorsill_follow", intent(kept)).wantText(false, "Done, and confirmed", "stored")
		p.call("doorsill_cancel", intent(kept)).wantText(true, "Done, and confirmed")
		p.call("doorsill_unresolved", `{}`).wantText(false, "Nothing is unresolved")
		Want(t, "[ask a]", s.notes.writes())
	})
}

func TestBuiltInsRefuseBadArguments(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		done := p.call("add", note("a", "x")).intent()
		malformed := []string{`[]`, `"x"`, `{"other":1}`, `{"intent":7}`, `{"tool":[]}`}
		naming := []string{`{}`, `null`, `{"intent":"","tool":""}`, `{"intent":"a","intent":"b"}`, `{"intent":"a\u0000"}`,
			intent(strings.Repeat("x", 201))}
		for tool, all := range map[string][]string{
			"doorsill_unresolved": {intent(done)},
			"doorsill_follow":     append(naming, `{"intent":"`+done+`","tool":"add"}`),
			"doorsill_cancel":     naming,
			"doorsill_read_state": append(naming, `{"tool":"put","arguments":"{"}`, `{"tool":"put","arguments":{"key":"a","key":"b"}}`),
			"doorsill_repeat":     append(naming, `{"tool":"add","arguments":`+note("a", "x")+`}`),
		} {
			for _, args := range append(all, malformed...) {
				p.call(tool, args).wantText(true, "Refused, nothing sent", tool+" takes")
			}
		}
		for _, id := range []string{"int_none", "..", ".", "a/cancel", "?", "é"} {
			p.call("doorsill_follow", intent(id)).wantText(true, "Refused, nothing sent")
			p.call("doorsill_cancel", intent(id)).wantText(true, "Refused, nothing sent")
			p.call("doorsill_repeat", fmt.Sprintf(`{"intent":%q,"tool":"add","arguments":%s}`, id, note("a", "x"))).wantText(true, "nothing sent")
		}
		p.readState("none", `{}`).wantText(true, "none")
		p.readState("put", `{}`).wantText(true, "key")
		p.readState("put", key("error")).wantText(true, "the disk is on fire")
		Want(t, "[x]", s.notes.writes())
	})
}

func TestMetaSetsAndValidatesProposalFields(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		s.notes.edit("a", "old")
		read := s.connectNewGrant().readState("put", key("a")).wantText(false, `"text":"old"`)
		hash := fmt.Sprintf(`"doorsill/state_hash":%q`, read.Meta.StateHash)
		p.call("put", note("a", "bound"), hash).wantOutcome("200 verified")
		p.call("put", note("a", "stale"), hash).wantOutcome("409 state_changed", "doorsill_read_state")

		p.call("notes_audited", note("b", "aimless")).wantText(true, "purpose")
		p.call("notes_audited", note("b", "astray"), `"doorsill/purpose":"fun"`).wantText(true, "only for the purposes")
		p.call("notes_audited", note("b", "meant"), `"doorsill/purpose":"audit"`).wantOutcome("200 reported")
		p.call("add", note("b", "caseless"), `"doorsill/case":"case-7"`, `"doorsill/case_version":3`).wantText(true, "case-7")

		const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		p.call("add", note("c", "traced"), `"traceparent":"`+trace+`"`, `"tracestate":"vendor=seven"`).wantOutcome("200 reported")
		p.call("add", note("c", "untraced"), `"traceparent":"garbled"`, `"tracestate":"vendor=eight"`).wantOutcome("200 reported")
		Want(t, "true true false false", s.recorded(trace), s.recorded("vendor=seven"), s.recorded("garbled"), s.recorded("vendor=eight"))

		for _, member := range []string{
			`state_hash":7`, `purpose":["audit"]`, `case":{}`, `case_version":"3"`, `case_version":1.5`, `claims":"one"`,
			`claims":[1]`, `repeat_of":true`,
			`run":"a b"`, `run":7`, `turn":-1`, `turn":"1"`, `model":"two words"`,
			`purpose":"a\nb"`, `case":"` + strings.Repeat("x", 201) + `"`, `claims":[` + strings.Repeat(`"c",`, 100) + `"c"]`,
		} {
			p.call("add", note("d", "mistyped"), `"doorsill/`+member).wantText(true, "Refused, nothing sent", "_meta")
		}
		Want(t, "[bound meant traced untraced]", s.notes.writes())
	})
}

func TestMetaNamesARunAndItsTurn(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		for range 2 {
			Must(s.Agent.OpenTurn(t.Context(), "tidy", api.NewTurn{}))(t)
		}
		const run = `"doorsill/run":"tidy"`
		p.call("add", note("a", "first"), run, `"doorsill/turn":1`, `"doorsill/model":"m1"`, `"doorsill/prompt":"p1"`,
			`"doorsill/adapter":"a1"`).wantOutcome("200 reported")
		p.call("add", note("b", "latest"), run).wantOutcome("200 reported")
		p.call("add", note("c", "early"), run, `"doorsill/turn":3`).wantOutcome("403 not_offered")
		steps := Must(s.Agent.CloseRun(t.Context(), "tidy"))(t).Candidates
		Want(t, "1 {m1 p1 a1} 2", steps[0].Turn, steps[0].Versions, steps[1].Turn)
		p.call("add", note("d", "late"), run).wantOutcome("403 run_ended")
		Want(t, "[first latest]", s.notes.writes())
	})
}

func TestCallIsBoundToTheLastRead(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		for name, read := range map[string]func(string){
			"built-in": func(args string) { p.readState("put", args).wantText(false) },
			"governed": func(args string) { p.call("get", args).wantOutcome("200") },
			"rest": func(args string) {
				Must(s.Agent.ReadState(t.Context(), api.StateQuery{Action: "notes.put", Args: []byte(args)}))(t)
			},
		} {
			before := len(s.notes.writes())
			p.call("notes_strict", note(name, "unread")).wantText(true, "nothing sent", "read")
			read(key(name))
			s.notes.edit(name, "edited")
			p.call("put", note(name, "blind")).wantOutcome("409 state_changed", "read it again")
			p.call("notes_strict", note(name, "blind")).wantOutcome("409 state_changed")
			s.connectNewGrant().call("put", note(name, "other")).wantOutcome("200 verified")
			p.call("put", note(name, "blind")).wantOutcome("409 state_changed")
			read(key(name))
			p.call("notes_strict", note(name, "seen")).wantOutcome("200 verified")
			p.call("put", note(name, "own")).wantOutcome("200 verified")
			p.call("notes_strict", note(name, "unread")).wantText(true, "nothing sent", "read")
			Want(t, "[other seen own]", s.notes.writes()[before:])
		}
	})
}
