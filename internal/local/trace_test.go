package local_test

import (
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

func TestOnlyTraceContextIsForwardedToUpstream(t *testing.T) {
	t.Parallel()
	const parent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	l := newLaptop(t)
	a, meta := l.open("mail", "project"), sdk.Meta{"traceparent": parent, "tracestate": "a=1", "doorsill/purpose": "audit"}
	result := must(a.CallTool(t.Context(), &sdk.CallToolParams{Name: "look", Arguments: object{"text": "meta"}, Meta: meta}))
	l.wantEqual(result.Content[0].(*sdk.TextContent).Text, "map[traceparent:"+parent+" tracestate:a=1]")
	l.wantEqual(a.call("look", "meta", ""), "map[]")
}
