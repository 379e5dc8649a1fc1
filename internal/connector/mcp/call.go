package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	nethttp "net/http"
	"strings"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

func notSent(err error) connector.Outcome {
	return connector.Outcome{Delivery: connector.NotSent, Detail: describe(err)}
}

// do starts over on a new session, once, if the old one turns out to be gone and the call has not left.
func (u *upstream) do(ctx context.Context, request canon.Object) (outcome connector.Outcome) {
	for range 2 {
		s, err := u.session(ctx)
		if err != nil {
			return notSent(err)
		}
		s.calls.Add(1)
		outcome = s.do(ctx, request)
		s.calls.Add(-1)
		if outcome.Delivery != connector.NotSent || s.life.Err() == nil || ended(ctx) != nil {
			break
		}
	}
	return outcome
}

func (s *session) do(ctx context.Context, request canon.Object) connector.Outcome {
	tool, _ := request["tool"].(string)
	switch {
	case request["define"] != nil || request["describe"] != nil:
		return s.define(ctx, request)
	case request["pin"] != nil:
		tools, err := s.list(ctx, false)
		if err != nil {
			return notSent(err)
		} else if tools[tool].Pin != request["pin"] {
			return notSent(phrase("the tool " + tool + " has changed since it was reviewed"))
		}
	}
	ctx, trip := track(ctx)
	arguments, _ := request["arguments"].(canon.Object)
	var result canon.Object
	err := ended(ctx)
	if method, is := methods[canon.Text(request["method"])]; is && err == nil {
		result, err = method(s.ClientSession, ctx, arguments)
	} else if err == nil {
		result, err = s.callTool(ctx, tool, arguments)
	}
	s.review(trip, err)
	return trip.outcome(result, err)
}

// review drops a session that a call has shown to be over.
func (s *session) review(t *trip, err error) {
	if err != nil && (t.status.Load() == nethttp.StatusNotFound || t.status.Load() == nethttp.StatusBadRequest && s.ID() != "" || isGone(err)) {
		s.drop()
	}
}

func (t *trip) outcome(result canon.Object, err error) connector.Outcome {
	detail := "the server answered"
	switch answer := said(err); {
	case t.tooLong.Load():
		return connector.Outcome{Detail: string(errTooLong)}
	case answer != nil:
		result, detail = canon.Object{"ok": false, "text": answer.Message, "code": canon.Int(answer.Code)}, fmt.Sprint("the server answered with error ", answer.Code)
	case err != nil && t.refused() != nil:
		result, detail = canon.Object{"ok": false}, t.refused().Error()
	case err != nil && !t.left.Load():
		return notSent(err)
	case err != nil:
		return connector.Outcome{Detail: describe(err)}
	case result["ok"] == false:
		detail = "the tool reported an error"
	}
	for key, otherwise := range (canon.Object{"body": nil, "text": "", "content": []any{}, "structured": false, "code": canon.Int(0), "status": canon.Int(t.status.Load())}) {
		if result[key] == nil {
			result[key] = otherwise
		}
	}
	return connector.Outcome{Delivery: connector.Answered, Result: result, Detail: detail, RetryAfter: time.Duration(t.retryAfter.Load())}
}

const errNeedsInput phrase = "the server asked for input, which Doorsill does not pass on"

func (s *session) callTool(ctx context.Context, tool string, arguments canon.Object) (canon.Object, error) {
	answer, err := s.CallTool(ctx, &sdk.CallToolParams{Name: tool, Arguments: json.RawMessage(canon.Bytes(arguments))})
	if err != nil {
		return nil, err
	} else if answer.NeedsInput() {
		return nil, errNeedsInput
	}
	var texts []string
	for _, block := range answer.Content {
		if block, is := block.(*sdk.TextContent); is {
			texts = append(texts, block.Text)
		}
	}
	text := strings.Join(texts, "\n")
	content, err := plain(answer.Content)
	body, unreadable := plain(answer.StructuredContent)
	result := canon.Object{"ok": !answer.IsError, "text": text, "content": content, "body": body, "structured": body != nil}
	if body == nil {
		result["body"] = textBody(text)
	}
	return result, cmp.Or(err, unreadable)
}

func textBody(text string) any {
	if parsed, err := canon.Parse([]byte(text)); err == nil || text == "" {
		return parsed
	}
	return text
}

// plain turns a value of the SDK's into one of ours.
func plain(v any) (any, error) {
	data, err := json.Marshal(v)
	if err != nil {
		return nil, err
	}
	return canon.Parse(data)
}

type method func(*sdk.ClientSession, context.Context, canon.Object) (canon.Object, error)

var methods = map[string]method{
	api.ListResources: listing("resources", typed((*sdk.ClientSession).ListResources)),
	api.ListTemplates: listing("resourceTemplates", typed((*sdk.ClientSession).ListResourceTemplates)),
	api.ListPrompts:   listing("prompts", typed((*sdk.ClientSession).ListPrompts)),
	api.ReadResource:  typed((*sdk.ClientSession).ReadResource),
	api.GetPrompt:     typed((*sdk.ClientSession).GetPrompt),
	api.Complete:      typed((*sdk.ClientSession).Complete),
}

func typed[P, R any](call func(*sdk.ClientSession, context.Context, *P) (R, error)) method {
	return func(s *sdk.ClientSession, ctx context.Context, arguments canon.Object) (canon.Object, error) {
		var params P
		if json.Unmarshal(canon.Bytes(arguments), &params) != nil {
			return nil, phrase("the arguments do not fit the method")
		}
		answer, err := call(s, ctx, &params)
		if err != nil {
			return nil, err
		} else if asks, can := any(answer).(interface{ NeedsInput() bool }); can && asks.NeedsInput() {
			return nil, errNeedsInput
		}
		value, err := plain(answer)
		body, _ := value.(canon.Object)
		for _, key := range []string{"_meta", "resultType", "ttlMs", "cacheScope"} { // these are of the line, and not of the data
			delete(body, key)
		}
		return canon.Object{"ok": true, "body": body}, err
	}
}
