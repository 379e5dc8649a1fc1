package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	nethttp "net/http"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/connector"
)

var (
	// listFields maps each list method to the field of its result that holds the items.
	listFields = map[string]string{
		api.ListResources: "resources", api.ListTemplates: "resourceTemplates", api.ListPrompts: "prompts",
	}
	// readArguments maps each other read method to the arguments that it takes.
	readArguments = map[string][]string{
		api.ReadResource: {"uri"}, api.GetPrompt: {"name", "arguments"}, api.Complete: {"ref", "argument", "context"},
	}
)

func (s *session) do(ctx context.Context, request canon.Object) connector.Outcome {
	switch method, _ := request["method"].(string); {
	case request["define"] != nil || request["describe"] != nil:
		return s.define(ctx, request)
	case listFields[method] != "":
		items, t := s.listAll(ctx, method, listFields[method])
		t.result = canon.Object{"ok": true, "body": canon.Object{listFields[method]: items}}
		return t.outcome()
	case readArguments[method] != nil:
		return s.read(ctx, method, asObject(request["arguments"])).outcome()
	}
	return s.callTool(ctx, request)
}

func (s *session) read(ctx context.Context, method string, arguments canon.Object) rpcResult {
	t := s.requestToCompletion(ctx, method, pick(arguments, readArguments[method]...), nil)
	if t.err == nil {
		for _, key := range []string{"_meta", "resultType", "ttlMs", "cacheScope"} { // protocol fields, not data
			delete(t.result, key)
		}
		body, err := toCanon(t.result)
		t.result, t.err = canon.Object{"ok": true, "body": body}, err
	}
	return t
}

// callTool calls a tool, unless its definition no longer matches the request's pin.
func (s *session) callTool(ctx context.Context, request canon.Object) connector.Outcome {
	name, _ := request["tool"].(string)
	arguments, header := asObject(request["arguments"]), nethttp.Header{}
	if request["pin"] != nil || s.statelessHTTP() {
		tools, t := s.listTools(ctx, false)
		switch {
		case t.err != nil:
			return t.asPrerequisiteFailure(cannotListTools)
		case request["pin"] != nil && !tools[name].Matches(canon.Text(request["pin"])):
			return notSent(connector.SafeError("the tool " + name + " has changed since it was reviewed"))
		case s.statelessHTTP():
			addParamHeaders(header, tools[name].Definition["inputSchema"], arguments)
		}
	}
	t := s.requestToCompletion(ctx, "tools/call", canon.Object{"name": name, "arguments": arguments}, header)
	if t.err == nil {
		t.result, t.err = toolResult(t.result)
	}
	return t.outcome()
}

// reserveMemory waits for the memory to decode a result. It removes the quotes first, so that JSON inside a text is
// counted as JSON too.
func reserveMemory(ctx context.Context, result canon.Object) error {
	data, _ := json.Marshal(result) // toCanon reports the error later
	if err := ratelimit.Reserve(ctx, bytes.ReplaceAll(data, []byte(`"`), nil)); err != nil {
		return connector.SafeError(err.Error())
	}
	return nil
}

// toolResult converts the result of tools/call to this kind's result.
func toolResult(answer canon.Object) (canon.Object, error) {
	failed, isFlag := answer["isError"].(bool)
	blocks, err := toCanon(answer["content"])
	content, isList := blocks.([]any)
	body, unreadable := toCanon(answer["structuredContent"])
	if err != nil || unreadable != nil || !isFlag && answer["isError"] != nil || !isList && blocks != nil {
		return nil, errUnreadable
	}
	var texts []string
	for _, block := range content {
		if text, is := asObject(block)["text"].(string); is && asObject(block)["type"] == "text" {
			texts = append(texts, text)
		}
	}
	text := strings.Join(texts, "\n")
	result := canon.Object{"ok": !failed, "text": text, "content": blocks, "body": body, "structured": body != nil}
	if body == nil {
		result["body"] = canon.ParseReply([]byte(text))
	}
	return result, nil
}
