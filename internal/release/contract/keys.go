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

// keys is the part of a contract that says which proposals are the same.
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
		identity.Set() // the order of several parts matters
	}
	for _, field := range c.onlyArguments(n.Get("canonical").OmitEmpty()).Fields() {
		c.keys.canonical[field.Key] = scope.Expr(field, expr.Any)
	}
}

// onlyArguments reports each field of n that is not an argument, and returns n.
func (c *Contract) onlyArguments(n *yamlfile.Node) *yamlfile.Node {
	known := c.Input.Fields()
	for _, field := range n.Fields() {
		if !slices.Contains(known, field.Key) && c.Input.Type.Member(field.Key) != nil {
			known = append(known, field.Key) // the input takes any name
		}
	}
	return n.AllowKeys(known...)
}

func compileName(n *yamlfile.Node, scope *expr.Scope) *expr.Template {
	for _, part := range n.NotEmpty("give a template, as in ${{ args.id }}").OneOrMore() {
		if text := part.Text(); strings.Contains(text, "args.") && !strings.Contains(text, "${{") {
			part.Errorf("would be this same text for every proposal; an expression needs ${{ }} here")
			part.Mute()
		}
	}
	return scope.Template(n, nil)
}

func compileAmount(n *yamlfile.Node, scope *expr.Scope) *expr.Template {
	const hint = `must give money; write ${{ args.amount }} for an argument of format: money, or ${{ money(args.value, "GBP") }}`
	if n.Exists() && !strings.Contains(canon.Text(n.Value()), "${{") {
		if fixed, err := money.From(n.Value()); err == nil {
			n.SetCanonical(fixed.String())
		} else {
			n.Errorf(hint)
			n.Mute()
		}
	}
	amount := scope.Template(n, nil)
	if amount != nil && !slices.Contains([]*expr.Type{expr.Money, expr.Any, expr.String}, amount.Type()) {
		n.Errorf(hint)
	}
	return amount
}

func keying(n *yamlfile.Node) string {
	parts := canon.Object{}
	for _, key := range []string{"input", "canonical", "consequence", "resource", "identity"} {
		parts[key] = n.Get(key).Canonical()
	}
	return canon.Digest("keying", parts)
}

// HasIdentity reports whether the contract names its consequence itself.
func (c *Contract) HasIdentity() bool { return c.keys.identity != nil }

// HasResource reports whether the contract names what it touches.
func (c *Contract) HasResource() bool { return c.keys.resource != nil }

// HasAmount reports whether ceilings and budgets have something to measure.
func (c *Contract) HasAmount() bool { return c.keys.amount != nil }

// Consequence is the name that the contract shares with others that bring about the same thing.
func (c *Contract) Consequence() string { return c.keys.consequence }
