package contract

import (
	"strconv"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/toolname"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Hints are the MCP annotations that a contract may give. Its effect says whether a tool only reads.
var Hints = []string{"destructiveHint", "idempotentHint", "openWorldHint"}

// compileOffer reads how the MCP door offers the action. Like a description, that changes nothing of what it does.
func (c compiler) compileOffer(n *yamlfile.Node) {
	n.AllowKeys("name", "title", "annotations", "output", "method").OmitFromCanonical()
	name, method, output := n.Get("name"), n.Get("method"), n.Get("output")
	c.Offer = api.Offer{Name: name.Literal(), Title: n.Get("title").Text(), Method: method.Choice(api.Methods()...)}
	if name.Exists() && !toolname.Valid(c.Offer.Name) {
		name.Errorf("a tool's name starts with a letter, has up to %d letters, digits, _ and -, and does not start with %s", toolname.MaxLength, toolname.BuiltinPrefix)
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
			field.Errorf("is only for a read, since a change may end without an answer; remove it")
		}
	}
}

// Verbatim reports whether agents get the target's content as it came.
func (c *Contract) Verbatim() bool {
	return c.returns == nil && c.Execute.kind.Result["content"] != "" && (c.Execute.fetch == nil || !c.Execute.fetch.scans)
}

// Content is the content of an answer, with show applied to its blocks, or nil if there was no answer.
func Content(answer canon.Object, show func(any) any) *api.Content {
	if answer["content"] == nil {
		return nil
	}
	code, _ := strconv.ParseInt(canon.Text(answer["code"]), 10, 64)
	return &api.Content{Blocks: canon.Bytes(show(answer["content"])), Structured: answer["structured"] == true, Code: code}
}
