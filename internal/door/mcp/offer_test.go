package mcp_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/toolname"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// addAction returns the YAML of an action that writes its own name as a note.
func addAction(action, offer string) string {
	return fmt.Sprintf("  %s: {effect: irreversible, %s input: {type: object}, readback: none, "+
		"execute: {connector: notes, tool: add, arguments: {text: %[1]s}}}\n", action, offer)
}

func TestToolListMatchesTheCatalogue(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, p *peer) {
		Want(t, "[add count get notes_audited notes_once notes_strict put]", p.names("tools/list"))
		narrow := s.connectNewGrant("notes.get", "notes.count")
		var listed []string
		for _, tool := range decode[struct {
			Tools []struct {
				Name, Title, Description string
				OutputSchema             json.RawMessage
				InputSchema              struct{ Required []string }
				Annotations              struct{ ReadOnlyHint bool }
			}
		}](t, narrow.roundTrip("tools/list", ``)).Tools {
			listed = append(listed, fmt.Sprint(tool.Name, tool.InputSchema.Required, tool.Annotations.ReadOnlyHint, tool.OutputSchema != nil))
			if tool.Name == "get" {
				Want(t, "Read Read a note.", tool.Title, tool.Description)
			}
		}
		Want(t, "count[key] true true, doorsill_cancel[intent] false false, doorsill_follow[intent] true false, "+
			"doorsill_read_state[tool arguments] true false, "+
			"doorsill_repeat[intent tool arguments] false false, doorsill_unresolved[] true false, get[key] true false", strings.Join(listed, ", "))
		for _, tool := range []string{"put", "notes.put", "none", "doorsill_none", strings.Repeat("x", 500)} {
			refused := narrow.call(tool, note("a", "x")).wantText(true, "nothing sent")
			Want(t, "unknown_action true", refused.Meta.Decision.Reasons[0].Code, s.recorded(refused.Meta.Decision.Candidate))
		}
		Want(t, "[]", s.notes.writes())
	})
}

func TestEachActionGetsAUniqueToolName(t *testing.T) {
	forEachTransport(t, []transport{oldHTTP, overStdio[1]}, Patience, func(t *testing.T, s *fixture, _ *peer) {
		long := "x." + strings.Repeat("a", 87)
		actions, more := []string{"x.a.b", "x.a_b", long + "1", long + "2", "doorsill.cancel"}, ""
		for _, action := range actions {
			more += addAction(action, "")
		}
		actions = append(actions, "x.left", "x.right")
		s.activate(release + more + addAction("x.left", "mcp: {name: same},") + addAction("x.right", "mcp: {name: same},"))
		p := s.connectNewGrant("x.*", "doorsill.*")
		names := p.names("tools/list")
		for _, name := range names {
			Want(t, "true", toolname.Valid(name))
			p.call(name, `{}`).wantOutcome("200 reported")
		}
		Want(t, fmt.Sprint(slices.Sorted(slices.Values(actions))), slices.Sorted(slices.Values(s.notes.writes())))
		Want(t, fmt.Sprint(names), s.connectNewGrant("doorsill.*", "x.*").names("tools/list"))
	})
}

func TestReloadUpdatesTheToolList(t *testing.T) {
	forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, _ *peer) {
		s.activate(release + addAction("x.old", ""))
		p := s.connectNewGrant("notes.get", "x.*")
		p.listen()
		for _, step := range [][2]string{{addAction("x.new", ""), "[get x_new]"}, {"", "[get]"}} {
			s.activate(release + step[0])
			if p.stdio {
				Check(t, p.door.Refresh(t.Context()))
			}
			p.await("notifications/tools/list_changed")
			Want(t, step[1], p.names("tools/list"))
		}
		p.call("x_new", `{}`).wantText(true, "unknown_action")
		s.activate(release + addAction("x.unlisted", ""))
		p.call("x_unlisted", `{}`).wantOutcome("200 reported")
		Want(t, "[x.unlisted]", s.notes.writes())
	})
}

func TestChangedUpstreamToolIsWithheld(t *testing.T) {
	for name, change := range map[string]func(*upstream){
		"with a notification": func(u *upstream) { u.AddTool(rewordedPut, u.put) },
		"without one":         func(u *upstream) { u.reworded.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			forEachTransport(t, allTransports, Patience, func(t *testing.T, s *fixture, _ *peer) {
				caller, lister := s.connectNewGrant("notes.put", "notes.get"), s.connectNewGrant("notes.put", "notes.get")
				caller.listen()
				_, waiting := caller.start("tools/call", callParams("put", note("a", "ask")))
				approved := s.waitForIntentIn(api.AwaitingApproval)
				change(s.notes)
				caller.call("put", note("b", "x")).wantOutcome("403 contract_changed", "doorsill import mcp")
				caller.await("notifications/tools/list_changed")
				Want(t, "[get] [get]", caller.names("tools/list"), lister.names("tools/list"))
				lister.call("put", note("b", "x")).wantOutcome("403 contract_changed")
				lister.call("get", key("b")).wantOutcome("200")
				s.approve(approved)
				caller.result(Receive(t, waiting)).wantOutcome("424 stopped", "contract_changed")
				Want(t, "[]", s.notes.writes())
			})
		})
	}
}
