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

func TestFollowCancelAndList(t *testing.T) {
	each(t, everyWay, brief, func(t *testing.T, s *site, p *peer) {
		p.call("doorsill_unresolved", `{}`).says(false, "Nothing is unresolved")
		kept, dropped := p.call("put", note("a", "ask a")).intent(), p.call("put", note("b", "ask b")).intent()
		Want(t, "2", len(p.call("doorsill_unresolved", `null`).says(false, kept+" is awaiting_approval", dropped).Meta.Intents))
		p.call("doorsill_follow", intent(kept)).says(true, "Waiting for a person")

		outsider := s.another("notes.get")
		outsider.call("doorsill_unresolved", `{}`).says(false, "Nothing is unresolved")
		outsider.call("doorsill_follow", intent(kept)).says(true, "there is no intent")
		outsider.call("doorsill_cancel", intent(kept)).says(true, "there is no intent")

		Want(t, "stopped", p.call("doorsill_cancel", intent(dropped)).says(false, "Stopped, nothing sent").Meta.Intent.State)
		s.approve(kept)
		s.only(api.Verified)
		p.call("doorsill_follow", intent(kept)).says(false, "Done, and confirmed", "stored")
		p.call("doorsill_cancel", intent(kept)).says(true, "Done, and confirmed")
		p.call("doorsill_unresolved", `{}`).says(false, "Nothing is unresolved")
		Want(t, "[ask a]", s.notes.writes())
	})
}

func TestBuiltInsRefuseBadArguments(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		done := p.call("add", note("a", "x")).intent()
		faulty := []string{`[]`, `"x"`, `{"other":1}`, `{"intent":7}`, `{"tool":[]}`}
		naming := []string{`{}`, `null`, `{"intent":"","tool":""}`, `{"intent":"a","intent":"b"}`, `{"intent":"a\u0000"}`, intent(strings.Repeat("x", 201))}
		for tool, all := range map[string][]string{
			"doorsill_unresolved": {intent(done)},
			"doorsill_follow":     append(naming, `{"intent":"`+done+`","tool":"add"}`),
			"doorsill_cancel":     naming,
			"doorsill_read_state": append(naming, `{"tool":"put","arguments":"{"}`, `{"tool":"put","arguments":{"key":"a","key":"b"}}`),
			"doorsill_repeat":     append(naming, `{"tool":"add","arguments":`+note("a", "x")+`}`),
		} {
			for _, args := range append(all, faulty...) {
				p.call(tool, args).says(true, "Refused, nothing sent", tool+" takes")
			}
		}
		for _, id := range []string{"int_none", "..", ".", "a/cancel", "?", "é"} {
			p.call("doorsill_follow", intent(id)).says(true, "Refused, nothing sent")
			p.call("doorsill_cancel", intent(id)).says(true, "Refused, nothing sent")
			p.call("doorsill_repeat", fmt.Sprintf(`{"intent":%q,"tool":"add","arguments":%s}`, id, note("a", "x"))).says(true, "nothing sent")
		}
		p.readState("none", `{}`).says(true, "none")
		p.readState("put", `{}`).says(true, "key")
		p.readState("put", key("error")).says(true, "the disk is on fire")
		Want(t, "[x]", s.notes.writes())
	})
}

func TestMeta(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		s.notes.edit("a", "old")
		read := s.another().readState("put", key("a")).says(false, `"text":"old"`)
		hash := fmt.Sprintf(`"doorsill/state_hash":%q`, read.Meta.StateHash)
		p.call("put", note("a", "bound"), hash).is("200 verified")
		p.call("put", note("a", "stale"), hash).is("409 state_changed", "doorsill_read_state")

		p.call("notes_audited", note("b", "aimless")).says(true, "purpose")
		p.call("notes_audited", note("b", "astray"), `"doorsill/purpose":"fun"`).says(true, "only for the purposes")
		p.call("notes_audited", note("b", "meant"), `"doorsill/purpose":"audit"`).is("200 reported")
		p.call("add", note("b", "caseless"), `"doorsill/case":"case-7"`, `"doorsill/case_version":3`).says(true, "case-7")

		const trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
		p.call("add", note("c", "traced"), `"traceparent":"`+trace+`"`, `"tracestate":"vendor=seven"`).is("200 reported")
		p.call("add", note("c", "untraced"), `"traceparent":"garbled"`, `"tracestate":"vendor=eight"`).is("200 reported")
		Want(t, "true true false false", s.recorded(trace), s.recorded("vendor=seven"), s.recorded("garbled"), s.recorded("vendor=eight"))

		for _, member := range []string{
			`state_hash":7`, `purpose":["audit"]`, `case":{}`, `case_version":"3"`, `case_version":1.5`, `claims":"one"`, `claims":[1]`, `repeat_of":true`,
			`run":"a b"`, `run":7`, `turn":-1`, `turn":"1"`, `model":"two words"`,
			`purpose":"a\nb"`, `case":"` + strings.Repeat("x", 201) + `"`, `claims":[` + strings.Repeat(`"c",`, 100) + `"c"]`,
		} {
			p.call("add", note("d", "mistyped"), `"doorsill/`+member).says(true, "Refused, nothing sent", "_meta")
		}
		Want(t, "[bound meant traced untraced]", s.notes.writes())
	})
}

func TestMetaNamesARunAndItsTurn(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		for range 2 {
			Must(s.Agent.OpenTurn(t.Context(), "tidy", api.NewTurn{}))(t)
		}
		const run = `"doorsill/run":"tidy"`
		p.call("add", note("a", "first"), run, `"doorsill/turn":1`, `"doorsill/model":"m1"`, `"doorsill/prompt":"p1"`, `"doorsill/adapter":"a1"`).is("200 reported")
		p.call("add", note("b", "latest"), run).is("200 reported")
		p.call("add", note("c", "early"), run, `"doorsill/turn":3`).is("403 not_offered")
		steps := Must(s.Agent.CloseRun(t.Context(), "tidy"))(t).Candidates
		Want(t, "1 {m1 p1 a1} 2", steps[0].Turn, steps[0].Versions, steps[1].Turn)
		p.call("add", note("d", "late"), run).is("403 run_ended")
		Want(t, "[first latest]", s.notes.writes())
	})
}

func TestACallIsBoundToTheLastRead(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		for name, read := range map[string]func(string){
			"built-in": func(args string) { p.readState("put", args).says(false) },
			"governed": func(args string) { p.call("get", args).is("200") },
			"rest": func(args string) {
				Must(s.Agent.ReadState(t.Context(), api.StateQuery{Action: "notes.put", Args: []byte(args)}))(t)
			},
		} {
			before := len(s.notes.writes())
			p.call("notes_strict", note(name, "unread")).says(true, "nothing sent", "read")
			read(key(name))
			s.notes.edit(name, "edited")
			p.call("put", note(name, "blind")).is("409 state_changed", "read it again")
			p.call("notes_strict", note(name, "blind")).is("409 state_changed")
			s.another().call("put", note(name, "other")).is("200 verified")
			p.call("put", note(name, "blind")).is("409 state_changed")
			read(key(name))
			p.call("notes_strict", note(name, "seen")).is("200 verified")
			p.call("put", note(name, "own")).is("200 verified")
			p.call("notes_strict", note(name, "unread")).says(true, "nothing sent", "read")
			Want(t, "[other seen own]", s.notes.writes()[before:])
		}
	})
}
