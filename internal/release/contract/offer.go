package contract

import (
	"strconv"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Hints lists the MCP annotations that a contract may set. readOnlyHint is not one, because it follows from the effect.
var Hints = []string{"destructiveHint", "idempotentHint", "openWorldHint"}

// compileOffer compiles the mcp section, which says how the MCP door offers the action. Like a description, it does not
// change what the action does, so it is left out of the digest.
func (c compiler) compileOffer(n *yamlfile.Node) {
	n.AllowKeys("name", "title", "annotations", "output", "method").OmitFromCanonical()
	name, method, output := n.Get("name"), n.Get("method"), n.Get("output")
	c.Offer = api.Offer{Name: name.Literal(), Title: n.Get("title").Text(), Method: method.Choice(api.Methods()...)}
	if name.Exists() && !toolname.Valid(c.Offer.Name) {
		name.Errorf("must start with a letter, have up to %d letters, digits, _ and -, and not start with %s",
			toolname.MaxLength, toolname.BuiltinPrefix)
	}
	for _, hint := range n.Get("annotations").AllowKeys(Hints...).Fields() {
		if c.Offer.Annotations == nil {
			c.Offer.Annotations = map[string]bool{}
		}
		c.Offer.Annotations[hint.Key] = hint.Bool()
	}
	if output.Exists() {
		c.Offer.Output = canon.Bytes(output.Value())
		if !output.IsMap() || output.Get("type").Scalar() != "object" {
			output.Errorf("must be a JSON Schema with type: object")
		}
	}
	for _, field := range []*yamlfile.Node{method, output} {
		if field.Exists() && c.Effect != Read && c.Effect != "" {
			field.Errorf("applies only to a read, because a change may finish without an answer; remove it")
		}
	}
}

// Verbatim reports whether agents get the target's content blocks unchanged.
func (c *Contract) Verbatim() bool {
	return c.returns == nil && c.Execute.kind.Result["content"] != "" && (c.Execute.fetch == nil || !c.Execute.fetch.scans)
}

// Content returns the content of an answer, with filter applied to its blocks. It returns nil if the answer has none.
func Content(answer canon.Object, filter func(any) any) *api.Content {
	if answer["content"] == nil {
		return nil
	}
	code, _ := strconv.ParseInt(canon.Text(answer["code"]), 10, 64)
	return &api.Content{Blocks: canon.Bytes(filter(answer["content"])), Structured: answer["structured"] == true, Code: code}
}
