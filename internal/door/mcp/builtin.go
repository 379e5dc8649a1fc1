package mcp

import (
	"context"
	"encoding/json"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

func (d *Door) addBuiltIn(t toolbox.BuiltIn) {
	d.server.AddTool(&sdk.Tool{
		Name: t.Name, Description: t.Description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: !t.Changes}, InputSchema: t.Input(),
	}, func(ctx context.Context, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
		result, err := d.runBuiltIn(ctx, t, request)
		if err != nil {
			return errorResult(err), nil
		}
		return result, nil
	})
}

// runBuiltIn answers a call of a built-in tool. With an error, the result must be ignored.
func (d *Door) runBuiltIn(ctx context.Context, t toolbox.BuiltIn, request *sdk.CallToolRequest) (*sdk.CallToolResult, error) {
	a, err := t.ParseArgs(request.Params.Arguments)
	if err != nil {
		return nil, err
	}
	switch t.Name {
	case toolbox.ReadState:
		action := d.action(ctx, a.Tool)
		args, _ := d.offer.Load().SplitContext(action, a.Arguments)
		snapshot, err := d.backend.ReadState(ctx, api.StateQuery{Action: action.Name, Args: args})
		data := json.RawMessage(canon.Encode(snapshot))
		meta := sdk.Meta{metaPrefix + "state_hash": snapshot.StateHash}
		return &sdk.CallToolResult{Meta: meta, Content: text(string(data)), StructuredContent: data}, err
	case toolbox.Follow:
		_, stopProgress := startProgress(ctx, request)
		defer stopProgress()
		i, err := d.backend.Intent(ctx, a.Intent, d.Hold)
		return d.intentResult(i, i.State.Done()), err
	case toolbox.Cancel:
		i, err := d.backend.Cancel(ctx, a.Intent)
		return d.intentResult(i, i.State.Void()), err
	case toolbox.Unresolved:
		page, err := d.backend.Unresolved(ctx, client.Page{Limit: toolbox.MaxUnresolved})
		return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "intents": page.Intents}, Content: text(toolbox.DescribeUnresolved(page))}, err
	case toolbox.ReadCase: // omit structured content, because some clients would show that to the model instead of the text
		f, err := d.backend.Case(ctx, a.Case, a.Purpose)
		message := f.Text
		f.Text = ""
		return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "case": f}, Content: text(message)}, err
	default: // toolbox.Repeat
		return d.call(ctx, request, a.Tool, a.Arguments, a.Intent), nil
	}
}

func (d *Door) intentResult(i api.Intent, succeeded bool) *sdk.CallToolResult {
	content := slices.Concat(text(d.Formatter().DescribeIntent(i)), blocks(i.Content, i.Result))
	i.Content = nil
	return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "intent": i}, Content: content, IsError: !succeeded}
}
