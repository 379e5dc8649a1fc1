package expr

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Reads reports whether the value at a dotted path, such as state.login.token, can bear on
// the expression: it names that path, something inside it, or something that holds it.
func (e *Expr) Reads(path string) (reads bool) {
	if e == nil {
		return false
	}
	inner := map[int64]bool{} // the starts of longer paths
	ast.PreOrderVisit(e.tree.Expr(), ast.NewExprVisitor(func(node ast.Expr) {
		if of, _ := selection(node); of != nil {
			inner[of.ID()] = true
		}
		if named := pathOf(node); named != "" && !inner[node.ID()] {
			reads = reads || strings.HasPrefix(path+".", named+".") || strings.HasPrefix(named, path+".")
		}
	}))
	return reads
}

// Reads is [Expr.Reads] of any expression in the template.
func (t *Template) Reads(path string) bool {
	if t == nil {
		return false
	}
	nested := slices.AppendSeq(slices.Clone(t.items), maps.Values(t.fields))
	return slices.ContainsFunc(t.parts, func(p part) bool { return p.expr.Reads(path) }) ||
		slices.ContainsFunc(nested, func(inner *Template) bool { return inner.Reads(path) })
}

// pathOf is empty for anything but a variable and its fields.
func pathOf(node ast.Expr) string {
	if node.Kind() == ast.IdentKind {
		return node.AsIdent()
	}
	if of, field := selection(node); of != nil && pathOf(of) != "" {
		return pathOf(of) + "." + field
	}
	return ""
}

// selection takes a.b and a.?b apart.
func selection(node ast.Expr) (of ast.Expr, field string) {
	switch {
	case node.Kind() == ast.SelectKind:
		return node.AsSelect().Operand(), node.AsSelect().FieldName()
	case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.OptSelect:
		args := node.AsCall().Args()
		return args[0], fmt.Sprint(args[1].AsLiteral().Value())
	}
	return nil, ""
}
