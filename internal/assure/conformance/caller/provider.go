package caller

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

type provider api.Format

// propose submits a model reply that calls one tool. A tool call cannot carry a state hash or repeat_of.
func (f provider) propose(
	ctx context.Context, agent client.Agent, p api.Proposal, wait time.Duration,
) (api.Decision, error) {
	if args, is := canon.Value(p.Args).(canon.Object); is && p.Claims != nil {
		args[toolbox.ContextArgument] = canon.Object{"claims": p.Claims}
		p.Args = canon.Encode(args)
	}
	body := reply(api.Format(f), p.Model, toolName(ctx, agent, p.Action), p.Args)
	results, err := agent.ToolCalls(ctx, api.Format(f), body, client.ReplyOptions{
		Options: client.Options{Wait: wait}, Run: p.Run, Turn: p.Turn, Case: p.Case, CaseVersion: p.CaseVersion,
		Purpose: p.Purpose, Prompt: p.Prompt, Adapter: p.Adapter,
	})
	if err != nil || len(results.Decisions) == 0 {
		return api.Decision{}, cmp.Or(err, errUndecided)
	}
	return results.Decisions[0], nil
}

// Reply returns the response that a provider sends when its model calls one tool.
func Reply(f api.Format, tool string, args json.RawMessage) []byte { return reply(f, "", tool, args) }

func reply(f api.Format, model, tool string, args json.RawMessage) []byte {
	type o = canon.Object
	id, call := ids.New("reply"), ids.New("call")
	return canon.Encode(map[api.Format]o{
		api.OpenAIChat: {"id": id, "model": model, "object": "chat.completion", "choices": []o{
			{"finish_reason": "tool_calls", "message": o{"role": "assistant", "tool_calls": []o{
				{"id": call, "type": "function", "function": o{"name": tool, "arguments": string(args)}},
			}}},
		}},
		api.OpenAIResponses: {"id": id, "model": model, "object": "response", "status": "completed", "output": []o{
			{"type": "function_call", "call_id": call, "name": tool, "arguments": string(args), "status": "completed"},
		}},
		api.Anthropic: {"id": id, "model": model, "type": "message", "role": "assistant", "stop_reason": "tool_use",
			"content": []o{{"type": "tool_use", "id": call, "name": tool, "input": args}}},
		api.Gemini: {"responseId": id, "modelVersion": model, "candidates": []o{{"finishReason": "STOP", "content": o{
			"role": "model", "parts": []o{{"functionCall": o{"name": tool, "args": args}}},
		}}}},
	}[f])
}
