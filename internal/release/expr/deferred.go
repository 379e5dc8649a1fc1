package expr

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"cel.dev/cel-go/common/types"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// Deferred compiles a condition that is evaluated later, possibly in another process, once the variable named late has
// a value.
//
// The template renders as JSON for [Resume]. That has the condition under "that" and the other values that it uses
// under "given". "types" marks which of those values are money or times.
func (s *Scope) Deferred(n *yamlfile.Node, late string) *Template {
	e := s.Expr(n, Bool)
	if e == nil {
		return nil
	}
	paths := slices.DeleteFunc(slices.Clone(e.paths), func(path []string) bool {
		return path[0] == late || s.vars[path[0]] == nil
	})
	for _, path := range paths {
		if t := s.vars[path[0]]; t.wrap != nil && t.wrap(types.DynType).TypeName() == "optional_type" {
			n.Errorf("cannot use %s, which may be absent", path[0])
		}
	}
	return &Template{parts: []part{{code: true, expr: e}}, deferred: func(vars Vars) any {
		rendered := canon.Object{"that": e.text}
		if len(paths) > 0 {
			given, marks := toJSON(pick(canon.Object(vars), paths))
			rendered["given"] = given
			if marks != nil {
				rendered["types"] = marks
			}
		}
		return rendered
	}}
}

// Resume compiles a rendered [Scope.Deferred] condition. The function that it returns evaluates the condition for a
// value of the variable named late.
func Resume(rendered any, late string) (test func(value any) (bool, error), err error) {
	object, _ := rendered.(canon.Object)
	vars, _ := fromJSON(object["given"], object["types"]).(canon.Object)
	fields := Fields{late: Any}
	for name := range vars {
		fields[name] = Any
	}
	var diagnostics yamlfile.Diagnostics
	e := NewScope(fields).Expr(yamlfile.FromValue("", object["that"], &diagnostics), Bool)
	if e == nil {
		return nil, errors.New(diagnostics[0].Message)
	}
	return func(value any) (bool, error) { return e.Test(Vars(vars).With(late, value)) }, nil
}

// pick returns the parts of v that the paths select.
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

// toJSON converts v to JSON values. marks mirrors the structure of v, by key or index, and records where money and
// times were. It is nil if there were none.
func toJSON(v any) (plain, marks any) {
	switch v := v.(type) {
	case money.Money:
		return v.Object(), "money"
	case time.Time:
		return v.UTC().Format(time.RFC3339Nano), "time"
	case []any, canon.Object:
		marked := canon.Object{}
		plain = mapChildren(v, func(key string, child any) any {
			child, mark := toJSON(child)
			if mark != nil {
				marked[key] = mark
				marks = marked
			}
			return child
		})
		return plain, marks
	}
	return canon.Value(v), nil
}

// fromJSON reverses toJSON.
func fromJSON(v, marks any) any {
	marked, nested := marks.(canon.Object)
	if !nested {
		name, _ := marks.(string)
		return map[string]*Type{"money": Money, "time": Time}[name].Revive(v)
	}
	return mapChildren(v, func(key string, child any) any { return fromJSON(child, marked[key]) })
}

// mapChildren returns a copy of a list or an object with f applied to each item or field. The key of an item is its
// index. Any other value is returned as it is.
func mapChildren(v any, f func(key string, child any) any) any {
	switch v := v.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = f(strconv.Itoa(i), item)
		}
		return items
	case canon.Object:
		object := canon.Object{}
		for key, value := range v {
			object[key] = f(key, value)
		}
		return object
	}
	return v
}
