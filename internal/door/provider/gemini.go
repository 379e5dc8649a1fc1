package provider

import (
	"cmp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// gemini is Google's generateContent.
type gemini struct{}

var geminiEnds = map[string]api.Code{
	"STOP": "", "MAX_TOKENS": api.Truncated, "SAFETY": api.Filtered, "RECITATION": api.Filtered,
	"BLOCKLIST": api.Filtered, "PROHIBITED_CONTENT": api.Filtered, "SPII": api.Filtered, "MODEL_ARMOR": api.Filtered,
	"LANGUAGE": api.Filtered, "ESCALATION": api.Filtered, "PUP_LIMITED_DISABLED": api.Filtered,
	"IMAGE_SAFETY": api.Filtered, "IMAGE_PROHIBITED_CONTENT": api.Filtered, "IMAGE_RECITATION": api.Filtered,
	"CONTINUATION": api.Truncated, "TOO_MANY_TOOL_CALLS": api.TooLarge, "MISSING_THOUGHT_SIGNATURE": api.Malformed,
}

func (gemini) define(tools []tool) []any {
	var all []any
	for _, t := range tools {
		all = append(all, t.define(canon.Object{"parametersJsonSchema": portable(t.input)}))
	}
	if all == nil {
		return nil
	}
	return []any{canon.Object{"functionDeclarations": all}}
}

func (g gemini) whole(a *assembly, reply canon.Object) { g.stream(a, []canon.Object{reply}) }

// stream joins plain texts. Any other part stays as it came, since a signature belongs to its part.
func (g gemini) stream(a *assembly, events []canon.Object) {
	var parts []any
	var words *growing
	var seen, ended bool
	for _, event := range events {
		a.names(event, "responseId", "modelVersion")
		if a.object(event, "promptFeedback")["blockReason"] != nil {
			a.fail(api.Filtered, "the provider blocked the prompt")
		}
		a.single(cmp.Or(a.text(event, "responseId"), a.id) != a.id)
		candidate := a.only(event, "candidates")
		seen = seen || candidate != nil
		for _, part := range a.objects(a.object(candidate, "content"), "parts") {
			switch text, isText := part["text"].(string); {
			case !isText || len(part) > 1:
				parts, words = append(parts, part), nil
			case words != nil:
				words.add("text", text)
			case text != "":
				parts, words = append(parts, part), grow(part)
			}
			if made := a.object(part, "functionCall"); made != nil {
				g.take(a, made)
				ended = false // what comes after an end needs an end of its own
			}
		}
		if reason := a.text(candidate, "finishReason"); reason != "" && reason != "FINISH_REASON_UNSPECIFIED" {
			a.ends(reason, geminiEnds)
			ended = true
		}
	}
	a.expect(seen, "candidates")
	if !ended {
		a.ends("", nil)
	}
	if parts != nil {
		a.messages = []any{canon.Object{"role": "model", "parts": parts}}
	}
}

func (gemini) take(a *assembly, made canon.Object) {
	if made["partialArgs"] != nil || made["willContinue"] == true {
		a.fail(api.Malformed, "a functionCall comes in parts; turn streamFunctionCallArguments off")
	}
	a.calls = append(a.calls, call{a.text(made, "id"), a.text(made, "name"), spelled(made["args"])})
}

func (gemini) results(calls []api.ToolCall) []any {
	var parts []any
	for _, c := range calls {
		key := "error"
		if c.OK {
			key = "output"
		}
		response := canon.Object{"name": c.Tool, "response": canon.Object{key: c.Result}}
		if c.ID != "" {
			response["id"] = c.ID
		}
		parts = append(parts, canon.Object{"functionResponse": response})
	}
	return []any{canon.Object{"role": "user", "parts": parts}}
}

func (gemini) say(words string) any {
	return canon.Object{"role": "user", "parts": []any{canon.Object{"text": words}}}
}
