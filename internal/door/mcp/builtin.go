package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	jsonv2 "github.com/go-json-experiment/json"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/toolname"
)

const (
	readStateTool  = toolname.Ours + "read_state"
	followTool     = toolname.Ours + "follow"
	cancelTool     = toolname.Ours + "cancel"
	unresolvedTool = toolname.Ours + "unresolved"
	repeatTool     = toolname.Ours + "repeat"
	readCaseTool   = toolname.Ours + "read_case"
)

// asked is the arguments of any built-in tool.
type asked struct {
	Intent    string          `json:"intent"`
	Tool      string          `json:"tool"`
	Arguments json.RawMessage `json:"arguments"`
	Case      string          `json:"case"`
	Purpose   string          `json:"purpose"`

	request *sdk.CallToolRequest
}

var parameters = canon.Object{
	"intent":    canon.Object{"type": "string", "description": "The id of an intent, which starts with int_."},
	"tool":      canon.Object{"type": "string", "description": "The name of one of the other tools."},
	"arguments": canon.Object{"type": "object", "additionalProperties": true, "description": "That tool's arguments."},
	"case":      canon.Object{"type": "string", "description": "The id of a case."},
	"purpose":   canon.Object{"type": "string", "description": "What the work is for. It decides which claims may be cited."},
}

type tool struct {
	name, description string
	takes             []string
	changes           bool
	run               func(*Door, context.Context, asked) (*sdk.CallToolResult, error)
}

func builtIns() []tool {
	return []tool{
		{readStateTool, "Read the facts that a call of another tool would be decided on. A later call of it is refused if they have changed since. " +
			"Only the arguments that name the thing are needed.", []string{"tool", "arguments"}, false, (*Door).readState},
		{followTool, "Wait for an earlier call that was pending, and get its outcome. It sends nothing.", []string{"intent"}, false, (*Door).follow},
		{cancelTool, "Withdraw an earlier call that is still pending. What has been sent cannot be called back.", []string{"intent"}, true, (*Door).cancel},
		{unresolvedTool, "List the earlier calls that wait for approval, are under way, or whose outcome is unknown.", []string{}, false, (*Door).unresolved},
		{repeatTool, "Do once more, on purpose, what a call answered was already done. Use it only if the user wants the effect twice.",
			[]string{"intent", "tool", "arguments"}, true, (*Door).repeat},
		{readCaseTool, "Read a case before you act on it: its version and data, the claims that a call may cite, and what is pending, in doubt or done.",
			[]string{"case", "purpose"}, false, (*Door).readCase},
	}
}

func builtIn(name string) *tool {
	for _, t := range builtIns() {
		if t.name == name {
			return &t
		}
	}
	return nil
}

func (d *Door) addBuiltIn(t tool) {
	properties := canon.Object{}
	for _, name := range t.takes {
		properties[name] = parameters[name]
	}
	d.server.AddTool(&sdk.Tool{
		Name: t.name, Description: t.description, Annotations: &sdk.ToolAnnotations{ReadOnlyHint: !t.changes},
		InputSchema: canon.Object{"type": "object", "properties": properties, "required": t.takes, "additionalProperties": false},
	}, func(ctx context.Context, request *sdk.CallToolRequest) (result *sdk.CallToolResult, err error) {
		a := asked{request: request}
		if err = a.read(t); err == nil {
			result, err = t.run(d, ctx, a)
		}
		if err != nil {
			return failure(err), nil
		}
		return result, nil
	})
}

func (a *asked) read(t tool) error {
	raw := a.request.Params.Arguments
	faulty := len(raw) > 0 && jsonv2.Unmarshal(raw, a, jsonv2.RejectUnknownMembers(true)) != nil
	for name, value := range map[string]string{"intent": a.Intent, "tool": a.Tool, "case": a.Case} {
		faulty = faulty || slices.Contains(t.takes, name) != (value != "") || unfit(value)
	}
	faulty = faulty || a.Arguments != nil && !slices.Contains(t.takes, "arguments")
	faulty = faulty || a.Purpose != "" && !slices.Contains(t.takes, "purpose") || unfit(a.Purpose)
	if spelled := ""; json.Unmarshal(a.Arguments, &spelled) == nil { // models often send an object as its text
		a.Arguments, faulty = json.RawMessage(spelled), faulty || spelled != "" && !json.Valid([]byte(spelled))
	}
	if faulty {
		return invalid(fmt.Sprintf("%s takes %q, as its schema says", t.name, t.takes))
	}
	return nil
}

func (d *Door) readState(ctx context.Context, a asked) (*sdk.CallToolResult, error) {
	action := d.action(ctx, a.Tool)
	args, _ := d.offer.Load().split(action, a.Arguments)
	snapshot, err := d.boundary.ReadState(ctx, api.StateQuery{Action: action.Name, Args: args})
	if err != nil {
		return nil, err
	}
	data := json.RawMessage(canon.Encode(snapshot))
	return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "state_hash": snapshot.StateHash}, Content: text(string(data)), StructuredContent: data}, nil
}

func (d *Door) follow(ctx context.Context, a asked) (*sdk.CallToolResult, error) {
	progress := d.report(ctx, a.request)
	defer progress.stop()
	i, err := d.boundary.Intent(ctx, a.Intent, d.Hold)
	return d.shown(i, i.State.Done()), err
}

func (d *Door) cancel(ctx context.Context, a asked) (*sdk.CallToolResult, error) {
	i, err := d.boundary.Cancel(ctx, a.Intent)
	return d.shown(i, i.State.Void()), err
}

func (d *Door) shown(i api.Intent, asWished bool) *sdk.CallToolResult {
	content := slices.Concat(text(d.standing(i)), blocks(i.Content, i.Result))
	i.Content = nil
	return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "intent": i}, Content: content, IsError: !asWished}
}

func (d *Door) unresolved(ctx context.Context, _ asked) (*sdk.CallToolResult, error) {
	const most = 50
	page, err := d.boundary.Unresolved(ctx, client.Page{Limit: most})
	words := []string{"Nothing is unresolved."}
	if len(page.Intents) > 0 {
		words[0] = "Unresolved, newest first. " + followTool + " says more of each."
	}
	for _, i := range page.Intents {
		words = append(words, fmt.Sprintf("- %s is %s: %.200q", i.ID, i.State, i.Summary))
	}
	if page.Next != "" {
		words = append(words, "There may be older ones.")
	}
	return &sdk.CallToolResult{Meta: sdk.Meta{metaPrefix + "intents": page.Intents}, Content: text(lines(words...))}, err
}

func (d *Door) repeat(ctx context.Context, a asked) (*sdk.CallToolResult, error) {
	return d.call(ctx, a.request, a.Tool, a.Arguments, a.Intent), nil
}
