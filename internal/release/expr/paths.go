package expr

import (
	"fmt"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Reads reports whether the value at a dotted path, such as state.login.token, can affect the expression. That is so if
// the expression refers to that path, to something inside it, or to something that contains it.
func (e *Expr) Reads(path string) (reads bool) {
	if e == nil {
		return false
	}
	inner := map[int64]bool{} // the nodes that are only a prefix of a longer path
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

// Reads reports whether [Expr.Reads] is true for any expression in the template.
func (t *Template) Reads(path string) bool {
	return t.anyExpr(func(e *Expr) bool { return e.Reads(path) })
}

// pathOf returns the dotted path of a variable or a chain of its fields, and "" for any other expression.
func pathOf(node ast.Expr) string {
	if node.Kind() == ast.IdentKind {
		return node.AsIdent()
	}
	if of, field := selection(node); of != nil && pathOf(of) != "" {
		return pathOf(of) + "." + field
	}
	return ""
}

// selection splits a.b or a.?b into its operand and its field. For any other expression, of is nil.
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
