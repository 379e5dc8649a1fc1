package mcp

import (
	"bytes"
	"slices"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

// offer is a catalogue as MCP lists it. It does not change.
type offer struct {
	toolbox.Box
	// listed has the definition of each tool that is not withheld.
	listed map[string][]byte
}

// take has the SDK list the tools of a catalogue.
func (d *Door) take(catalogue api.Catalogue) {
	was, is := d.offer.Load(), &offer{*toolbox.New(catalogue), map[string][]byte{}}
	for name, action := range is.Offered {
		is.listed[name] = canon.Encode(action)
		if !bytes.Equal(is.listed[name], was.listed[name]) {
			d.list(name, action)
		}
	}
	d.offer.Store(is)
	if is.Cases && !was.Cases {
		d.addBuiltIn(*toolbox.BuiltInNamed(toolbox.ReadCase))
	} else if !is.Cases {
		d.server.RemoveTools(toolbox.ReadCase)
	}
	d.server.RemoveTools(slices.DeleteFunc(canon.Keys(was.listed), func(name string) bool { return is.listed[name] != nil })...)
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
