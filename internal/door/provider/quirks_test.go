package provider

import (
	"bytes"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/testkit/providertest"
)

func toolUse(id string) string {
	return fmt.Sprintf(`{"id":%q,"input":{},"name":"pay","type":"tool_use"}`, id)
}

func anthropicWhole(reason string, blocks ...string) []byte {
	return fmt.Appendf(nil, `{"model":"first","stop_reason":%q,"content":[%s]}`, reason, strings.Join(blocks, ","))
}

// anthropicStream closes a block that starts with ! as incomplete, so that the next takes its index.
func anthropicStream(reason string, blocks ...string) []byte {
	all, index := []string{`{"type":"message_start","message":{"model":"first"}}`}, 0
	for _, block := range blocks {
		block, incomplete := strings.CutPrefix(block, "!")
		all = append(all, fmt.Sprintf(`{"type":"content_block_start","index":%d,"content_block":%s}`, index, block),
			fmt.Sprintf(`{"type":"content_block_stop","index":%d,"incomplete":%t}`, index, incomplete))
		if !incomplete {
			index++
		}
	}
	return events(append(all, fmt.Sprintf(`{"type":"message_delta","delta":{"stop_reason":%q}}`, reason), `{"type":"message_stop"}`)...)
}

func wantContent(t *testing.T, a *assembly, blocks ...string) {
	t.Helper()
	if got, want := canon.Text(a.messages), `[{"content":[`+strings.Join(blocks, ",")+`],"role":"assistant"}]`; got != want {
		t.Errorf("the messages are\n%s, want\n%s", got, want)
	}
}

const (
	fallback  = `{"to":{"model":"second"},"type":"fallback"}`
	thinking  = `{"thinking":"hm","type":"thinking"}`
	textBlock = `{"text":"So far.","type":"text"}`
)

func TestCallsBeforeTheLastFallbackAreNotMade(t *testing.T) {
	const search, found = `{"id":"s1","type":"server_tool_use"}`, `{"tool_use_id":"s1","type":"web_search_tool_result"}`
	for _, encode := range []func(string, ...string) []byte{anthropicWhole, anthropicStream} {
		reply := encode("tool_use", thinking, textBlock, search, found, toolUse("a"), fallback,
			`{"id":"s2","type":"server_tool_use"}`, toolUse("b"), fallback, thinking, toolUse("c"))
		a := wantAssembly(t, api.Anthropic, reply, "c pay {}")
		wantContent(t, a, textBlock, search, found, fallback, fallback, thinking, toolUse("c"))
		if a.model != "second" {
			t.Errorf("the model is %q", a.model)
		}
		wantAssembly(t, api.Anthropic, encode("end_turn", toolUse("a"), fallback, textBlock), "")
	}
}

func TestIncompleteBlockIsNotACall(t *testing.T) {
	wantAssembly(t, api.Anthropic, anthropicStream("tool_use", "!"+toolUse("a"), fallback, toolUse("b")), "b pay {}")
	wantAssembly(t, api.Anthropic, anthropicStream("tool_use", toolUse("a"), "!"+toolUse("b")), "truncated")
	wantAssembly(t, api.Anthropic,
		[]byte(`{"stop_reason":"tool_use","content":[`+toolUse("a")+`],"incomplete_content":[`+toolUse("b")+`]}`), "truncated")
}

func TestPausedTurnKeepsItsMessages(t *testing.T) {
	for reason, block := range map[string]string{"pause_turn": textBlock, "compaction": `{"content":"A summary.","type":"compaction"}`} {
		wantContent(t, wantAssembly(t, api.Anthropic, anthropicWhole(reason, block), "unfinished"), block)
		wantContent(t, wantAssembly(t, api.Anthropic, anthropicStream(reason, block), "unfinished"), block)
	}
}

func TestFinishReasons(t *testing.T) {
	for _, c := range []struct {
		format         api.Format
		from, to, want string
	}{
		{api.OpenAIChat, `"finish_reason":"tool_calls"`, `"finish_reason":"eos"`, sampleCalls},
		{api.Anthropic, `"stop_reason":"tool_use"`, `"stop_reason":"server_timeout"`, "truncated"},
		{api.Gemini, "STOP", "IMAGE_SAFETY", "filtered"},
		{api.Gemini, "STOP", "MISSING_THOUGHT_SIGNATURE", "malformed"},
		{api.Gemini, "STOP", "CONTINUATION", "truncated"},
	} {
		wantAssembly(t, c.format, bytes.ReplaceAll(sample.Stream(c.format), []byte(c.from), []byte(c.to)), c.want)
	}
}

func TestResponsesItemIDsMayChangeWithEachEvent(t *testing.T) {
	n := 0
	stream := regexp.MustCompile(`fc_\d`).ReplaceAllFunc(sample.Stream(api.OpenAIResponses), func([]byte) []byte {
		n++
		return fmt.Append(nil, "sealed-", n)
	})
	wantAssembly(t, api.OpenAIResponses, stream, sampleCalls)
	wantAssembly(t, api.OpenAIResponses, bytes.Replace(stream, []byte(`"delta":"{}"`), []byte(`"delta":"[]"`), 1), "malformed")
}

func TestChatCallMayStartWithAnEmptyObject(t *testing.T) {
	wantAssembly(t, api.OpenAIChat, events(
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"id":"a","function":{"name":"pay","arguments":"{}"}}]}}]}`,
		`{"choices":[{"delta":{"tool_calls":[{"index":0,"function":{"arguments":"{\"n\":1}"}}]},"finish_reason":"stop"}]}`,
	), `a pay {"n":1}`)
}

func TestInvalidJSONArgumentsAreNotSentBack(t *testing.T) {
	reply := providertest.Reply{Calls: []providertest.Call{{Tool: "pay", Args: `{"a":"the "blue" room"}`}}}
	for _, f := range []api.Format{api.OpenAIChat, api.OpenAIResponses, api.Anthropic} {
		a := wantAssembly(t, f, reply.Stream(f), "call_1 pay "+reply.Calls[0].Args)
		if text := canon.Text(a.messages); strings.Contains(text, "blue") {
			t.Errorf("%s: the messages are %s", f, text)
		}
	}
}
