package provider

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/testkit/providertest"
)

var sample = providertest.Reply{ID: "r1", Text: "Paying, then déjà vu 🙂.", Calls: []providertest.Call{
	{Tool: "pay", Args: `{"big":9007199254740993,"note":"}{ é\n","rate":0.10}`}, {Tool: "look", Args: `{}`},
}}

const sampleCalls = `call_1 pay {"big":9007199254740993,"note":"}{ é\n","rate":0.10}; call_2 look {}`

// summary returns the failure's code, or else the calls.
func (a *assembly) summary() string {
	var all []string
	if a.failure != nil {
		all = append(all, string(a.failure.Code))
	}
	for _, c := range a.calls {
		all = append(all, strings.TrimSpace(fmt.Sprintf("%s %s %s", c.id, c.name, c.arguments)))
	}
	return strings.Join(all, "; ")
}

func wantAssembly(t *testing.T, f api.Format, reply []byte, want string) *assembly {
	t.Helper()
	a := assemble(formats[f], reply)
	if got := a.summary(); got != want {
		t.Errorf("%s: got %.300q (%v), want %.300q, of a reply that ends %q", f, got, a.failure, want, reply[max(len(reply)-200, 0):])
	}
	return a
}

func TestStreamParsesLikeTheWholeReply(t *testing.T) {
	for _, f := range api.Formats() {
		stream, whole := string(sample.Stream(f)), wantAssembly(t, f, sample.Whole(f), sampleCalls)
		var events []string
		for line := range strings.Lines(stream) {
			if data, is := strings.CutPrefix(line, "data: {"); is {
				events = append(events, "{"+data)
			}
		}
		want := canon.Encode(whole.messages)
		if !bytes.Contains(want, []byte(providertest.Signature)) || !bytes.Contains(want, []byte(sample.Text)) ||
			whole.id != "r1" || whole.model != providertest.ModelName {
			t.Errorf("%s: %q of %q has the messages %s", f, whole.id, whole.model, want)
		}
		for variant, reply := range map[string]string{
			"as it is":         stream,
			"with a BOM":       "\ufeff" + stream,
			"with CRLF":        strings.ReplaceAll(stream, "\n", "\r\n"),
			"with CR":          strings.ReplaceAll(stream, "\n", "\r"),
			"with comments":    strings.ReplaceAll(stream, "\n\n", "\n\n: still here\nid: 7\n\n"),
			"with data in two": strings.ReplaceAll(stream, "data: {", "data:{\ndata: "),
			"trimmed":          strings.TrimSpace(stream),
			"cut in [DONE]":    strings.TrimSuffix(stream, "NE]\n\n"),
			"as a list":        "[" + strings.Join(events, ",") + "]",
			"whole, in a file": "\ufeff\r\n" + string(sample.Whole(f)) + "\r\n",
		} {
			if got := canon.Encode(wantAssembly(t, f, []byte(reply), sampleCalls).messages); !bytes.Equal(got, want) {
				t.Errorf("%s %s has the messages\n%s, want\n%s", f, variant, got, want)
			}
		}
	}
}

// Wherever a connection drops, the runtime must be told that it may retry.
func TestEveryPrefixOfAReplyIsUnfinished(t *testing.T) {
	t.Parallel()
	for _, f := range api.Formats() {
		for _, reply := range [][]byte{sample.Whole(f), bytes.TrimSuffix(sample.Stream(f), []byte("data: [DONE]\n\n"))} {
			for n := 1; n < len(bytes.TrimSpace(reply)) && !t.Failed(); n++ {
				wantAssembly(t, f, reply[:n], "unfinished")
			}
		}
	}
}

func TestTruncatedReplyYieldsNoCallsEvenIfValid(t *testing.T) {
	cut := sample
	cut.Cut = true
	for _, f := range api.Formats() {
		wantAssembly(t, f, cut.Whole(f), "truncated")
		wantAssembly(t, f, cut.Stream(f), "truncated")
	}
}

func TestAnotherFormatIsMalformed(t *testing.T) {
	for _, f := range api.Formats() {
		for _, other := range slices.DeleteFunc(api.Formats(), func(other api.Format) bool { return other == f }) {
			wantAssembly(t, f, sample.Whole(other), "malformed")
			wantAssembly(t, f, sample.Stream(other), "malformed")
		}
		for _, reply := range []string{"<html>Bad gateway</html>", "{}", "[]", "[1]", "null", `{"a":1,"a":2}`, "data: hello\n\n",
			strings.Repeat("[", 100_000)} {
			wantAssembly(t, f, []byte(reply), "malformed")
		}
	}
}

