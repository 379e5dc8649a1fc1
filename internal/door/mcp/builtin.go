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

// builtInCall is a call of a built-in tool.
type builtInCall struct {
	toolbox.BuiltInArgs
	request *sdk.CallToolRequest
}

func (d *Door) addBuiltIn(t toolbox.BuiltIn) {
	run := map[string]func(context.Context, builtInCall) (*sdk.CallToolResult, error){
		toolbox.ReadState: d.readState, toolbox.Follow: d.follow, toolbox.Cancel: d.cancel,
		toolbox.Unresolved: d.unresolved, toolbox.Repeat: d.repeat, toolbox.ReadCase: d.readCase,
	}[t.Name]
	d.server.AddTool(&sdk.Tool{
		Name: t.Name, Description: t.Description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: !t.Changes}, InputSchema: t.Input(),
	}, func(ctx context.Context, request *sdk.CallToolRequest) (result *sdk.CallToolResult, _ error) {
		a, err := t.ParseArgs(request.Params.Arguments)
		if err == nil {
			result, err = run(ctx, builtInCall{a, request})
		}
		if err != nil {
			return errorResult(err), nil
		}
		return result, nil
	})
}

func (d *Door) readState(ctx context.Context, a builtInCall) (*sdk.CallToolResult, error) {
	action := d.action(ctx, a.Tool)
	args, _ := d.offer.Load().SplitContext(action, a.Arguments)
	snapshot, err := d.backend.ReadState(ctx, api.StateQuery{Action: action.Name, Args: args})
	if err != nil {
		return nil, err
	}
	data := json.RawMessage(canon.Encode(snapshot))
	return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "state_hash": snapshot.StateHash}, Content: text(string(data)), StructuredContent: data}, nil
}

func (d *Door) follow(ctx context.Context, a builtInCall) (*sdk.CallToolResult, error) {
	progress := d.startProgress(ctx, a.request)
	defer progress.stop()
	i, err := d.backend.Intent(ctx, a.Intent, d.Hold)
	return d.intentResult(i, i.State.Done()), err
}

func (d *Door) cancel(ctx context.Context, a builtInCall) (*sdk.CallToolResult, error) {
	i, err := d.backend.Cancel(ctx, a.Intent)
	return d.intentResult(i, i.State.Void()), err
}

func (d *Door) intentResult(i api.Intent, succeeded bool) *sdk.CallToolResult {
	content := slices.Concat(text(d.Formatter().DescribeIntent(i)), blocks(i.Content, i.Result))
	i.Content = nil
	return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "intent": i}, Content: content, IsError: !succeeded}
}

func (d *Door) unresolved(ctx context.Context, _ builtInCall) (*sdk.CallToolResult, error) {
	page, err := d.backend.Unresolved(ctx, client.Page{Limit: toolbox.MaxUnresolved})
	return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "intents": page.Intents}, Content: text(toolbox.DescribeUnresolved(page))}, err
}

func (d *Door) repeat(ctx context.Context, a builtInCall) (*sdk.CallToolResult, error) {
	return d.call(ctx, a.request, a.Tool, a.Arguments, a.Intent), nil
}
