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
	"github.com/doorsill/doorsill/internal/release/schema"
)

var fieldOrder = []string{
	"description", "effect", "mcp", "input", "canonical", "resource", "identity", "summary", "state", "require", "review",
	"execute", "readback", "recovery", "repeat_after",
}

func annotations(t mcp.Tool) canon.Object {
	given, _ := t.Definition["annotations"].(canon.Object)
	return given
}

func isReadOnly(t mcp.Tool) bool { return annotations(t)["readOnlyHint"] == true }

func isRead(c mapping) bool { return c.text("effect") == contract.Read }

// toolOf returns the name of the tool that a contract executes.
func toolOf(c mapping) string { return c.get("execute").text("tool") }

// plainContract returns the contract for a tool that no pack knows. For a change, it guarantees only that the tool is
// called at most once. It has no settles_within, because a server may continue a cancelled call for any length of time.
func plainContract(tool string, reads bool) mapping {
	c := newMapping()
	c.set("effect", contract.Read)
	c.ensureMap("execute").set("tool", tool)
	c.get("execute").set("arguments", "${{ args }}")
	if !reads {
		c.set("effect", contract.Irreversible)
		c.set("readback", "none")
		c.ensureMap("recovery").set("attempts", 1)
		c.set("repeat_after", "0s")
	}
	return c
}

// applyDefinition copies a tool's definition into its contract, and returns notes on what it had to change. If the
// description or the input is the same as in the previous definition, the contract keeps its own, with the user's
// edits.
func applyDefinition(c mapping, t, previous mcp.Tool) (notes []string, err error) {
	differs := func(field string) bool {
		return !previous.Matches(c.get("execute").text("pin")) ||
			canon.Text(previous.Definition[field]) != canon.Text(t.Definition[field])
	}
	if differs("inputSchema") {
		var adapted canon.Object
		adapted, notes, err = schema.Adapt(t.Definition["inputSchema"])
		if err != nil {
			return nil, err
		}
		if c.has("input") {
			notes = append(notes, "its input is replaced, so any limits that you added there are lost")
		}
		c.set("input", adapted)
	}
	if differs("description") {
		c.setOrRemove("description", t.Definition["description"], t.Definition["description"] != nil)
	}
	offer, title, hints := c.ensureMap("mcp"), t.Definition["title"], canon.Object{}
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
	// Clients validate each result against the output schema, so offer it only if every result comes straight from the
	// server.
	output, _ := t.Definition["outputSchema"].(canon.Object)
	isVerbatim := isRead(c) && !c.has("returns")
	offer.setOrRemove("output", output, isVerbatim && output["type"] == "object" && schema.Compiles(output))
	return notes, nil
}

// pinCalls sets the connector and the pin of each call in a contract. It fails if the server lacks one of the tools.
func (f *File) pinCalls(c mapping, tools map[string]mcp.Tool) (err error) {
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
	c.get("mcp").order("name")
	return err
}

// calls returns the tool calls in a contract.
func calls(c mapping) []mapping {
	all := []mapping{c.get("execute"), c.get("readback"), c.get("recovery").get("resume")}
	for _, reads := range []mapping{c.get("state"), c.get("readback").get("reads"), c.get("compensate").get("reads")} {
		reads.each(func(_ string, read mapping) { all = append(all, read) })
	}
	return slices.DeleteFunc(all, func(call mapping) bool { return call.text("tool") == "" })
}

// validate compiles a contract as it would be read back from the file, and returns its first error.
func (f *File) validate(c mapping) error {
	var diagnostics yamlfile.Diagnostics
	text, err := dump(expanded(c.Node).Node)
	if n := yamlfile.Parse("", text, &diagnostics); err == nil && n != nil {
		contract.Compile(n, f.kinds())
	}
	if i := slices.IndexFunc(diagnostics, func(d yamlfile.Diagnostic) bool { return !d.Warning }); i >= 0 {
		return errors.New(strings.TrimSpace(diagnostics[i].Field + " " + diagnostics[i].Message))
	}
	return err
}

func (f *File) kinds() contract.Kinds {
	kinds := contract.Kinds{}
	f.root.get("connectors").each(func(name string, settings mapping) {
		for _, kind := range f.options.Kinds {
			if settings.has(kind.Name) {
				kinds[name] = kind
			}
		}
	})
	return kinds
}

var stringSchema = canon.Object{"type": "string"}

// methods lists the MCP methods for resources and prompts that become read actions. Each has the suffix of its action's
// name, and its arguments.
var methods = map[string]struct {
	action     string
	properties canon.Object
	required   []any
}{
	api.ListResources: {action: "resources.list"},
	api.ListTemplates: {action: "resources.templates"},
	api.ReadResource:  {"resources.read", canon.Object{"uri": stringSchema}, []any{"uri"}},
	api.ListPrompts:   {action: "prompts.list"},
	api.GetPrompt: {"prompts.get", canon.Object{
		"name": stringSchema, "arguments": canon.Object{"type": "object", "additionalProperties": stringSchema},
	}, []any{"name"}},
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

// methodContract returns the contract for one of methods.
func (f *File) methodContract(method string) mapping {
	c, m := newMapping(), methods[method]
	c.set("effect", contract.Read)
	c.ensureMap("mcp").set("method", method)
	c.ensureMap("input").set("type", "object")
	execute := newMapping()
	execute.set("connector", f.Name)
	execute.set("method", method)
	if m.properties != nil {
		c.get("input").set("required", m.required)
		c.get("input").set("properties", m.properties)
		execute.set("arguments", "${{ args }}")
	}
	resource := map[string]string{api.ReadResource: "${{ args.uri }}", api.GetPrompt: "prompt:${{ args.name }}"}[method]
	c.setOrRemove("resource", resource, resource != "")
	c.set("execute", execute)
	return c
}