func TestProviderErrorTextIsNotEchoed(t *testing.T) {
	const failure = `{"error":{"message":"the key sk-123 is wrong"}}`
	for _, f := range api.Formats() {
		for _, reply := range []string{failure, string(sample.Stream(f)) + "data: " + failure} {
			if a := wantAssembly(t, f, []byte(reply), "provider_error"); strings.Contains(fmt.Sprint(a.failure), "sk-123") {
				t.Errorf("%s: %v", f, a.failure)
			}
		}
	}
}

func TestCallCountAndArgumentSizeAreLimited(t *testing.T) {
	t.Parallel()
	for _, f := range api.Formats() {
		for over, want := range []bool{true, false} {
			many := providertest.Reply{Calls: slices.Repeat([]providertest.Call{{Tool: "look", Args: "{}"}}, MaxCalls+over)}
			long := providertest.Reply{Calls: []providertest.Call{{Tool: "look", Args: `{"a":"` + strings.Repeat("x", MaxArguments-8+over) + `"}`}}}
			for _, reply := range [][]byte{many.Stream(f), long.Whole(f)} {
				if a := assemble(formats[f], reply); (a.calls != nil) != want || !want && a.failure.Code != api.TooLarge {
					t.Errorf("%s, %d over: %d calls, %v", f, over, len(a.calls), a.failure)
				}
			}
		}
	}
}

func events(all ...string) []byte { return []byte("data: " + strings.Join(all, "\n\ndata: ") + "\n\n") }

func TestChatFragmentsAreGroupedIntoCalls(t *testing.T) {
	const stop = "stop"
	for _, c := range []struct {
		want      string
		fragments []string
	}{
		{`a pay {"n":1}`, []string{`{"index":0,"id":"a","function":{"name":"pay","arguments":"{\"n\":1}"}}`,
			`{"index":0,"function":{"arguments":""}}`, stop}},
		{`a pay {"n":1}`, []string{`{"index":0,"id":"a","function":{"name":"pay","arguments":"{\"n\":1}"}}`, stop,
			`{"index":1,"id":"","function":{"name":"","arguments":""}}`}},
		{`a pay {"n":1}`, []string{`{"id":"a","function":{"name":"pay"}}`, `{"function":{"arguments":"{\"n\""}}`,
			`{"function":{"arguments":":1}"}}`, stop}},
		{`a pay {"n":1}`, []string{`{"id":"a","function":{"name":"pay","arguments":"{\"n\""}}`,
			`{"id":"a","function":{"name":"pay","arguments":":1}"}}`, stop}},
		{`a pay {"n":1}`, []string{`{"index":0,"id":"a","function":{"name":"p"}}`, `{"index":0,"function":{"name":"ay","arguments":{"n":1}}}`, stop}},
		{`a pay {}; b pay {}`, []string{`{"index":0,"id":"a","function":{"name":"pay","arguments":"{}"}}`,
			`{"index":0,"id":"b","function":{"name":"pay","arguments":"{}"}}`, stop}},
		{`call_0 pay {}; call_1 pay {}`,
			[]string{`{"function":{"name":"pay","arguments":"{}"}}`, `{"function":{"name":"pay","arguments":"{}"}}`, stop}},
		{`a pay {}; b look []`, []string{
			`{"index":0,"id":"a","function":{"name":"pay","arguments":"{"}}`, `{"index":1,"id":"b","function":{"name":"look","arguments":"["}}`,
			`{"index":0,"function":{"arguments":"}"}}`, `{"index":1,"function":{"arguments":"]"}}`, stop,
		}},
		{"unfinished", []string{`{"index":0,"id":"a","function":{"name":"pay"}}`, stop, `{"index":0,"function":{"arguments":"{}"}}`}},
		{"malformed", []string{`{"index":0,"id":"a","function":{"arguments":"{}"}}`, stop}},
		{"malformed", []string{`{"index":0,"id":"a","function":"pay"}`, stop}},
	} {
		var stream []string
		for _, fragment := range c.fragments {
			choice := `"delta":{"tool_calls":[` + fragment + `]}`
			if fragment == stop {
				choice = `"delta":{},"finish_reason":"stop"`
			}
			stream = append(stream, `{"choices":[{`+choice+`}]}`)
		}
		wantAssembly(t, api.OpenAIChat, events(append(stream, `{"choices":[],"usage":{}}`, "[DONE]")...), c.want)
	}
}

