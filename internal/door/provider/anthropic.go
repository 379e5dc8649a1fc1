package provider

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// anthropic is Anthropic's Messages API.
type anthropic struct{}

var anthropicEnds = map[string]api.Code{
	"tool_use": "", "end_turn": "", "pause_turn": "", "compaction": "", "stop_sequence": "",
	"max_tokens": api.Truncated, "server_timeout": api.Truncated, "model_context_window_exceeded": api.Truncated, "refusal": api.Filtered,
}

func (anthropic) define(tools []tool) (all []any) {
	for _, t := range tools {
		all = append(all, t.define(canon.Object{"input_schema": withSafeKeys(portable(t.input))}))
	}
	return all
}

func (f anthropic) whole(a *assembly, reply canon.Object) {
	a.names(reply, "id", "model")
	a.expect(reply["content"] != nil, "content")
	var blocks []*growing
	for _, block := range a.objects(reply, "content") {
		blocks = append(blocks, grow(block))
	}
	f.take(a, blocks, a.text(reply, "stop_reason"))
	if a.objects(reply, "incomplete_content") != nil {
		a.fail(api.Truncated, incompleteBlock)
	}
}

// partial is where a block's input grows as text.
const partial = "partial_json"

const incompleteBlock = "the reply was cut off inside a block"

func (anthropic) take(a *assembly, blocks []*growing, reason string) {
	a.ends(reason, anthropicEnds)
	a.paused = reason == "pause_turn" || reason == "compaction"
	var content []any
	for _, g := range afterFallback(a, blocks) {
		block, arguments := g.fields, spelled(g.fields[partial])
		if len(arguments) == 0 {
			arguments = spelled(block["input"])
		}
		if isObject(arguments) {
			block["input"], _ = canon.Parse(arguments)
		} else if len(arguments) > 0 { // the call is refused, but an input must be an object on the way back
			block["input"] = canon.Object{}
		}
		delete(block, partial)
		if block["type"] == "tool_use" {
			if a.text(block, "id") == "" {
				a.fail(api.Malformed, "a tool_use has no id")
			}
			a.calls = append(a.calls, call{a.text(block, "id"), a.text(block, "name"), arguments})
		}
		if block["type"] != "text" || block["text"] != "" { // an empty text is refused on the way back
			content = append(content, block)
		}
	}
	if reason == "stop_sequence" && a.calls != nil {
		a.fail(api.Truncated, "the reply was cut off (stop_sequence)")
	}
	if content != nil {
		a.messages = []any{canon.Object{"role": "assistant", "content": content}}
	}
}

func (f anthropic) stream(a *assembly, events []canon.Object) {
	var blocks []*growing
	var reason string
	var begun, ended, incomplete bool
	open := map[canon.Number]*growing{}
	for _, event := range events {
		index, delta := field[canon.Number](a, event, "index"), a.object(event, "delta")
		switch event["type"] {
		case "message_start":
			a.single(begun)
			begun = true
			a.names(a.object(event, "message"), "id", "model")
			for _, block := range a.objects(a.object(event, "message"), "content") {
				blocks = append(blocks, grow(block))
			}
		case "content_block_start":
			block := a.object(event, "content_block")
			if block == nil || ended || index != canon.Int(int64(len(blocks))) {
				a.fail(api.Malformed, "content block %.20q begins out of turn, or is missing", index)
				return
			}
			if block["type"] == "fallback" { // what the model before it left unfinished is given up
				clear(open)
				incomplete = false
			}
			open[index] = grow(block)
			blocks = append(blocks, open[index])
		case "content_block_delta":
			f.add(a, open[index], delta)
		case "content_block_stop":
			if at := slices.Index(blocks, open[index]); at >= 0 && event["incomplete"] == true { // the next block takes its index
				blocks, incomplete = blocks[:at], true
			}
			delete(open, index)
		case "message_delta":
			if stop := a.text(delta, "stop_reason"); stop != "" {
				reason = stop
				a.ends(reason, anthropicEnds)
			}
		case "message_stop":
			ended = true
		}
	}
	a.expect(begun, "message_start")
	if !ended || len(open) > 0 {
		a.fail(api.Unfinished, "the stream breaks off before the end of its blocks and its message_stop")
	}
	f.take(a, blocks, reason)
	if incomplete {
		a.fail(api.Truncated, incompleteBlock)
	}
}

func (anthropic) add(a *assembly, block *growing, delta canon.Object) {
	if delta["type"] == "input_json_delta" && a.text(delta, partial) == "" {
		return
	} else if block == nil {
		a.fail(api.Malformed, "a delta is for no content block that is open")
		return
	}
	for key, value := range delta {
		switch key {
		case "type":
		case "citation":
			block.merge("citations", []any{value})
		default:
			block.merge(key, value)
		}
	}
}

func (anthropic) results(calls []api.ToolCall) []any {
	var content []any
	for _, c := range calls {
		content = append(content, canon.Object{
			"type": "tool_result", "tool_use_id": c.ID, "is_error": !c.OK, "content": []any{canon.Object{"type": "text", "text": c.Result}},
		})
	}
	return []any{canon.Object{"role": "user", "content": content}}
}

func (anthropic) say(words string) any {
	return canon.Object{"role": "user", "content": []any{canon.Object{"type": "text", "text": words}}}
}
