package expr

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Deferred compiles a bare condition that is tested later, maybe in another
// process, once the variable late has a value. It renders as JSON that
// [Resume] reads: the condition under "that", the other values that it names
// under "given", and which of those are money or times under "types".
func (s *Scope) Deferred(n *yamlfile.Node, late string) *Template {
	e := s.Expr(n, Bool)
	if e == nil {
		return nil
	}
	paths := slices.DeleteFunc(pathsIn(e.tree), func(path []string) bool { return path[0] == late || s.vars[path[0]] == nil })
	for _, path := range paths {
		if t := s.vars[path[0]]; t.wrap != nil && t.wrap(types.DynType).TypeName() == "optional_type" {
			n.Errorf("cannot use %s, which may be absent", path[0])
		}
	}
	return &Template{parts: []part{{code: true, expr: e}}, deferred: func(vars Vars) any {
		rendered := canon.Object{"that": e.text}
		if len(paths) > 0 {
			given, marks := flatten(pick(canon.Object(vars), paths))
			rendered["given"] = given
			if marks != nil {
				rendered["types"] = marks
			}
		}
		return rendered
	}}
}

// Resume makes a rendered [Scope.Deferred] ready to be tested.
func Resume(rendered any, late string) (test func(value any) (bool, error), err error) {
	object, _ := rendered.(canon.Object)
	vars, _ := unflatten(object["given"], object["types"]).(canon.Object)
	fields := Fields{late: Any}
	for name := range vars {
		fields[name] = Any
	}
	var faults yamlfile.Diagnostics
	e := NewScope(fields).Expr(yamlfile.FromValue("", object["that"], &faults), Bool)
	if e == nil {
		return nil, errors.New(faults[0].Message)
	}
	return func(value any) (bool, error) { return e.Test(Vars(vars).With(late, value)) }, nil
}

// pathsIn lists each identifier with the fields that are selected from it, as in state, invoice, version.
func pathsIn(tree *ast.AST) (paths [][]string) {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.IdentKind)) {
		path := []string{node.AsIdent()}
		for outer, more := node.Parent(); more; outer, more = outer.Parent() {
			field := selected(outer)
			if field == "" {
				break
			}
			path = append(path, field)
		}
		paths = append(paths, path)
	}
	return paths
}

// selected is the field that a step selects, or empty if it does something else.
func selected(node ast.Expr) string {
	switch {
	case node.Kind() == ast.SelectKind:
		return node.AsSelect().FieldName()
	case node.Kind() == ast.CallKind && node.AsCall().FunctionName() == operators.OptSelect:
		return canon.Text(node.AsCall().Args()[1].AsLiteral().Value())
	}
	return ""
}

// pick is as much of v as the paths lead to.
func pick(v any, paths [][]string) any {
	object, is := v.(canon.Object)
	if !is || slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 }) {
		return v
	}
	rests, picked := map[string][][]string{}, canon.Object{}
	for _, path := range paths {
		rests[path[0]] = append(rests[path[0]], path[1:])
	}
	for key, rest := range rests {
		if value, present := object[key]; present {
			picked[key] = pick(value, rest)
		}
	}
	return picked
}

// flatten gives v as JSON, and marks what was money or a time, by key or index. The marks are nil if nothing was.
func flatten(v any) (plain, marks any) {
	marked := canon.Object{}
	inner := func(key string, value any) any {
		value, mark := flatten(value)
		if mark != nil {
			marked[key], marks = mark, marked
		}
		return value
	}
	switch v := v.(type) {
	case money.Money:
		return v.Object(), "money"
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano), "time"
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = inner(strconv.Itoa(i), item)
		}
		return items, marks
	case canon.Object:
		object := canon.Object{}
		for key, value := range v {
			object[key] = inner(key, value)
		}
		return object, marks
	}
	return canon.Value(v), nil
}

func unflatten(v, marks any) any {
	marked, nested := marks.(canon.Object)
	if !nested {
		name, _ := marks.(string)
		return map[string]*Type{"money": Money, "time": Time}[name].Revive(v)
	}
	switch v := v.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = unflatten(item, marked[strconv.Itoa(i)])
		}
		return items
	case canon.Object:
		object := canon.Object{}
		for key, value := range v {
			object[key] = unflatten(value, marked[key])
		}
		return object
	}
	return v
}
