package provider

import (
	"cmp"
	"maps"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// responses is OpenAI's Responses API.
type responses struct{}

var responsesFinishReasons = map[string]api.Code{
	"completed": "", "incomplete": api.Truncated, "max_output_tokens": api.Truncated, "max_messages": api.Truncated,
	"content_filter": api.Filtered, "queued": api.Unfinished, "in_progress": api.Unfinished,
}

func (responses) toolDefinitions(tools []tool) (all []any) {
	for _, t := range tools {
		schema, isStrict := strict(t.input)
		all = append(all, t.definition(canon.Object{"type": "function", "parameters": schema, "strict": isStrict}))
	}
	return all
}

func (responses) parseWhole(a *assembly, reply canon.Object) {
	a.setIDAndModel(a.event(reply), "id", "model")
	a.expect(reply["output"] != nil || reply["status"] != nil, "output")
	a.checkFinishReason(cmp.Or(a.text(a.object(reply, "incomplete_details"), "reason"), a.text(reply, "status")), responsesFinishReasons)
	for _, item := range a.objects(reply, "output") {
		a.messages = append(a.messages, item)
		if item["type"] != "function_call" {
			continue
		}
		a.checkFinishReason(cmp.Or(a.text(item, "status"), "completed"), responsesFinishReasons)
		if a.text(item, "call_id") == "" {
			a.fail(api.Malformed, "a function_call has no call_id")
		}
		a.calls = append(a.calls, call{a.text(item, "call_id"), a.text(item, "name"), takeArguments(item)})
	}
}

// parseStream takes the calls from the final event, which repeats the whole reply. The runtime has seen the fragments,
// so they must agree with it.
func (r responses) parseStream(a *assembly, events []canon.Object) {
	var final canon.Object
	var done []any
	var seen bool
	streamed := streamedCalls{byID: map[string]*streamedCall{}, byIndex: map[canon.Number]*streamedCall{}}
	for _, event := range events {
		response, item := a.object(event, "response"), a.object(event, "item")
		index := field[canon.Number](a, event, "output_index")
		a.setIDAndModel(response, "id", "model")
		a.rejectSecondReply(seen && event["type"] == "response.created")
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
			a.rejectSecondReply(final != nil)
			final = response
		}
	}
	a.expect(seen, "event with a response")
	if final == nil {
		a.checkFinishReason("", nil)
		return
	}
	if len(a.objects(final, "output")) == 0 { // some servers do not repeat the items
		final["output"] = done
	}
	var items []canon.Object
	for _, item := range a.objects(final, "output") {
		items = append(items, maps.Clone(item)) // parseWhole replaces arguments that are not JSON
	}
	r.parseWhole(a, final)
	streamed.compare(a, items)
}

func (responses) resultMessages(calls []api.ToolCall) (all []any) {
	for _, c := range calls {
		all = append(all, canon.Object{"type": "function_call_output", "call_id": c.ID, "output": c.Result})
	}
	return all
}

// userMessage includes the type, which the API does not require but OpenAI's Go SDK does.
func (responses) userMessage(text string) any {
	return canon.Object{"type": "message", "role": "user", "content": text}
}

// streamedCalls collects the argument fragments of a Responses stream. Some servers give an item a new id in each
// event, so a fragment with an unknown item id belongs to the latest call at its output index.
type streamedCalls struct {
	all     []*streamedCall
	byID    map[string]*streamedCall
	byIndex map[canon.Number]*streamedCall
}

type streamedCall struct {
	id, callID string
	arguments  strings.Builder
}

func (s *streamedCalls) begin(id string, index canon.Number) *streamedCall {
	call := &streamedCall{id: id}
	s.all, s.byID[id], s.byIndex[index] = append(s.all, call), call, call
	return call
}

func (s *streamedCalls) find(id string, index canon.Number) *streamedCall {
	if call := s.byID[id]; call != nil && id != "" {
		return call
	}
	if call := s.byIndex[index]; call != nil && index != "" {
		return call
	}
	return s.begin(id, index)
}

// compare fails unless each streamed call is among the final items, with the same arguments.
func (s *streamedCalls) compare(a *assembly, items []canon.Object) {
	byID, byCallID := map[string]canon.Object{}, map[string]canon.Object{}
	for _, item := range items {
		byID[a.text(item, "id")], byCallID[a.text(item, "call_id")] = item, item
	}
	delete(byID, "")
	delete(byCallID, "")
	for _, call := range s.all {
		if call.id == "" && call.callID == "" { // without an id it cannot be matched to an item
			continue
		}
		item := byID[call.id]
		if item == nil {
			item = byCallID[call.callID]
		}
		pieces := string(argumentText(call.arguments.String()))
		if item == nil {
			a.fail(api.Unfinished, "a streamed call is missing from the final response")
		} else if pieces != "" && pieces != string(argumentText(item["arguments"])) {
			a.fail(api.Malformed, "the fragments of %.60q do not match its final arguments", call.id)
		}
	}
}
