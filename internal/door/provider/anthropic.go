package provider

import (
	"cmp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// anthropic is Anthropic's Messages API.
type anthropic struct{}

var anthropicFinishReasons = map[string]api.Code{
	"tool_use": "", "end_turn": "", "pause_turn": "", "compaction": "", "stop_sequence": "",
	"max_tokens": api.Truncated, "server_timeout": api.Truncated, "model_context_window_exceeded": api.Truncated, "refusal": api.Filtered,
}

func (anthropic) toolDefinitions(tools []tool) (all []any) {
	for _, t := range tools {
		all = append(all, t.definition(canon.Object{"input_schema": withSafeKeys(portable(t.input))}))
	}
	return all
}

func (f anthropic) parseWhole(a *assembly, reply canon.Object) {
	a.setIDAndModel(reply, "id", "model")
	a.expect(reply["content"] != nil, "content")
	var blocks []*partialObject
	for _, block := range a.objects(reply, "content") {
		blocks = append(blocks, newPartialObject(block))
	}
	f.addBlocks(a, blocks, a.text(reply, "stop_reason"))
	if a.objects(reply, "incomplete_content") != nil {
		a.fail(api.Truncated, incompleteBlock)
	}
}

// partialJSON is the field in which the fragments of a block's input accumulate.
const partialJSON = "partial_json"

const incompleteBlock = "the reply was cut off inside a block"

func (anthropic) addBlocks(a *assembly, blocks []*partialObject, reason string) {
	a.checkFinishReason(reason, anthropicFinishReasons)
	a.paused = reason == "pause_turn" || reason == "compaction"
	var content []any
	for _, g := range afterFallback(a, blocks) {
		block, arguments := g.fields, argumentText(g.fields[partialJSON])
		if len(arguments) == 0 {
			arguments = argumentText(block["input"])
		}
		if isObject(arguments) {
			block["input"], _ = canon.Parse(arguments)
		} else if len(arguments) > 0 { // the call will be refused, but Anthropic requires an object when it is sent back
			block["input"] = canon.Object{}
		}
		delete(block, partialJSON)
		if block["type"] == "tool_use" {
			if a.text(block, "id") == "" {
				a.fail(api.Malformed, "a tool_use has no id")
			}
			a.calls = append(a.calls, call{a.text(block, "id"), a.text(block, "name"), arguments})
		}
		if block["type"] != "text" || block["text"] != "" { // Anthropic rejects an empty text block when it is sent back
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

func (f anthropic) parseStream(a *assembly, events []canon.Object) {
	var blocks []*partialObject
	var reason string
	var begun, ended, incomplete bool
	open := map[canon.Number]*partialObject{}
	for _, event := range events {
		index, delta := field[canon.Number](a, event, "index"), a.object(event, "delta")
		switch event["type"] {
		case "message_start":
			a.rejectSecondReply(begun)
			begun = true
			a.setIDAndModel(a.object(event, "message"), "id", "model")
			for _, block := range a.objects(a.object(event, "message"), "content") {
				blocks = append(blocks, newPartialObject(block))
			}
		case "content_block_start":
			block := a.object(event, "content_block")
			if block == nil || ended || index != canon.Int(int64(len(blocks))) {
				a.fail(api.Malformed, "content block %.20q is out of order or missing", index)
				return
			}
			if block["type"] == "fallback" { // abandon the blocks that the previous model left unfinished
				clear(open)
				incomplete = false
			}
			open[index] = newPartialObject(block)
			blocks = append(blocks, open[index])
		case "content_block_delta":
			f.applyDelta(a, open[index], delta)
		case "content_block_stop":
			if at := slices.Index(blocks, open[index]); at >= 0 && event["incomplete"] == true { // the next block reuses its index
				blocks, incomplete = blocks[:at], true
			}
			delete(open, index)
		case "message_delta":
			if stop := a.text(delta, "stop_reason"); stop != "" {
				reason = stop
				a.checkFinishReason(reason, anthropicFinishReasons)
			}
		case "message_stop":
			ended = true
		}
	}
	a.expect(begun, "message_start")
	if !ended || len(open) > 0 {
		a.fail(api.Unfinished, "the stream ends before the end of its blocks and its message_stop")
	}
	f.addBlocks(a, blocks, reason)
	if incomplete {
		a.fail(api.Truncated, incompleteBlock)
	}
}

func (anthropic) applyDelta(a *assembly, block *partialObject, delta canon.Object) {
	if delta["type"] == "input_json_delta" && a.text(delta, partialJSON) == "" {
		return
	}
	if block == nil {
		a.fail(api.Malformed, "a delta refers to a content block that is not open")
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

func (anthropic) resultMessages(calls []api.ToolCall) []any {
	var content []any
	for _, c := range calls {
		content = append(content, canon.Object{
			"type": "tool_result", "tool_use_id": c.ID, "is_error": !c.OK, "content": []any{canon.Object{"type": "text", "text": c.Result}},
		})
	}
	return []any{canon.Object{"role": "user", "content": content}}
}

func (anthropic) userMessage(text string) any {
	return canon.Object{"role": "user", "content": []any{canon.Object{"type": "text", "text": text}}}
}

// afterFallback drops the blocks that Anthropic abandons when one model declines and another takes over: the calls and
// the thinking before the last fallback block. It keeps text, and any call that Anthropic has run and answered itself.
func afterFallback(a *assembly, blocks []*partialObject) (kept []*partialObject) {
	last, answered := -1, map[string]bool{}
	for n, block := range blocks {
		if block.fields["type"] == "fallback" {
			last = n
			a.model = cmp.Or(a.text(a.object(block.fields, "to"), "model"), a.model)
		}
		answered[a.text(block.fields, "tool_use_id")] = true
	}
	for n, block := range blocks {
		kind := a.text(block.fields, "type")
		abandoned := slices.Contains([]string{"tool_use", "thinking", "redacted_thinking", "connector_text"}, kind) ||
			strings.HasSuffix(kind, "_tool_use") && !answered[a.text(block.fields, "id")]
		if n > last || !abandoned {
			kept = append(kept, block)
		}
	}
	return kept
}
