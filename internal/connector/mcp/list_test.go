package mcp

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

// Pins are stored in users' files, so these values must never change.
const echoPin = "sha256:530d524552701ba6c74970906321eb7ad1bd26f761f00a932127a06728057aed"

func TestPins(t *testing.T) {
	const schema = `"name":"t","inputSchema":{"type":"object","maximum":900719925474099`
	for _, c := range [][2]string{
		{echoTool, echoPin},
		{`{"inputSchema":{"type":"object"},"title":"","name":"echo","description":"Says it back.","outputSchema":null,"icons":[],"_meta":{"a":1},
			"annotations":{"readOnlyHint":false,"idempotentHint":false,"destructiveHint":true,"openWorldHint":true,"other":1}}`, echoPin},
		{`{"name":"t","title":"T","description":"é","inputSchema":{},"outputSchema":{},"annotations":{"title":"U","readOnlyHint":true,"openWorldHint":false}}`, "sha256:b600531f2603517b27cb115df69258d7204480f3881b6a7de37bf68c8edb1b09"},
		{`{` + schema + `2}}`, "sha256:f1b304766be45354124d7628359fada5db750e9d777fda29eb909dd18969dce7"},
		{`{` + schema + `3}}`, "sha256:54d7b51c4708817702309523f1b328915883e2050573c4906085597f4b8bd32b"},
	} {
		s := serve(t, "old", false, nil)
		s.set("tools.list", page("", c[0]))
		pins := asObject(wantOK(t, s.do(connector.DefinitionsRequest([]any{"echo", "t"}, true))))
		equal(t, "the pin of "+c[0], canon.Text(cmp.Or(pins["echo"], pins["t"])), `["`+c[1]+`"]`)
	}
}

func page(next string, tools ...string) string {
	var cursor any
	if next != "" {
		cursor = next
	}
	return fmt.Sprintf(`"result":{"ttlMs":3600000,"nextCursor":%s,"tools":[%s]}`, canon.Bytes(cursor), strings.Join(tools, ","))
}

func named(name string) string { return fmt.Sprintf(`{"name":%q,"inputSchema":{}}`, name) }

func (s target) names(t *testing.T) string {
	t.Helper()
	return strings.Join(canon.Keys(asObject(asObject(wantOK(t, s.do(Describe())))["tools"])), " ")
}

func TestEveryPageIsReadAndALoopIsStopped(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		s.set("tools.list", page("2", named("a")))
		s.set("tools.list2", page("3"))
		for n, last := range []string{"", "3", "2"} {
			s.set("tools.list3", page(last, named("b"), named("c")))
			equal(t, "tools", s.names(t), "a b c")
			s.saw(t, "tools/list", 3*(n+1))
		}
	})
}

func TestEndlessListIsRejected(t *testing.T) {
	t.Parallel()
	for items, pages := range map[string]int{
		" ":                                      maxPages,
		strings.Repeat("1,", maxItems/2-1) + "1": 3,
		strings.Repeat(" ", maxListBytes/4):      4,
	} {
		s := spawn(t, "old")
		s.set("endless", items)
		connectortest.WantOutcome(t, s.do(Describe()), connector.NotSent, cannotListTools+": the server's list has more than 1000 pages, 10000 items or 16 MiB")
		s.saw(t, "tools/list", pages)
	}
}

func TestOnlyMalformedToolsAreSkipped(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		s.set("tools.list", page("", named("a"), "null", "7", `{}`, `{"name":7}`, `{"name":"b","description":{}}`,
			`{"name":"c","annotations":{"readOnlyHint":"yes"}}`, `{"name":"d","inputSchema":`+strings.Repeat("[", 100)+strings.Repeat("]", 100)+`}`,
			named("e"), `{"name":"e","title":1}`, `{"name":"z","inputSchema":{},"icons":1}`))
		equal(t, "tools", s.names(t), "a z")
	})
}

func TestServerMayHaveNoTools(t *testing.T) {
	s := serve(t, "old", false, nil)
	s.set("tools.list", unknown)
	connectortest.WantOutcome(t, s.do(Describe()), connector.NotSent, cannotListTools+": the server answered with error -32601: no such method")
	s.Close()
	s.set("initialize", `"result":{"protocolVersion":"2025-06-18","capabilities":{"prompts":{}}}`)
	equal(t, "tools", s.names(t), "")
}

const stale = "the tool echo has changed since it was reviewed"

var pinned = object{"tool": "echo", "pin": echoPin}

func TestAnnouncedToolChangeStopsNextCall(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		for n, tools := range [][]string{{named("echo")}, {echoTool, named("echo")}, {}} {
			s.set("tools.list", page("", echoTool))
			wantOK(t, s.do(tool("notify")))
			wantOK(t, s.do(pinned))
			s.set("tools.list", page("", tools...))
			wantOK(t, s.do(tool("notify")))
			connectortest.WantOutcome(t, s.do(pinned), connector.NotSent, stale)
			s.saw(t, "tools/call", 3*(n+1))
		}
	})
}

func TestSilentChangeIsFoundByAFreshList(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		define := connector.DefinitionsRequest([]any{"echo", "absent"}, true)
		wantJSON(t, "pins", wantOK(t, s.do(define)), `{"echo":["`+echoPin+`"]}`)
		s.set("tools.list", page("", named("echo")))
		equal(t, "whether the pin holds", strings.Contains(canon.Text(wantOK(t, s.do(define))), echoPin), false)
		connectortest.WantOutcome(t, s.do(pinned), connector.NotSent, stale)
		s.saw(t, "tools/call", 0)
	})
}

func TestSilentChangeIsFoundWhenCacheExpires(t *testing.T) {
	t.Parallel()
	s := spawn(t, "new")
	wantOK(t, s.do(pinned))
	s.set("tools.list", page("", named("echo")))
	connectortest.Await(t, patience, "a refusal", func() bool { return s.do(pinned).Detail == stale })
	s.saw(t, "tools/list", 2)
}
