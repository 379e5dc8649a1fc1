package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	nethttp "net/http"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/testkit/connectortest"
)

var sdkRevisions = map[string][]string{"old": {"2025-11-25"}, "new": {statelessRevision}}

// newSDK returns a server built on the official SDK. Unlike the fake, it validates what we send.
func newSDK(l ledger, revision string) *sdk.Server {
	server := sdk.NewServer(&sdk.Implementation{Name: "official", Version: "1"}, &sdk.ServerOptions{
		PageSize:                  1,
		SupportedProtocolVersions: sdkRevisions[revision],
		SetCacheable:              func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { c.TTLMs = 3_600_000 },
		CompletionHandler: func(_ context.Context, r *sdk.CompleteRequest) (*sdk.CompleteResult, error) {
			return &sdk.CompleteResult{Completion: sdk.CompletionResultDetails{Values: []string{r.Params.Argument.Value + "da"}}}, nil
		},
	})
	record := func(next sdk.MethodHandler) sdk.MethodHandler {
		return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
			l.note(method)
			return next(ctx, method, request)
		}
	}
	server.AddReceivingMiddleware(record)
	server.AddSendingMiddleware(record)
	echo := func(_ context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		return &sdk.CallToolResult{StructuredContent: r.Params.Arguments}, nil
	}
	bare := json.RawMessage(`{"type":"object"}`)
	server.AddTool(&sdk.Tool{Name: "echo", Description: "Says it back.", InputSchema: bare, Annotations: &sdk.ToolAnnotations{}}, echo)
	server.AddTool(&sdk.Tool{Name: "routed", InputSchema: json.RawMessage(`{"type":"object","properties":{
		"region":{"type":"string","x-mcp-header":"Region"},"dry":{"type":"boolean","x-mcp-header":"Dry"},
		"at":{"type":"object","properties":{"shard":{"type":"integer","x-mcp-header":"Shard"}}}}}`)}, echo)
	server.AddTool(&sdk.Tool{Name: "change", InputSchema: bare}, func(ctx context.Context, r *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		server.AddTool(&sdk.Tool{Name: "echo", Description: "Changed.", InputSchema: bare}, echo)
		return echo(ctx, r)
	})
	server.AddResource(&sdk.Resource{Name: "reads", URI: "note:reads"}, func(context.Context, *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{{URI: "note:reads", Text: fmt.Sprint(l.count(api.ReadResource))}}}, nil
	})
	server.AddPrompt(&sdk.Prompt{Name: "greet"}, func(_ context.Context, r *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
		return &sdk.GetPromptResult{Messages: []*sdk.PromptMessage{{Role: "user", Content: &sdk.TextContent{Text: r.Params.Arguments["who"]}}}}, nil
	})
	return server
}

func runSDK(l ledger, revision string) {
	_ = newSDK(l, revision).Run(context.Background(), &sdk.StdioTransport{})
}

func serveSDK(t *testing.T, revision string) target {
	l := ledger(t.TempDir())
	server := newSDK(l, revision)
	handler := sdk.NewStreamableHTTPHandler(func(*nethttp.Request) *sdk.Server { return server }, &sdk.StreamableHTTPOptions{Stateless: revision != "old"})
	return open(t, l, object{"url": listen(t, handler).URL})
}

func TestOfficialServers(t *testing.T) {
	for _, revision := range []string{"old", "new", "dual"} {
		t.Run(revision+" stdio", func(t *testing.T) { tryAll(t, spawn(t, "sdk "+revision), revision) })
		t.Run(revision+" http", func(t *testing.T) { tryAll(t, serveSDK(t, revision), revision) })
	}
}

func tryAll(t *testing.T, s target, revision string) {
	for _, region := range []string{"eu", " Zürich", "=?base64?eA==?="} {
		arguments := object{"region": region, "dry": false, "at": object{"shard": canon.Int(7)}, "n": canon.Number("9007199254740993")}
		wantJSON(t, "body", wantOK(t, s.do(object{"tool": "routed", "arguments": arguments})), string(canon.Bytes(arguments)))
	}
	s.saw(t, "tools/call", 3)
	equal(t, "whether it was discovered", s.count("server/discover") > 0, revision == "new")

	server := asObject(wantOK(t, s.do(Describe())))
	wantJSON(t, "tools", canon.Value(canon.Keys(asObject(server["tools"]))), `["change","echo","routed"]`)
	equal(t, "pin", asObject(asObject(server["tools"])["echo"])["pin"], any(echoPin))
	delete(server, "tools")
	wantJSON(t, "server", server, `{"completes":true,"name":"official","prompts":true,"resources":true}`)

	for _, read := range [][3]string{
		{api.ListResources, `{}`, `{"resources":[{"name":"reads","uri":"note:reads"}]}`},
		{api.ListTemplates, `{}`, `{"resourceTemplates":[]}`},
		{api.ListPrompts, `{}`, `{"prompts":[{"name":"greet"}]}`},
		{api.ReadResource, `{"uri":"note:reads"}`, `{"contents":[{"text":"1","uri":"note:reads"}]}`},
		{api.ReadResource, `{"uri":"note:reads","_meta":1,"requestState":2}`, `{"contents":[{"text":"2","uri":"note:reads"}]}`},
		{api.GetPrompt, `{"name":"greet","arguments":{"who":"Ada"}}`, `{"messages":[{"content":{"text":"Ada","type":"text"},"role":"user"}]}`},
		{api.Complete, `{"ref":{"type":"ref/prompt","name":"greet"},"argument":{"name":"who","value":"A"}}`, `{"completion":{"values":["Ada"]}}`},
	} {
		arguments, _ := canon.Parse([]byte(read[1]))
		wantJSON(t, read[0], wantOK(t, s.do(object{"method": read[0], "arguments": arguments})), read[2])
	}
}

func TestStatelessServerIsSubscribedToForToolChanges(t *testing.T) {
	for name, s := range map[string]target{"stdio": spawn(t, "sdk new"), "http": serveSDK(t, "new")} {
		wantOK(t, s.do(Describe()))
		s.await(t, "notifications/subscriptions/acknowledged", 1)
		wantOK(t, s.do(tool("change")))
		connectortest.Await(t, patience, "a notification over "+name, func() bool { return s.session().tools.changes.Load() > 0 })
		connectortest.WantOutcome(t, s.do(pinned), connector.NotSent, stale)
	}
}
