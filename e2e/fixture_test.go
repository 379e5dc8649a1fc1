package e2e

import (
	"context"
	_ "embed"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

//go:embed testdata/schema-2020-12.json
var richSchema json.RawMessage

var image = &sdk.ImageContent{MIMEType: "image/png", Data: []byte("\x89PNG\r\n\x1a\n")}

func text(words string) sdk.Content { return &sdk.TextContent{Text: words} }

func embedded(uri string) sdk.Content {
	return &sdk.EmbeddedResource{Resource: &sdk.ResourceContents{URI: uri, MIMEType: "text/plain", Text: "Embedded."}}
}

// fixture is the MCP server that the conformance scenarios expect. Its tools are read-only, so none needs approval.
type fixture struct {
	*sdk.Server
	url string
	// changeTools makes Doorsill's tool list change.
	changeTools atomic.Pointer[func()]
}

func startFixture(t *testing.T) *fixture {
	f := &fixture{Server: sdk.NewServer(&sdk.Implementation{Name: "fixture"}, &sdk.ServerOptions{
		CompletionHandler: func(context.Context, *sdk.CompleteRequest) (*sdk.CompleteResult, error) {
			return &sdk.CompleteResult{Completion: sdk.CompletionResultDetails{Values: []string{"paris"}}}, nil
		},
	})}
	f.addTools()
	f.addResources()
	f.addPrompts()
	server := httptest.NewServer(sdk.NewStreamableHTTPHandler(func(*http.Request) *sdk.Server { return f.Server }, &sdk.StreamableHTTPOptions{Stateless: true}))
	t.Cleanup(server.Close)
	f.url = server.URL
	return f
}

func (f *fixture) tool(name string, schema json.RawMessage, work func(), result sdk.CallToolResult) {
	f.AddTool(&sdk.Tool{Name: name, Description: "For conformance.", InputSchema: schema, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: true}},
		func(context.Context, *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
			work()
			return new(result), nil
		})
}

func (f *fixture) addTools() {
	none, nothing, done := json.RawMessage(`{"type":"object"}`), func() {}, sdk.CallToolResult{Content: []sdk.Content{text("Done.")}}
	for name, content := range map[string][]sdk.Content{
		"test_simple_text":            {text("This is a simple text response for testing.")},
		"test_image_content":          {image},
		"test_audio_content":          {&sdk.AudioContent{MIMEType: "audio/wav", Data: []byte("RIFF")}},
		"test_embedded_resource":      {embedded("test://embedded-resource")},
		"test_multiple_content_types": {text("Multiple content types test:"), image, embedded("test://mixed-content-resource")},
		"test_reconnection":           done.Content,
		"test_logging_tool":           done.Content,
		"test_streaming_elicitation":  done.Content,
	} {
		f.tool(name, none, nothing, sdk.CallToolResult{Content: content})
	}
	f.tool("test_error_handling", none, nothing, sdk.CallToolResult{IsError: true, Content: []sdk.Content{text("This tool intentionally returns an error for testing")}})
	// The scenario wants three notifications, and the door sends one a second.
	f.tool("test_tool_with_progress", none, func() { time.Sleep(5 * time.Second) }, done)
	f.tool("test_trigger_tool_change", none, func() { (*f.changeTools.Load())() }, done)
	f.tool("json_schema_2020_12_tool", richSchema, nothing, done)
	f.tool("test_custom_headers", json.RawMessage(`{"type":"object","properties":{"region":{"type":"string","x-mcp-header":"Region"}}}`), nothing, done)
}

func (f *fixture) addResources() {
	read := func(_ context.Context, r *sdk.ReadResourceRequest) (*sdk.ReadResourceResult, error) {
		contents := &sdk.ResourceContents{URI: r.Params.URI, MIMEType: "text/plain", Text: "The text of " + r.Params.URI}
		if strings.HasSuffix(r.Params.URI, "binary") {
			contents.MIMEType, contents.Text, contents.Blob = image.MIMEType, "", image.Data
		}
		return &sdk.ReadResourceResult{Contents: []*sdk.ResourceContents{contents}}, nil
	}
	for _, name := range []string{"static-text", "static-binary", "watched-resource"} {
		f.AddResource(&sdk.Resource{Name: name, Description: "For conformance.", URI: "test://" + name}, read)
	}
	f.AddResourceTemplate(&sdk.ResourceTemplate{Name: "template", URITemplate: "test://template/{id}/data"}, read)
}

func (f *fixture) addPrompts() {
	for name, content := range map[string]func(args map[string]string) sdk.Content{
		"test_simple_prompt":                 func(map[string]string) sdk.Content { return text("A simple prompt.") },
		"test_prompt_with_arguments":         func(args map[string]string) sdk.Content { return text(args["arg1"] + " and " + args["arg2"]) },
		"test_prompt_with_embedded_resource": func(args map[string]string) sdk.Content { return embedded(args["resourceUri"]) },
		"test_prompt_with_image":             func(map[string]string) sdk.Content { return image },
	} {
		f.AddPrompt(&sdk.Prompt{Name: name, Description: "For conformance."}, func(_ context.Context, r *sdk.GetPromptRequest) (*sdk.GetPromptResult, error) {
			return &sdk.GetPromptResult{Messages: []*sdk.PromptMessage{{Role: "user", Content: content(r.Params.Arguments)}}}, nil
		})
	}
}
