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
	// lists has the field that holds the items of each method that lists.
	lists = map[string]string{api.ListResources: "resources", api.ListTemplates: "resourceTemplates", api.ListPrompts: "prompts"}
	// reads has the arguments of each other method.
	reads = map[string][]string{api.ReadResource: {"uri"}, api.GetPrompt: {"name", "arguments"}, api.Complete: {"ref", "argument", "context"}}
)

func (s *session) do(ctx context.Context, request canon.Object) connector.Outcome {
	switch method, _ := request["method"].(string); {
	case request["define"] != nil || request["describe"] != nil:
		return s.define(ctx, request)
	case lists[method] != "":
		items, t := s.listing(ctx, method, lists[method])
		t.result = canon.Object{"ok": true, "body": canon.Object{lists[method]: items}}
		return t.outcome()
	case reads[method] != nil:
		return s.read(ctx, method, mapping(request["arguments"])).outcome()
	}
	return s.call(ctx, request)
}

func (s *session) read(ctx context.Context, method string, arguments canon.Object) trip {
	t := s.complete(ctx, method, pick(arguments, reads[method]...), nil)
	if t.err == nil {
		t.err = reserve(ctx, t.result)
	}
	if t.err == nil {
		for _, key := range []string{"_meta", "resultType", "ttlMs", "cacheScope"} { // these are of the line, and not of the data
			delete(t.result, key)
		}
		body, err := plain(t.result)
		t.result, t.err = canon.Object{"ok": true, "body": body}, err
	}
	return t
}

func (s *session) call(ctx context.Context, request canon.Object) connector.Outcome {
	name, _ := request["tool"].(string)
	arguments, header := mapping(request["arguments"]), nethttp.Header{}
	if request["pin"] != nil || s.statelessHTTP() {
		switch tools, t := s.list(ctx, false); {
		case t.err != nil:
			return t.stopped(unlisted)
		case request["pin"] != nil && !tools[name].Matches(canon.Text(request["pin"])):
			return notSent(connector.SafeError("the tool " + name + " has changed since it was reviewed"))
		case s.statelessHTTP():
			mirror(header, tools[name].Definition["inputSchema"], arguments)
		}
	}
	t := s.complete(ctx, "tools/call", canon.Object{"name": name, "arguments": arguments}, header)
	if t.err == nil {
		t.err = reserve(ctx, t.result)
	}
	if t.err == nil {
		t.result, t.err = resultOf(t.result)
	}
	return t.outcome()
}

// reserve waits for the memory to decode a result. Without its quotes, the JSON in a text counts as JSON too.
func reserve(ctx context.Context, result canon.Object) error {
	data, _ := json.Marshal(result) // plain reports what cannot be encoded
	if err := ratelimit.Reserve(ctx, bytes.ReplaceAll(data, []byte(`"`), nil)); err != nil {
		return connector.SafeError(err.Error())
	}
	return nil
}

func resultOf(answer canon.Object) (canon.Object, error) {
	failed, isFlag := answer["isError"].(bool)
	blocks, err := plain(answer["content"])
	content, isList := blocks.([]any)
	body, unreadable := plain(answer["structuredContent"])
	if err != nil || unreadable != nil || !isFlag && answer["isError"] != nil || !isList && blocks != nil {
		return nil, errUnreadable
	}
	var texts []string
	for _, block := range content {
		if text, is := mapping(block)["text"].(string); is && mapping(block)["type"] == "text" {
			texts = append(texts, text)
		}
	}
	text := strings.Join(texts, "\n")
	result := canon.Object{"ok": !failed, "text": text, "content": blocks, "body": body, "structured": body != nil}
	if body == nil {
		result["body"] = textBody(text)
	}
	return result, nil
}

func textBody(text string) any {
	if parsed, err := canon.ParseReply([]byte(text)); err == nil || text == "" {
		return parsed
	}
	return text
}
