package provider

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// chat is OpenAI's Chat Completions API, including the variations of the many servers that imitate it.
type chat struct{}

var chatFinishReasons = map[string]api.Code{
	"stop": "", "tool_calls": "", "function_call": "", "length": api.Truncated, "content_filter": api.Filtered,
	"eos": "", "eos_token": "", "model_length": api.Truncated, // Together's, Hugging Face's and Mistral's
}

func (chat) toolDefinitions(tools []tool) (all []any) {
	for _, t := range tools {
		schema, isStrict := strict(t.input)
		all = append(all, canon.Object{"type": "function", "function": t.definition(canon.Object{"parameters": schema, "strict": isStrict})})
	}
	return all
}

func (c chat) parseWhole(a *assembly, reply canon.Object) {
	a.setIDAndModel(reply, "id", "model")
	choice := a.onlyChoice(reply, "choices")
	message := a.object(choice, "message")
	a.expect(message != nil, "choices with a message")
	a.checkFinishReason(a.text(choice, "finish_reason"), chatFinishReasons)
	if message != nil {
		c.addMessage(a, message)
	}
}

func (chat) addMessage(a *assembly, message canon.Object) {
	if message["function_call"] != nil {
		a.fail(api.Malformed, "the reply has a function_call; offer the model tools, not functions")
	}
	calls := a.objects(message, "tool_calls")
	for n, toolCall := range calls {
		toolCall["type"] = cmp.Or(a.text(toolCall, "type"), "function")
		if toolCall["type"] != "function" {
			continue // Doorsill offers only function tools
		}
		id, function := cmp.Or(a.text(toolCall, "id"), fmt.Sprint("call_", n)), a.object(toolCall, "function")
		toolCall["id"] = id // a result must name its call
		a.calls = append(a.calls, call{id, a.text(function, "name"), takeArguments(function)})
	}
	if calls == nil {
		delete(message, "tool_calls") // the provider rejects an empty list when it is sent back
	}
	a.messages = []any{message}
}

func (c chat) parseStream(a *assembly, events []canon.Object) {
	message := newPartialObject(canon.Object{"role": "assistant", "content": nil})
	calls := fragments{byIndex: map[canon.Number]*partialCall{}, byID: map[string]*partialCall{}}
	var seen, ended bool
	for _, event := range events {
		a.setIDAndModel(event, "id", "model")
		choice := a.onlyChoice(event, "choices")
		seen = seen || choice["delta"] != nil
		// Some servers give each chunk a new id, and some repeat the role, so only both together mean a second reply.
		a.rejectSecondReply(calls.all != nil && a.object(choice, "delta")["role"] != nil && cmp.Or(a.text(event, "id"), a.id) != a.id)
		for key, value := range a.object(choice, "delta") {
			if key != "role" && key != "tool_calls" {
				message.merge(key, value)
			}
		}
		for _, fragment := range a.objects(a.object(choice, "delta"), "tool_calls") {
			hasContent := calls.add(a, fragment)
			if hasContent {
				ended = false // a call after a finish reason needs another finish reason
			}
		}
		if reason := a.text(choice, "finish_reason"); reason != "" {
			a.checkFinishReason(reason, chatFinishReasons)
			ended = true
		}
	}
	a.expect(seen, "choices with a delta")
	if !ended {
		a.checkFinishReason("", nil)
	}
	message.fields["tool_calls"] = calls.all
	c.addMessage(a, message.fields)
}

// fragments groups the fragments of a stream into tool calls. Some servers give no index, or the same index to every
// call.
type fragments struct {
	all []any
	// byIndex has the latest call at each index. The key "" has the latest call of all.
	byIndex map[canon.Number]*partialCall
	// byID has the calls that have an id.
	byID map[string]*partialCall
}

type partialCall struct {
	call     canon.Object
	function *partialObject
}

// add adds a fragment to its call, and reports whether it had a name or arguments.
func (f *fragments) add(a *assembly, fragment canon.Object) bool {
	index, id, function := field[canon.Number](a, fragment, "index"), a.text(fragment, "id"), a.object(fragment, "function")
	name, piece := a.text(function, "name"), ""
	if arguments := function["arguments"]; arguments != nil {
		piece = canon.Text(arguments)
	}
	to := f.byIndex[index]
	if index == "" && f.byID[id] != nil {
		to = f.byID[id]
	}
	if to == nil && id+name+piece == "" && len(f.all) > 0 {
		return false
	}
	if to == nil || name != "" && to.followedBy(index != "", id, name, piece) {
		to = &partialCall{canon.Object{}, newPartialObject(canon.Object{"name": "", "arguments": ""})}
		to.call["function"], f.all = to.function.fields, append(f.all, to.call)
	}
	f.byIndex[index], f.byIndex[""] = to, to
	if id != "" && to.call["id"] == nil {
		to.call["id"], f.byID[id] = id, to
	}
	for key, value := range fragment { // keep extra fields, such as a signature
		if key != "index" && key != "id" && key != "function" && value != nil && value != "" {
			to.call[key] = value
		}
	}
	if name != to.function.fields["name"] {
		to.function.add("name", name)
	}
	if to.function.fields["arguments"] == "{}" && strings.HasPrefix(strings.TrimSpace(piece), "{") { // some servers open a call with {}
		to.function.reset("arguments")
	}
	to.function.add("arguments", piece)
	return name+piece != ""
}

// followedBy reports whether a fragment that has a name starts a new call instead of continuing this one.
func (f *partialCall) followedBy(indexed bool, id, name, piece string) bool {
	was, arguments := f.function.fields["name"], f.function.fields["arguments"].(string)
	return id != "" && f.call["id"] != nil && id != f.call["id"] ||
		name != was && was != "" && (!indexed || arguments != "") ||
		strings.HasSuffix(arguments, "}") && strings.HasPrefix(piece, "{") && !indexed
}

func (chat) resultMessages(calls []api.ToolCall) (all []any) {
	for _, c := range calls {
		all = append(all, canon.Object{"role": "tool", "tool_call_id": c.ID, "content": c.Result})
	}
	return all
}

func (chat) userMessage(text string) any { return canon.Object{"role": "user", "content": text} }
