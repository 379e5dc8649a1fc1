package mcp

import (
	"bytes"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

// offer is a catalogue as the door lists it to clients. It is immutable.
type offer struct {
	toolbox.Set
	// listed has the encoded definition of each tool that is not withheld, for detecting changes.
	listed map[string][]byte
}

// setCatalogue updates the SDK's tool list to match a catalogue.
func (d *Door) setCatalogue(catalogue api.Catalogue) {
	previous, current := d.offer.Load(), &offer{*toolbox.New(catalogue), map[string][]byte{}}
	for name, action := range current.Offered {
		current.listed[name] = canon.Encode(action)
		if !bytes.Equal(current.listed[name], previous.listed[name]) {
			d.addTool(name, action)
		}
	}
	d.offer.Store(current)
	if current.Cases && !previous.Cases {
		d.addBuiltIn(*toolbox.BuiltInNamed(toolbox.ReadCase))
	} else if !current.Cases {
		d.server.RemoveTools(toolbox.ReadCase)
	}
	d.server.RemoveTools(slices.DeleteFunc(canon.Keys(previous.listed), func(name string) bool { return current.listed[name] != nil })...)
}

func (d *Door) addTool(name string, a api.Action) {
	defer func() { // the SDK panics on a schema that clients would reject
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
	d.server.AddTool(tool, nil) // no handler, because route intercepts the calls
}
