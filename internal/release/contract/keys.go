package contract

import (
	"cmp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// keys holds the parts of a contract that depend only on the arguments and the requestor: what identifies a duplicate,
// which resources are locked, and the amount.
type keys struct {
	canonical   map[string]*expr.Expr
	consequence string
	resource    *expr.Template
	identity    *expr.Template
	amount      *expr.Template
}

func (c compiler) compileKeys(n *yamlfile.Node) {
	scope := expr.NewScope(expr.Fields{"args": c.Input.Type, "requestor": idOnly})
	c.keys = keys{
		canonical:   map[string]*expr.Expr{},
		consequence: cmp.Or(n.Get("consequence").Literal(), c.Name),
		resource:    compileName(n.Get("resource"), scope),
		identity:    compileName(n.Get("identity"), scope),
		amount:      compileAmount(n.Get("amount"), scope),
	}
	if c.keys.consequence == c.Name {
		n.Get("consequence").OmitFromCanonical()
	}
	n.Get("resource").Set()
	if identity := n.Get("identity"); len(identity.OneOrMore()) == 1 {
		identity.Set() // A list of one equals its item. A longer list keeps its order.
	}
	for _, field := range c.allowOnlyArguments(n.Get("canonical").OmitEmpty()).Fields() {
		c.keys.canonical[field.Key] = scope.Expr(field, expr.Any)
	}
}

// allowOnlyArguments reports each field of n that is not an argument of the action, and returns n.
func (c *Contract) allowOnlyArguments(n *yamlfile.Node) *yamlfile.Node {
	known := c.Input.Fields()
	for _, field := range n.Fields() {
		if !slices.Contains(known, field.Key) && c.Input.Type.Member(field.Key) != nil {
			known = append(known, field.Key) // The input allows undeclared arguments.
		}
	}
	return n.AllowKeys(known...)
}

// compileName compiles a resource or an identity.
func compileName(n *yamlfile.Node, scope *expr.Scope) *expr.Template {
	for _, part := range n.NotEmpty("give a template, as in ${{ args.id }}").OneOrMore() {
		if strings.Contains(part.Text(), "args.") && !part.HasTemplate() {
			part.Rejectf("is plain text, so it would be the same for every proposal; put the expression in ${{ }}")
		}
	}
	return scope.Template(n, nil)
}

func compileAmount(n *yamlfile.Node, scope *expr.Scope) *expr.Template {
	const hint = `must be money; write ${{ args.amount }} for an argument with format: money, ` +
		`or ${{ money(args.value, "GBP") }}`
	if n.Exists() && !strings.Contains(canon.Text(n.Value()), "${{") {
		if fixed, err := money.From(n.Value()); err == nil {
			n.SetCanonical(fixed.String())
		} else {
			n.Rejectf(hint)
		}
	}
	amount := scope.Template(n, nil)
	if amount != nil && !slices.Contains([]*expr.Type{expr.Money, expr.Any, expr.String}, amount.Type()) {
		n.Errorf(hint)
	}
	return amount
}

// keyDigest computes [Contract.KeyDigest].
func keyDigest(n *yamlfile.Node) string {
	parts := canon.Object{}
	for _, key := range []string{"input", "canonical", "consequence", "resource", "identity"} {
		parts[key] = n.Get(key).Canonical()
	}
	return canon.Digest("keying", parts)
}

// HasIdentity reports whether the contract defines an identity for detecting duplicates.
func (c *Contract) HasIdentity() bool { return c.keys.identity != nil }

// HasResource reports whether the contract names the resources that it touches.
func (c *Contract) HasResource() bool { return c.keys.resource != nil }

// HasAmount reports whether the contract declares an amount, which a grant's max_amount and budgets can limit.
func (c *Contract) HasAmount() bool { return c.keys.amount != nil }

// Consequence returns the name that the contract shares with other actions that have the same real-world effect.
func (c *Contract) Consequence() string { return c.keys.consequence }
