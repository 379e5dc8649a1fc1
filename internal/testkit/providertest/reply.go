// Package providertest is a fake language model. [Reply] encodes a scripted reply in each provider's format, and
// [Serve] serves replies on loopback. It shares no code with the provider door, which it is used to test.
package providertest

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Signature is the reasoning signature in every reply that has tool calls. It is base64, as Gemini requires.
const Signature = "c2lnbmVkIGJ5IHRoZSBtb2RlbA=="

// ModelName is the model of every reply.
const ModelName = "scripted-1"

// Call is a tool call, with its arguments as JSON text. Calls get the ids call_1, call_2 and so on.
type Call struct{ Tool, Args string }

// Reply is what a model says in one turn.
type Reply struct {
	ID, Text string
	Calls    []Call
	// Cut makes the reply end as if it had reached the token limit.
	Cut bool

	// earlier counts the calls in the script's earlier replies. It keeps ids unique, because a framework may reject an
	// id that it has seen.
	earlier int
}

type object = map[string]any

// Whole is the reply as one JSON document.
func (r Reply) Whole(f api.Format) []byte {
	whole, _ := r.encode(f)
	return canon.Encode(whole)
}

// Stream is the reply as server-sent events, with texts and arguments in small pieces.
func (r Reply) Stream(f api.Format) (stream []byte) {
	_, events := r.encode(f)
	for _, event := range events {
		if kind := event["type"]; kind != nil {
			stream = fmt.Appendf(stream, "event: %s\n", kind)
		}
		stream = fmt.Appendf(stream, "data: %s\n\n", canon.Encode(event))
	}
	if f == api.OpenAIChat {
		stream = append(stream, "data: [DONE]\n\n"...)
	}
	return stream
}

func (r Reply) encode(f api.Format) (whole object, events []object) {
	return map[api.Format]func() (object, []object){
		api.OpenAIChat: r.chat, api.OpenAIResponses: r.responses, api.Anthropic: r.anthropic, api.Gemini: r.gemini,
	}[f]()
}

// end picks the provider's finish reason.
func (r Reply) end(said, called, cut string) string {
	switch {
	case r.Cut:
		return cut
	case r.Calls != nil:
		return called
	}
	return said
}

func (r Reply) callID(n int) string { return fmt.Sprint("call_", r.earlier+n+1) }

// pieces splits text into stream chunks. The last is empty, as it often is in real streams.
func pieces(text string) (all []string) {
	for piece := range slices.Chunk([]rune(text), 9) {
		all = append(all, string(piece))
	}
	return append(all, "")
}

func with(base, more object) object {
	both := maps.Clone(base)
	maps.Copy(both, more)
	return both
}

func (r Reply) chat() (whole object, events []object) {
	head := object{"id": r.ID, "object": "chat.completion", "created": 1, "model": ModelName}
	chunk := func(delta object, end any) {
		events = append(events, with(head, object{"object": "chat.completion.chunk", "choices": []any{object{"index": 0, "delta": delta, "finish_reason": end}}}))
	}
	message, calls := object{"role": "assistant", "content": nil}, []any{}
	chunk(object{"role": "assistant"}, nil)
	if r.Text != "" {
		message["content"] = r.Text
		for _, piece := range pieces(r.Text) {
			chunk(object{"content": piece}, nil)
		}
	}
	for n, c := range r.Calls {
		made := object{"id": r.callID(n), "type": "function", "extra_content": object{"google": object{"thought_signature": Signature}}}
		calls = append(calls, with(made, object{"function": object{"name": c.Tool, "arguments": c.Args}}))
		message["tool_calls"] = calls
		chunk(object{"tool_calls": []any{with(made, object{"index": n, "function": object{"name": c.Tool, "arguments": ""}})}}, nil)
		for _, piece := range pieces(c.Args) {
			chunk(object{"tool_calls": []any{object{"index": n, "function": object{"arguments": piece}}}}, nil)
		}
	}
	end := r.end("stop", "tool_calls", "length")
	chunk(object{}, end)
	return with(head, object{"choices": []any{object{"index": 0, "message": message, "finish_reason": end}}}), events
}