func TestSignatureIsKeptWhenFragmentsHaveNoIndex(t *testing.T) {
	stream := strings.NewReplacer(`,"index":0`, "", `,"index":1`, "", `"finish_reason":"tool_calls"`,
		`"finish_reason":"stop"`).Replace(string(sample.Stream(api.OpenAIChat)))
	got, want := wantAssembly(t, api.OpenAIChat, []byte(stream), sampleCalls), assemble(chat{}, sample.Whole(api.OpenAIChat))
	if strings.Contains(stream, "index") || canon.Text(got.messages) != canon.Text(want.messages) {
		t.Errorf("the messages are %s", canon.Text(got.messages))
	}
}

func TestCorruptedStreamsYieldNoCalls(t *testing.T) {
	for _, c := range []struct {
		format        api.Format
		from, to, why string
	}{
		{api.OpenAIChat, `"finish_reason":"tool_calls"`, `"finish_reason":"content_filter"`, "filtered"},
		{api.OpenAIChat, `"finish_reason":"tool_calls"`, `"finish_reason":"abort"`, "provider_error"},
		{api.OpenAIChat, `"finish_reason":null,"index":0`, `"finish_reason":null,"index":1`, "malformed"},
		{api.OpenAIChat, `"delta":{}`, `"delta":{"function_call":{"name":"pay"}}`, "malformed"},
		{api.OpenAIResponses, `"delta":"{}"`, `"delta":"{\"all\":true}"`, "malformed"},
		{api.OpenAIResponses, `"delta":"{}","item_id":"fc_1","output_index":3`, `"delta":"{}","item_id":"fc_9","output_index":9`, "unfinished"},
		{api.OpenAIResponses, `"status":"completed","type":"function_call"`, `"status":"incomplete","type":"function_call"`, "truncated"},
		{api.OpenAIResponses, `"call_id":"call_2",`, ``, "malformed"},
		{api.OpenAIResponses, `"error":null`, `"error":{"code":"server_error"}`, "provider_error"},
		{api.Anthropic, `"stop_reason":"tool_use"`, `"stop_reason":"refusal"`, "filtered"},
		{api.Anthropic, `"stop_reason":"tool_use"`, `"stop_reason":"stop_sequence"`, "truncated"},
		{api.Anthropic, `"stop_reason":"tool_use"`, `"stop_reason":"model_context_window_exceeded"`, "truncated"},
		{api.Anthropic, `{"index":2,"type":"content_block_stop"}`, `{"type":"ping"}`, "unfinished"},
		{api.Anthropic, `"index":3,"type":"content_block_start"`, `"index":2,"type":"content_block_start"`, "malformed"},
		{api.Anthropic, `"index":3,"type":"content_block_delta"`, `"index":2,"type":"content_block_delta"`, "malformed"},
		{api.Anthropic, `"id":"call_1",`, ``, "malformed"},
		{api.Gemini, `"STOP"`, `"SAFETY"`, "filtered"},
		{api.Gemini, `"STOP"`, `"MALFORMED_FUNCTION_CALL"`, "provider_error"},
		{api.Gemini, `"modelVersion"`, `"promptFeedback":{"blockReason":"OTHER"},"modelVersion"`, "filtered"},
		{api.Gemini, `"name":"look"`, `"name":"look","willContinue":true`, "malformed"},
	} {
		wantAssembly(t, c.format, bytes.ReplaceAll(sample.Stream(c.format), []byte(c.from), []byte(c.to)), c.why)
	}
}

// A runtime that retries after a dropped connection may leave both replies in one buffer.
func TestTwoRepliesInOneStreamAreMalformed(t *testing.T) {
	second := sample
	second.ID = "r2"
	for _, f := range api.Formats() {
		first := sample.Stream(f)
		dropped := first[:bytes.LastIndex(first[:len(first)*9/10], []byte("\n\n"))+2]
		wantAssembly(t, f, slices.Concat(first, second.Stream(f)), "malformed")
		wantAssembly(t, f, slices.Concat(dropped, second.Stream(f)), "malformed")
	}
}

func FuzzAssemble(f *testing.F) {
	for _, format := range api.Formats() {
		f.Add(sample.Whole(format))
		f.Add(sample.Stream(format))
	}
	f.Fuzz(func(t *testing.T, reply []byte) {
		for name, format := range formats {
			a := assemble(format, reply)
			encodeMessages(a.messages...)
			if a.failure != nil && (a.calls != nil || a.failure.Retry == "") {
				t.Errorf("%s: %v, with the calls %v", name, a.failure, a.calls)
			}
		}
	})
}
