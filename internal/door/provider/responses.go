package provider

import (
	"cmp"
	"maps"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// responses is OpenAI's Responses API.
type responses struct{}

var responsesEnds = map[string]api.Code{
	"completed": "", "incomplete": api.Truncated, "max_output_tokens": api.Truncated, "max_messages": api.Truncated,
	"content_filter": api.Filtered, "queued": api.Unfinished, "in_progress": api.Unfinished,
}

func (responses) define(tools []tool) (all []any) {
	for _, t := range tools {
		schema, isStrict := strict(t.input)
		all = append(all, t.define(canon.Object{"type": "function", "parameters": schema, "strict": isStrict}))
	}
	return all
}

func (responses) whole(a *assembly, reply canon.Object) {
	a.names(a.event(reply), "id", "model")
	a.expect(reply["output"] != nil || reply["status"] != nil, "output")
	a.ends(cmp.Or(a.text(a.object(reply, "incomplete_details"), "reason"), a.text(reply, "status")), responsesEnds)
	for _, item := range a.objects(reply, "output") {
		a.messages = append(a.messages, item)
		if item["type"] != "function_call" {
			continue
		}
		a.ends(cmp.Or(a.text(item, "status"), "completed"), responsesEnds)
		if a.text(item, "call_id") == "" {
			a.fail(api.Malformed, "a function_call has no call_id")
		}
		a.calls = append(a.calls, call{a.text(item, "call_id"), a.text(item, "name"), takeArguments(item)})
	}
}

// stream takes the calls from the last event, which repeats the reply. The runtime has seen the fragments, so they must agree.
func (r responses) stream(a *assembly, events []canon.Object) {
	var final canon.Object
	var done []any
	var seen bool
	streamed := streamedCalls{byID: map[string]*streamedCall{}, byIndex: map[canon.Number]*streamedCall{}}
	for _, event := range events {
		response, item := a.object(event, "response"), a.object(event, "item")
		index := field[canon.Number](a, event, "output_index")
		a.names(response, "id", "model")
		a.single(seen && event["type"] == "response.created")
		seen = seen || response != nil
		switch event["type"] {
		case "response.output_item.added":
			if item["type"] == "function_call" {
				streamed.begin(a.text(item, "id"), index).callID = a.text(item, "call_id")
			}
		case "response.function_call_arguments.delta":
			streamed.find(a.text(event, "item_id"), index).arguments.WriteString(a.text(event, "delta"))
		case "response.output_item.done":
			done = append(done, item)
		case "response.completed", "response.incomplete", "response.failed":
			a.single(final != nil)
			final = response
		}
	}
	a.expect(seen, "event with a response")
	if final == nil {
		a.ends("", nil)
		return
	} else if len(a.objects(final, "output")) == 0 { // some servers do not repeat the items
		final["output"] = done
	}
	var items []canon.Object
	for _, item := range a.objects(final, "output") {
		items = append(items, maps.Clone(item)) // whole replaces arguments that are not JSON
	}
	r.whole(a, final)
	streamed.compare(a, items)
}

func (responses) results(calls []api.ToolCall) (all []any) {
	for _, c := range calls {
		all = append(all, canon.Object{"type": "function_call_output", "call_id": c.ID, "output": c.Result})
	}
	return all
}

// say gives the type, which the API does not need and OpenAI's Go SDK does.
func (responses) say(words string) any {
	return canon.Object{"type": "message", "role": "user", "content": words}
}
