package mcp

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

func TestRepliesAreConvertedToResults(t *testing.T) {
	const fine, failed, image = "the server answered", "the tool reported an error", `{"data":"AAEC","mimeType":"image/png","type":"image"}`
	cases := []struct{ fields, detail, want string }{
		{textResult("words"), fine, `{"body":"words","code":0,"ok":true,"structured":false,"text":"words"}`},
		{textResult(`{"n": 9007199254740993}`), fine, `{"body":{"n":9007199254740993},"structured":false}`},
		{textResult(`{"a":1,"a":2}`), fine, `{"body":"{\"a\":1,\"a\":2}"}`},
		{`"result":{"content":[{"type":"text","text":"1"}],"structuredContent":{"n":18446744073709551617.5}}`, fine, `{"body":{"n":18446744073709551617.5},"structured":true,"text":"1"}`},
		{`"result":{"content":[{"type":"text","text":"1"}],"structuredContent":null}`, fine, `{"body":1,"structured":false}`},
		{`"result":{"content":[{"type":"text","text":"a"},` + image + `,{"type":"text","text":"b"}]}`, fine, `{"text":"a\nb"}`},
		{`"result":{"content":[` + image + `]}`, fine, `{"body":null,"content":[` + image + `],"text":""}`},
		{`"result":{"content":[{"type":"hologram"},null]}`, fine, `{"content":[{"type":"hologram"},null],"ok":true}`},
		{`"result":{"content":[{"type":"text","text":"cut \ud83d"}]}`, fine, "{\"text\":\"cut \ufffd\"}"},
		{`"result":{}`, fine, `{"body":null,"content":[],"ok":true}`},
		{`"result":{"isError":true,"content":[{"type":"text","text":"no"}]}`, failed, `{"ok":false,"text":"no"}`},
		{`"result":{"isError":true}`, failed, `{"body":null,"ok":false,"text":""}`},
		{`"error":{"code":-32602,"message":"bad"}`, fine + " with error -32602", `{"code":-32602,"ok":false,"text":"bad"}`},
		// The SDK gives these codes special meanings.
		{`"error":{"code":-32004,"message":"a"}`, fine + " with error -32004", `{"code":-32004}`},
		{`"error":{"code":-32005,"message":"b"}`, fine + " with error -32005", `{"code":-32005}`},
		{`"error":{"code":-32020,"message":"header mismatch"}`, fine + " with error -32020", `{"code":-32020}`},
	}
	everywhere(t, func(t *testing.T, s target) {
		for _, c := range cases {
			got := s.do(tool("say", "fields", c.fields))
			connectortest.WantOutcome(t, got, connector.Answered, c.detail)
			want, _ := canon.Parse([]byte(c.want))
			for key, value := range asObject(want) {
				wantJSON(t, key+" of "+c.fields, got.Result[key], string(canon.Bytes(value)))
			}
		}
		s.saw(t, "tools/call", len(cases))
		s.saw(t, "initialize", 1)
	})
}

func TestInvalidReplyIsUnansweredAndNotRetried(t *testing.T) {
	cases := map[string]connector.SafeError{
		`"result":{"resultType":"input_required"}`:                                                   errNeedsInput,
		`"result":{"resultType":"input_required","inputRequests":{"a":{"method":"roots/list"}}}`:     errNeedsInput,
		`"result":{"structuredContent":` + strings.Repeat("[", 100) + strings.Repeat("]", 100) + `}`: errUnreadable,
		`"result":{"resultType":"task"}`:                                                             errUnreadable,
		`"result":{"isError":"true"}`:                                                                errUnreadable,
		`"result":{"content":"done"}`:                                                                errUnreadable,
		`"result":null`:                                                                              errUnreadable,
		`"result":[]`:                                                                                errUnreadable,
		`"neither":1`:                                                                                errUnreadable,
	}
	everywhere(t, func(t *testing.T, s target) {
		for fields, want := range cases {
			connectortest.WantOutcome(t, s.do(tool("say", "fields", fields)), connector.Unanswered, string(want))
		}
		s.saw(t, "tools/call", len(cases))
	})
}

func TestConcurrentCallsGetTheirOwnAnswers(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		var calls sync.WaitGroup
		for n := range 16 {
			calls.Go(func() {
				arguments := object{"n": canon.Number(fmt.Sprint(1<<60 + n)), "text": "<a>\n\u2028"}
				wantJSON(t, "body", s.do(object{"tool": "echo", "arguments": arguments}).Result["body"], string(canon.Bytes(arguments)))
			})
		}
		calls.Wait()
		wantJSON(t, "no arguments", wantOK(t, s.do(object{"tool": "echo"})), "{}")
		s.saw(t, "tools/call", 17)
		s.saw(t, "initialize", 1)
	})
}

func TestServerRequestsOtherThanPingAreRejected(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		equal(t, "body", wantOK(t, s.do(tool("ask"))), any("asked"))
		s.await(t, "pong", 1)
		s.await(t, "refused -32601", 1)
	})
}

func TestFailedReadIsAnswered(t *testing.T) {
	s := serve(t, "old", false, nil)
	for _, method := range api.Methods() {
		got := s.do(object{"method": method})
		connectortest.WantOutcome(t, got, connector.Answered, "the server answered with error -32601")
		equal(t, "ok", got.Result["ok"], any(false))
	}
}

func TestLongReplyFailsOnlyItsOwnCall(t *testing.T) {
	everywhere(t, func(t *testing.T, s target) {
		name := "wait"
		wantOK(t, s.do(tool("echo")))
		if s.count("start") > 0 {
			name = "aside"
		}
		other, _ := s.begin(t, tool(name))
		connectortest.WantOutcome(t, s.do(tool("long")), connector.Unanswered, string(errTooLong))
		connectortest.WantOutcome(t, s.do(tool("id last", "text", strings.Repeat("x", 300_000))), connector.Unanswered, string(errTooLong))
		s.set("go on", "yes")
		wantOK(t, other())
		s.saw(t, "initialize", 1)
	}, object{"max_reply": canon.Int(1000)})
}
