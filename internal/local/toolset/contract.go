package toolset

import (
	"errors"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector/mcp"
	"github.com/doorsill/doorsill/internal/release/contract"
	input "github.com/doorsill/doorsill/internal/release/schema"
)

var fieldOrder = []string{
	"description", "effect", "mcp", "input", "canonical", "resource", "identity", "summary", "state", "require", "review",
	"execute", "readback", "recovery", "repeat_after",
}

func annotations(t mcp.Tool) canon.Object {
	given, _ := t.Definition["annotations"].(canon.Object)
	return given
}

func onlyReads(t mcp.Tool) bool { return annotations(t)["readOnlyHint"] == true }

// plainContract promises nothing of a tool but that it is called once. A server may go on with a call
// that it was told to cancel, for any length of time, so there is no settles_within.
func plainContract(tool string, reads bool) mapping {
	c := newMapping()
	c.set("effect", contract.Read)
	c.make("execute").set("tool", tool)
	c.in("execute").set("arguments", "${{ args }}")
	if !reads {
		c.set("effect", contract.Irreversible)
		c.set("readback", "none")
		c.make("recovery").set("attempts", 1)
		c.set("repeat_after", "0s")
	}
	return c
}

// define writes into a contract what its tool's definition says, and gives what it had to change of that.
// A description or an input that is as it was stays, with what the user has made of it.
func define(c mapping, t, was mcp.Tool) (notes []string, err error) {
	differs := func(field string) bool {
		return !was.Matches(c.in("execute").text("pin")) || canon.Text(was.Definition[field]) != canon.Text(t.Definition[field])
	}
	if differs("inputSchema") {
		var schema canon.Object
		if schema, notes, err = input.Adapt(t.Definition["inputSchema"]); err != nil {
			return nil, err
		}
		if c.index("input") >= 0 {
			notes = append(notes, "its input is replaced, with any limits that you have added there")
		}
		c.set("input", schema)
	}
	if differs("description") {
		c.setOrRemove("description", t.Definition["description"], t.Definition["description"] != nil)
	}
	offer, title, hints := c.make("mcp"), t.Definition["title"], canon.Object{}
	if title == nil {
		title = annotations(t)["title"]
	}
	for _, hint := range contract.Hints {
		if value, given := annotations(t)[hint]; given {
			hints[hint] = value
		}
	}
	offer.setOrRemove("title", title, title != nil)
	offer.setOrRemove("annotations", hints, len(hints) > 0)
	// A client checks each result against it, so it is offered only where a result is always the server's own.
	output, _ := t.Definition["outputSchema"].(canon.Object)
	offer.setOrRemove("output", output, output["type"] == "object" && input.Usable(output) && c.text("effect") == contract.Read && c.index("returns") < 0)
	return notes, nil
}

// complete gives each call of a contract its connector and its pin. It fails if the server lacks one of them.
func (f *File) complete(c mapping, tools map[string]mcp.Tool) (err error) {
	for _, call := range calls(c) {
		tool, offered := tools[call.text("tool")]
		if !offered {
			err = errors.New("it needs the tool " + call.text("tool"))
		}
		call.set("connector", f.Name)
		call.set("pin", tool.Pin)
		call.order("connector", "tool", "pin")
	}
	c.order(fieldOrder...)
	c.in("mcp").order("name")
	return err
}

// calls lists the calls of a tool in a contract.
func calls(c mapping) []mapping {
	all := []mapping{c.in("execute"), c.in("readback"), c.in("recovery").in("resume")}
	for _, reads := range []mapping{c.in("state"), c.in("readback").in("reads")} {
		reads.each(func(_ string, read mapping) { all = append(all, read) })
	}
	return slices.DeleteFunc(all, func(call mapping) bool { return call.text("tool") == "" })
}

// compiles gives the first fault of a contract, as it would be read back from the file.
func (f *File) compiles(c mapping) error {
	var faults yamlfile.Diagnostics
	text, err := dump(expanded(c.Node).Node)
	if n := yamlfile.Parse("", text, &faults); err == nil && n != nil {
		contract.Compile(n, f.kinds())
	}
	if i := slices.IndexFunc(faults, func(fault yamlfile.Diagnostic) bool { return !fault.Warning }); i >= 0 {
		return errors.New(strings.TrimSpace(faults[i].Field + " " + faults[i].Message))
	}
	return err
}

func (f *File) kinds() contract.Kinds {
	kinds := contract.Kinds{}
	f.root.in("connectors").each(func(name string, settings mapping) {
		for _, kind := range f.options.Kinds {
			if settings.index(kind.Name) >= 0 {
				kinds[name] = kind
			}
		}
	})
	return kinds
}

var text = canon.Object{"type": "string"}

// methods has, for each method that passes as a governed read, the end of its action's name and its arguments.
var methods = map[string]struct {
	action     string
	properties canon.Object
	required   []any
}{
	api.ListResources: {action: "resources.list"},
	api.ListTemplates: {action: "resources.templates"},
	api.ReadResource:  {"resources.read", canon.Object{"uri": text}, []any{"uri"}},
	api.ListPrompts:   {action: "prompts.list"},
	api.GetPrompt:     {"prompts.get", canon.Object{"name": text, "arguments": canon.Object{"type": "object", "additionalProperties": text}}, []any{"name"}},
	api.Complete: {"completion.complete", canon.Object{
		"ref": canon.Object{"type": "object"}, "argument": canon.Object{"type": "object"}, "context": canon.Object{"type": "object"},
	}, []any{"ref", "argument"}},
}

func offeredMethods(server mcp.Server) (offered []string) {
	if server.Resources {
		offered = append(offered, api.ListResources, api.ListTemplates, api.ReadResource)
	}
	if server.Prompts {
		offered = append(offered, api.ListPrompts, api.GetPrompt)
	}
	if server.Completes {
		offered = append(offered, api.Complete)
	}
	return offered
}

func (f *File) methodContract(method string) mapping {
	c, m := newMapping(), methods[method]
	c.set("effect", contract.Read)
	c.make("mcp").set("method", method)
	c.make("input").set("type", "object")
	execute := newMapping()
	execute.set("connector", f.Name)
	execute.set("method", method)
	if m.properties != nil {
		c.in("input").set("required", m.required)
		c.in("input").set("properties", m.properties)
		execute.set("arguments", "${{ args }}")
	}
	resource := map[string]string{api.ReadResource: "${{ args.uri }}", api.GetPrompt: "prompt:${{ args.name }}"}[method]
	c.setOrRemove("resource", resource, resource != "")
	c.set("execute", execute)
	return c
}
