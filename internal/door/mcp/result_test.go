package mcp

import (
	"encoding/json"
	"strings"
	"testing"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
)

// joined returns content as shown by a client that concatenates blocks without a separator.
func joined(content []sdk.Content) (all string) {
	for _, block := range content {
		if textBlock, is := block.(*sdk.TextContent); is {
			all += textBlock.Text
		} else {
			all += "<image>"
		}
	}
	return all
}

func TestStatusTextAndResultAreOnSeparateLines(t *testing.T) {
	d := &Door{Options: Options{Approve: ApproveByID}}
	i := api.Intent{State: api.Verified, Result: json.RawMessage(`"stored"`)}
	for name, r := range map[string]*sdk.CallToolResult{
		"done":         d.result(api.Action{}, api.Decision{Decision: api.Admitted, Intent: &i}),
		"already done": d.result(api.Action{}, api.Decision{Decision: api.Admitted, Intent: &i, Duplicate: true}),
		"followed":     d.intentResult(i, true),
	} {
		if got := joined(r.Content); !strings.Contains("\n"+got+"\n", "\nstored\n") {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestUnknownContentBlockIsSkipped(t *testing.T) {
	for received, want := range map[string]string{
		`[{"type":"text","text":"a"},{"type":"hologram"},null,{"type":"image","mimeType":"image/png","data":"AA=="}]`: "a<image>\n" +
			"Doorsill left out 2 of the 4",
		`[{"type":"hologram"}]`: "data\nDoorsill left out 1 of the 1",
	} {
		if got := joined(blocks(&api.Content{Blocks: json.RawMessage(received)}, json.RawMessage(`"data"`))); !strings.HasPrefix(got, want) {
			t.Errorf("%s gives %q", received, got)
		}
	}
}
