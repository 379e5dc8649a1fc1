package provider

import (
	"cmp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// gemini is Google's generateContent.
type gemini struct{}

var geminiFinishReasons = map[string]api.Code{
	"STOP": "", "MAX_TOKENS": api.Truncated, "SAFETY": api.Filtered, "RECITATION": api.Filtered,
	"BLOCKLIST": api.Filtered, "PROHIBITED_CONTENT": api.Filtered, "SPII": api.Filtered, "MODEL_ARMOR": api.Filtered,
	"LANGUAGE": api.Filtered, "ESCALATION": api.Filtered, "PUP_LIMITED_DISABLED": api.Filtered,
	"IMAGE_SAFETY": api.Filtered, "IMAGE_PROHIBITED_CONTENT": api.Filtered, "IMAGE_RECITATION": api.Filtered,
	"CONTINUATION": api.Truncated, "TOO_MANY_TOOL_CALLS": api.TooLarge, "MISSING_THOUGHT_SIGNATURE": api.Malformed,
}

func (gemini) toolDefinitions(tools []tool) []any {
	var all []any
	for _, t := range tools {
		all = append(all, t.definition(canon.Object{"parametersJsonSchema": portable(t.input)}))
	}
	if all == nil {
		return nil
	}
	return []any{canon.Object{"functionDeclarations": all}}
}

func (g gemini) parseWhole(a *assembly, reply canon.Object) { g.parseStream(a, []canon.Object{reply}) }

// parseStream joins consecutive plain text parts. It leaves every other part unchanged, because a signature belongs to
// its part.
func (g gemini) parseStream(a *assembly, events []canon.Object) {
	var parts []any
	var textPart *partialObject
	var seen, ended bool
	for _, event := range events {
		a.setIDAndModel(event, "responseId", "modelVersion")
		if a.object(event, "promptFeedback")["blockReason"] != nil {
			a.fail(api.Filtered, "the provider blocked the prompt")
		}
		a.rejectSecondReply(cmp.Or(a.text(event, "responseId"), a.id) != a.id)
		candidate := a.onlyChoice(event, "candidates")
		seen = seen || candidate != nil
		for _, part := range a.objects(a.object(candidate, "content"), "parts") {
			switch text, isText := part["text"].(string); {
			case !isText || len(part) > 1:
				parts, textPart = append(parts, part), nil
			case textPart != nil:
				textPart.add("text", text)
			case text != "":
				parts, textPart = append(parts, part), newPartialObject(part)
			}
			if toolCall := a.object(part, "functionCall"); toolCall != nil {
				g.addCall(a, toolCall)
				ended = false // a call after a finish reason needs another finish reason
			}
		}
		if reason := a.text(candidate, "finishReason"); reason != "" && reason != "FINISH_REASON_UNSPECIFIED" {
			a.checkFinishReason(reason, geminiFinishReasons)
			ended = true
		}
	}
	a.expect(seen, "candidates")
	if !ended {
		a.checkFinishReason("", nil)
	}
	if parts != nil {
		a.messages = []any{canon.Object{"role": "model", "parts": parts}}
	}
}

func (gemini) addCall(a *assembly, toolCall canon.Object) {
	if toolCall["partialArgs"] != nil || toolCall["willContinue"] == true {
		a.fail(api.Malformed, "a functionCall comes in parts; turn streamFunctionCallArguments off")
	}
	a.calls = append(a.calls, call{a.text(toolCall, "id"), a.text(toolCall, "name"), argumentText(toolCall["args"])})
}

func (gemini) resultMessages(calls []api.ToolCall) []any {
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

func (gemini) userMessage(text string) any {
	return canon.Object{"role": "user", "parts": []any{canon.Object{"text": text}}}
}
