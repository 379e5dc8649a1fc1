package provider

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// chat is OpenAI's Chat Completions, as the many servers that copy it speak it.
type chat struct{}

var chatEnds = map[string]api.Code{
	"stop": "", "tool_calls": "", "function_call": "", "length": api.Truncated, "content_filter": api.Filtered,
	"eos": "", "eos_token": "", "model_length": api.Truncated, // Together's, Hugging Face's and Mistral's
}

func (chat) define(tools []tool) (all []any) {
	for _, t := range tools {
		schema, isStrict := strict(t.input)
		all = append(all, canon.Object{"type": "function", "function": t.define(canon.Object{"parameters": schema, "strict": isStrict})})
	}
	return all
}

func (c chat) whole(a *assembly, reply canon.Object) {
	a.names(reply, "id", "model")
	choice := a.only(reply, "choices")
	message := a.object(choice, "message")
	a.expect(message != nil, "choices with a message")
	a.ends(a.text(choice, "finish_reason"), chatEnds)
	if message != nil {
		c.take(a, message)
	}
}

func (chat) take(a *assembly, message canon.Object) {
	if message["function_call"] != nil {
		a.fail(api.Malformed, "the reply has a function_call; offer the model tools, not functions")
	}
	calls := a.objects(message, "tool_calls")
	for n, made := range calls {
		made["type"] = cmp.Or(a.text(made, "type"), "function")
		if made["type"] != "function" {
			continue // no tool of ours is of that type
		}
		id, function := cmp.Or(a.text(made, "id"), fmt.Sprint("call_", n)), a.object(made, "function")
		made["id"] = id // a result must name its call
		a.calls = append(a.calls, call{id, a.text(function, "name"), takeArguments(function)})
	}
	if calls == nil {
		delete(message, "tool_calls") // an empty list is refused on the way back
	}
	a.messages = []any{message}
}

func (c chat) stream(a *assembly, events []canon.Object) {
	message, calls := grow(canon.Object{"role": "assistant", "content": nil}), fragments{at: map[canon.Number]*fragmented{}, byID: map[string]*fragmented{}}
	var seen, ended bool
	for _, event := range events {
		a.names(event, "id", "model")
		choice := a.only(event, "choices")
		seen = seen || choice["delta"] != nil
		// Some servers give each chunk an id of its own, and some repeat the role, so neither alone begins a reply.
		a.single(calls.all != nil && a.object(choice, "delta")["role"] != nil && cmp.Or(a.text(event, "id"), a.id) != a.id)
		for key, value := range a.object(choice, "delta") {
			if key != "role" && key != "tool_calls" {
				message.merge(key, value)
			}
		}
		for _, fragment := range a.objects(a.object(choice, "delta"), "tool_calls") {
			if calls.add(a, fragment) {
				ended = false // what comes after an end needs an end of its own
			}
		}
		if reason := a.text(choice, "finish_reason"); reason != "" {
			a.ends(reason, chatEnds)
			ended = true
		}
	}
	a.expect(seen, "choices with a delta")
	if !ended {
		a.ends("", nil)
	}
	message.fields["tool_calls"] = calls.all
	c.take(a, message.fields)
}

// fragments sorts the pieces of tool calls. Some servers give no index, or the same one to every call.
type fragments struct {
	all []any
	// at has the latest call at each index, and at none.
	at map[canon.Number]*fragmented
	// byID has those that came with an id.
	byID map[string]*fragmented
}

type fragmented struct {
	call     canon.Object
	function *growing
}

// add reports whether a fragment had a name or arguments.
func (f *fragments) add(a *assembly, fragment canon.Object) bool {
	index, id, function := field[canon.Number](a, fragment, "index"), a.text(fragment, "id"), a.object(fragment, "function")
	name, piece := a.text(function, "name"), ""
	if arguments := function["arguments"]; arguments != nil {
		piece = canon.Text(arguments)
	}
	to := f.at[index]
	if index == "" && f.byID[id] != nil {
		to = f.byID[id]
	}
	if to == nil && id+name+piece == "" && len(f.all) > 0 {
		return false
	} else if to == nil || name != "" && to.followedBy(index != "", id, name, piece) {
		to = &fragmented{canon.Object{}, grow(canon.Object{"name": "", "arguments": ""})}
		to.call["function"], f.all = to.function.fields, append(f.all, to.call)
	}
	f.at[index], f.at[""] = to, to
	if id != "" && to.call["id"] == nil {
		to.call["id"], f.byID[id] = id, to
	}
	for key, value := range fragment { // such as a signature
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

// followedBy reports whether a fragment that has a name begins another call.
func (f *fragmented) followedBy(indexed bool, id, name, piece string) bool {
	was, arguments := f.function.fields["name"], f.function.fields["arguments"].(string)
	return id != "" && f.call["id"] != nil && id != f.call["id"] ||
		name != was && was != "" && (!indexed || arguments != "") ||
		strings.HasSuffix(arguments, "}") && strings.HasPrefix(piece, "{") && !indexed
}

func (chat) results(calls []api.ToolCall) (all []any) {
	for _, c := range calls {
		all = append(all, canon.Object{"role": "tool", "tool_call_id": c.ID, "content": c.Result})
	}
	return all
}

func (chat) say(words string) any { return canon.Object{"role": "user", "content": words} }
