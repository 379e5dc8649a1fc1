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

// adding is an action that stores its own name.
func adding(action, offer string) string {
	return fmt.Sprintf("  %s: {effect: irreversible, %s input: {type: object}, readback: none, execute: {connector: notes, tool: add, arguments: {text: %[1]s}}}\n", action, offer)
}

func TestTheListIsTheCatalogue(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, p *peer) {
		Want(t, "[add count get notes_audited notes_once notes_strict put]", p.names("tools/list"))
		narrow := s.another("notes.get", "notes.count")
		var listed []string
		for _, tool := range decode[struct {
			Tools []struct {
				Name, Title, Description string
				OutputSchema             json.RawMessage
				InputSchema              struct{ Required []string }
				Annotations              struct{ ReadOnlyHint bool }
			}
		}](t, narrow.ask("tools/list", ``)).Tools {
			listed = append(listed, fmt.Sprint(tool.Name, tool.InputSchema.Required, tool.Annotations.ReadOnlyHint, tool.OutputSchema != nil))
			if tool.Name == "get" {
				Want(t, "Read Read a note.", tool.Title, tool.Description)
			}
		}
		Want(t, "count[key] true true, doorsill_cancel[intent] false false, doorsill_follow[intent] true false, doorsill_read_state[tool arguments] true false, "+
			"doorsill_repeat[intent tool arguments] false false, doorsill_unresolved[] true false, get[key] true false", strings.Join(listed, ", "))
		for _, tool := range []string{"put", "notes.put", "none", "doorsill_none", strings.Repeat("x", 500)} {
			refused := narrow.call(tool, note("a", "x")).says(true, "nothing sent")
			Want(t, "unknown_action true", refused.Meta.Decision.Reasons[0].Code, s.recorded(refused.Meta.Decision.Candidate))
		}
		Want(t, "[]", s.notes.writes())
	})
}

func TestEachActionGetsANameOfItsOwn(t *testing.T) {
	each(t, []way{oldHTTP, overStdio[1]}, Patience, func(t *testing.T, s *site, _ *peer) {
		long := "x." + strings.Repeat("a", 87)
		actions, more := []string{"x.a.b", "x.a_b", long + "1", long + "2", "doorsill.cancel"}, ""
		for _, action := range actions {
			more += adding(action, "")
		}
		actions = append(actions, "x.left", "x.right")
		s.govern(release + more + adding("x.left", "mcp: {name: same},") + adding("x.right", "mcp: {name: same},"))
		p := s.another("x.*", "doorsill.*")
		names := p.names("tools/list")
		for _, name := range names {
			Want(t, "true", toolname.Valid(name))
			p.call(name, `{}`).is("200 reported")
		}
		Want(t, fmt.Sprint(slices.Sorted(slices.Values(actions))), slices.Sorted(slices.Values(s.notes.writes())))
		Want(t, fmt.Sprint(names), s.another("doorsill.*", "x.*").names("tools/list"))
	})
}

func TestAReloadChangesTheList(t *testing.T) {
	each(t, everyWay, Patience, func(t *testing.T, s *site, _ *peer) {
		s.govern(release + adding("x.old", ""))
		p := s.another("notes.get", "x.*")
		p.listen()
		for _, step := range [][2]string{{adding("x.new", ""), "[get x_new]"}, {"", "[get]"}} {
			s.govern(release + step[0])
			if p.stdio {
				Check(t, p.door.Refresh(t.Context()))
			}
			p.await("notifications/tools/list_changed")
			Want(t, step[1], p.names("tools/list"))
		}
		p.call("x_new", `{}`).says(true, "unknown_action")
		s.govern(release + adding("x.unlisted", ""))
		p.call("x_unlisted", `{}`).is("200 reported")
		Want(t, "[x.unlisted]", s.notes.writes())
	})
}

func TestAChangedToolIsWithheld(t *testing.T) {
	for name, change := range map[string]func(*upstream){
		"with a notification": func(u *upstream) { u.AddTool(rewordedPut, u.put) },
		"without one":         func(u *upstream) { u.reworded.Store(true) },
	} {
		t.Run(name, func(t *testing.T) {
			each(t, everyWay, Patience, func(t *testing.T, s *site, _ *peer) {
				caller, lister := s.another("notes.put", "notes.get"), s.another("notes.put", "notes.get")
				caller.listen()
				_, waiting := caller.start("tools/call", calling("put", note("a", "ask")))
				approved := s.only(api.AwaitingApproval)
				change(s.notes)
				caller.call("put", note("b", "x")).is("403 contract_changed", "doorsill import mcp")
				caller.await("notifications/tools/list_changed")
				Want(t, "[get] [get]", caller.names("tools/list"), lister.names("tools/list"))
				lister.call("put", note("b", "x")).is("403 contract_changed")
				lister.call("get", key("b")).is("200")
				s.approve(approved)
				caller.result(Receive(t, waiting)).is("424 stopped", "contract_changed")
				Want(t, "[]", s.notes.writes())
			})
		})
	}
}
