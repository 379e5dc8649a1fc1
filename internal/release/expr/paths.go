package expr

import (
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
)

// Reads reports whether the value at a dotted path, such as state.login.token, can affect the expression. That is so if
// the expression refers to that path, to something inside it, or to something that contains it.
func (e *Expr) Reads(path string) bool {
	return e != nil && slices.ContainsFunc(e.paths, func(keys []string) bool {
		named := strings.Join(keys, ".")
		return strings.HasPrefix(path+".", named+".") || strings.HasPrefix(named, path+".")
	})
}

// Reads reports whether [Expr.Reads] is true for any expression in the template.
func (t *Template) Reads(path string) bool {
	return t.anyExpr(func(e *Expr) bool { return e.Reads(path) })
}

// pathsIn returns each identifier with the chain of fields selected from it, such as [state invoice version].
func pathsIn(tree *ast.AST) (paths [][]string) {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		path := []string{node.AsIdent()}
		for outer, more := node.Parent(); more && selectedField(outer) != ""; outer, more = outer.Parent() {
			path = append(path, selectedField(outer))
		}
		paths = append(paths, path)
	}
	return paths
}

// selectedField returns b for a.b or a.?b, and "" for any other expression.
func selectedField(node ast.Expr) string {
	switch {
	case node.Kind() == ast.SelectKind:
		return node.AsSelect().FieldName()
	case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.OptSelect:
		return fmt.Sprint(node.AsCall().Args()[1].AsLiteral().Value())
	}
	return ""
}