func (r Reply) responses() (whole object, events []object) {
	status, output := r.end("completed", "completed", "incomplete"), []any{}
	whole = object{"id": r.ID, "object": "response", "created_at": 1, "model": ModelName, "status": "in_progress", "error": nil, "output": output}
	emit := func(kind string, fields object) {
		events = append(events, with(fields, object{"type": "response." + kind, "sequence_number": len(events)}))
	}
	item := func(done, empty object, deltas, text string) {
		at := object{"output_index": len(output)}
		emit("output_item.added", with(at, object{"item": with(done, empty)}))
		if text != "" {
			for _, piece := range pieces(text) {
				emit(deltas, with(at, object{"item_id": done["id"], "delta": piece}))
			}
		}
		emit("output_item.done", with(at, object{"item": done}))
		output = append(output, done)
	}
	emit("created", object{"response": whole})
	if r.Calls != nil {
		item(object{"type": "reasoning", "id": "rs_1", "summary": []any{}, "encrypted_content": Signature}, nil, "", "")
	}
	if r.Text != "" {
		content := []any{object{"type": "output_text", "text": r.Text, "annotations": []any{}}}
		item(object{"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": content},
			object{"content": []any{}, "status": "in_progress"}, "output_text.delta", r.Text)
	}
	for n, c := range r.Calls {
		item(object{"type": "function_call", "id": fmt.Sprint("fc_", r.earlier+n), "call_id": r.callID(n), "name": c.Tool, "arguments": c.Args, "status": "completed"},
			object{"arguments": "", "status": "in_progress"}, "function_call_arguments.delta", c.Args)
	}
	whole = with(whole, object{"status": status, "output": output})
	if r.Cut {
		whole["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	emit(status, object{"response": whole})
	return whole, events
}

func (r Reply) anthropic() (whole object, events []object) {
	content, usage := []any{}, object{"input_tokens": 1, "output_tokens": 1}
	whole = object{"id": r.ID, "type": "message", "role": "assistant", "model": ModelName, "content": content, "stop_reason": nil, "usage": usage}
	events = []object{{"type": "message_start", "message": whole}, {"type": "ping"}}
	block := func(done, empty object, kind, field string, parts ...string) {
		events = append(events, object{"type": "content_block_start", "index": len(content), "content_block": with(done, empty)})
		for _, part := range parts {
			events = append(events, object{"type": "content_block_delta", "index": len(content), "delta": object{"type": kind, field: part}})
		}
		events, content = append(events, object{"type": "content_block_stop", "index": len(content)}), append(content, done)
	}
	if r.Calls != nil {
		block(object{"type": "thinking", "thinking": "Hm.", "signature": Signature}, object{"signature": ""}, "signature_delta", "signature", Signature)
	}
	if r.Text != "" {
		block(object{"type": "text", "text": r.Text}, object{"text": ""}, "text_delta", "text", pieces(r.Text)...)
	}
	for n, c := range r.Calls {
		block(object{"type": "tool_use", "id": r.callID(n), "name": c.Tool, "input": json.RawMessage(c.Args)},
			object{"input": object{}}, "input_json_delta", "partial_json", pieces(c.Args)...)
	}
	end := object{"stop_reason": r.end("end_turn", "tool_use", "max_tokens")}
	return with(with(whole, end), object{"content": content}), append(events, object{"type": "message_delta", "delta": end, "usage": usage}, object{"type": "message_stop"})
}

func (r Reply) gemini() (whole object, events []object) {
	chunk := func(end object, parts ...any) object {
		return object{"responseId": r.ID, "modelVersion": ModelName, "candidates": []any{with(object{"content": object{"role": "model", "parts": parts}}, end)}}
	}
	var parts []any
	if r.Text != "" {
		parts = append(parts, object{"text": r.Text})
		for _, piece := range pieces(r.Text) {
			events = append(events, chunk(nil, object{"text": piece}))
		}
	}
	for n, c := range r.Calls {
		part := object{"functionCall": object{"id": r.callID(n), "name": c.Tool, "args": json.RawMessage(c.Args)}, "thoughtSignature": Signature}
		parts, events = append(parts, part), append(events, chunk(nil, part))
	}
	end := object{"finishReason": r.end("STOP", "STOP", "MAX_TOKENS")}
	return chunk(end, parts...), append(events, chunk(end, object{"text": ""}))
}
