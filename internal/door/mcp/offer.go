package mcp

import (
	"bytes"
	"cmp"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/toolname"
)

// offer is a catalogue as MCP names it. It does not change.
type offer struct {
	// tools has the withheld ones too, so that a call of one is told why.
	tools map[string]api.Action
	// listed has the definition of each tool that is not withheld.
	listed  map[string][]byte
	methods map[string][]api.Action
	// cases, onlyCase and purposes are what the catalogue says of those.
	cases    bool
	onlyCase string
	purposes []string
}

// take has the SDK list the tools of a catalogue.
func (d *Door) take(catalogue api.Catalogue) {
	all := slices.Clone(catalogue.Actions)
	for _, withheld := range catalogue.Withheld {
		all = append(all, withheld.Action)
	}
	was, is := d.offer.Load(), &offer{map[string]api.Action{}, map[string][]byte{}, map[string][]api.Action{}, catalogue.Cases, catalogue.Case, catalogue.Purposes}
	names := toolNames(all)
	for n, action := range all {
		name := names[action.Name]
		if name == "" {
			is.methods[action.MCP.Method] = append(is.methods[action.MCP.Method], action)
			continue
		}
		if is.tools[name] = action; n >= len(catalogue.Actions) {
			continue
		}
		action.Input = is.input(action)
		if is.listed[name] = canon.Encode(action); !bytes.Equal(is.listed[name], was.listed[name]) {
			d.list(name, action)
		}
	}
	if d.offer.Store(is); is.cases && !was.cases {
		d.addBuiltIn(*builtIn(readCaseTool))
	} else if !is.cases {
		d.server.RemoveTools(readCaseTool)
	}
	d.server.RemoveTools(slices.DeleteFunc(canon.Keys(was.listed), func(name string) bool { return is.listed[name] != nil })...)
}

// toolNames gives each action the name that its contract asks for. Where two ask for one, both go by their actions' names.
func toolNames(actions []api.Action) map[string]string {
	wanted, asking := map[string]string{}, map[string]int{}
	for _, a := range actions {
		asking[a.MCP.Name]++
	}
	for _, a := range actions {
		if a.MCP.Method != "" {
			continue
		}
		if wanted[a.Name] = a.Name; asking[a.MCP.Name] == 1 {
			wanted[a.Name] = cmp.Or(a.MCP.Name, a.Name)
		}
	}
	return toolname.Assign(wanted)
}

func (d *Door) list(name string, a api.Action) {
	defer func() { // the SDK panics at a schema that clients would reject
		if p := recover(); p != nil {
			d.server.RemoveTools(name)
			d.Log.Warn("an action is not offered over MCP", "action", a.Name, "why", p)
		}
	}()
	hint := func(name string) *bool {
		if value, given := a.MCP.Annotations[name]; given {
			return &value
		}
		return nil
	}
	tool := &sdk.Tool{Name: name, Title: a.MCP.Title, Description: a.Description, InputSchema: a.Input, Annotations: &sdk.ToolAnnotations{
		ReadOnlyHint: a.Effect == "read", IdempotentHint: a.MCP.Annotations["idempotentHint"],
		DestructiveHint: hint("destructiveHint"), OpenWorldHint: hint("openWorldHint"),
	}}
	if a.MCP.Output != nil {
		tool.OutputSchema = a.MCP.Output
	}
	d.server.AddTool(tool, nil) // route makes the calls
}
