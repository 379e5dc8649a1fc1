package input

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/expr"
	"github.com/doorsill/doorsill/internal/money"
)

// maxTypeDepth ends the walk of a schema that refers to itself.
const maxTypeDepth = 6

// shape is what a schema says for certain of a value. Where it allows several
// kinds, the kind is empty and the value is left to the validator.
type shape struct {
	kind     string // a JSON Schema type, or money
	nullable bool
	fields   map[string]*shape
	open     bool   // it may have fields that are not declared
	elem     *shape // an item, or a field that is not declared
	required []any
	preset   any
}

type shapes struct {
	root canon.Object
	refs map[string]*shape
}

func (s shapes) of(v any, depth int) *shape {
	schema, _ := v.(canon.Object)
	if ref, is := schema["$ref"].(string); is && schema["properties"] == nil && schema["default"] == nil {
		if s.refs[ref] == nil {
			s.refs[ref] = &shape{}
			*s.refs[ref] = *s.of(resolve(s.root, ref), depth)
		}
		return s.refs[ref]
	}
	out := &shape{preset: schema["default"]}
	out.required, _ = schema["required"].([]any)
	out.kind, out.nullable = kindOf(schema)
	if properties, declared := schema["properties"].(canon.Object); declared {
		out.fields = map[string]*shape{}
		for _, name := range canon.Keys(properties) {
			out.fields[name] = s.of(properties[name], depth+1)
		}
	}
	more := schema["additionalProperties"]
	out.open = more != nil && more != false || schema["patternProperties"] != nil || schema["unevaluatedProperties"] == true
	if out.kind == "array" && schema["prefixItems"] == nil {
		more = schema["items"]
	}
	if _, is := more.(canon.Object); is && schema["patternProperties"] == nil {
		out.elem = s.of(more, depth+1)
	}
	if depth < canon.MaxDepth {
		s.addBranches(out, schema, depth)
	}
	return out
}

// addBranches sees through a choice between one thing and null. Any other
// branch that declares fields leaves the object open to the type checker.
func (s shapes) addBranches(out *shape, schema canon.Object, depth int) {
	all := branches(schema, s.root)
	others := slices.DeleteFunc(slices.Clone(all), func(branch canon.Object) bool { return branch["type"] == "null" })
	if out.kind == "" && len(others) == 1 && schema["$ref"] == nil {
		preset := out.preset
		*out = *s.of(others[0], depth+1)
		out.nullable, out.preset = out.nullable || len(all) > 1, preset
		return
	}
	for _, branch := range others {
		out.open = out.open || declaresFields(branch, s.root, 0)
	}
}

func kindOf(schema canon.Object) (kind string, nullable bool) {
	kinds, listed := schema["type"].([]any)
	if !listed && schema["type"] != nil {
		kinds = []any{schema["type"]}
	}
	others := slices.DeleteFunc(slices.Clone(kinds), func(kind any) bool { return kind == "null" })
	choices, _ := schema["enum"].([]any)
	switch {
	case schema["format"] == "money":
		return "money", false
	case len(others) == 1:
		return canon.Text(others[0]), len(kinds) > 1
	case len(kinds) == 0 && schema["properties"] != nil:
		return "object", false
	case len(choices) > 0 && !slices.ContainsFunc(choices, func(v any) bool { _, is := v.(string); return !is }):
		return "string", false
	case len(kinds) > 0:
		return "", len(others) < len(kinds)
	case len(choices) > 0:
		return "", slices.ContainsFunc(choices, func(v any) bool { return v == nil })
	}
	return "", len(branches(schema, nil)) == 0 || slices.ContainsFunc(branches(schema, nil), func(b canon.Object) bool { return b["type"] == "null" })
}

var scalars = map[string]*expr.Type{"string": expr.String, "integer": expr.Int, "number": expr.Number, "boolean": expr.Bool}

func (s *shape) exprType(depth int) *expr.Type {
	switch {
	case s == nil || depth > maxTypeDepth:
		return expr.Any
	case s.kind == "money":
		return expr.Money
	case s.kind == "array" && !s.nullable:
		return expr.List(s.elem.exprType(depth + 1))
	case s.kind == "object" && s.fields != nil:
		fields := expr.Fields{}
		for name, field := range s.fields {
			fields[name] = field.exprType(depth + 1)
		}
		if s.open {
			return expr.OpenObject(fields)
		}
		return expr.Object(fields)
	case s.kind == "object" && !s.nullable:
		return expr.Map(s.elem.exprType(depth + 1))
	case scalars[s.kind] != nil && !s.nullable:
		return scalars[s.kind]
	}
	return expr.Any
}

// convert gives a value its one spelling, without loss. What it cannot convert
// it leaves for the validator to refuse.
func (s *shape) convert(v any, depth int) any {
	if s == nil {
		s = &shape{}
	}
	if text, is := v.(string); is && s.kind != "" && s.kind != "string" {
		if parsed, err := canon.Parse([]byte(text)); err == nil && parsed != nil {
			v = parsed
		}
	}
	if s.kind == "money" {
		if amount, err := money.From(v); err == nil {
			return amount.Object()
		}
		return v // as it was spelled, which may be what is wrong with it
	}
	switch v := v.(type) {
	case canon.Number:
		reduced, _ := canon.Reduce(v)
		return reduced
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = s.elem.convert(item, depth+1)
		}
		return items
	case canon.Object:
		return s.convertObject(v, depth)
	}
	return v
}

func (s *shape) convertObject(given canon.Object, depth int) canon.Object {
	object := make(canon.Object, len(given))
	for name, value := range given {
		switch field := s.fields[name]; {
		case field == nil:
			object[name] = s.elem.convert(value, depth+1)
		case value != nil || field.nullable || slices.Contains(s.required, any(name)):
			object[name] = field.convert(value, depth+1)
		}
	}
	for name, field := range s.fields {
		if _, has := object[name]; !has && field.preset != nil && depth < MaxDepth {
			object[name] = field.convert(field.preset, depth+1)
		}
	}
	return object
}

// measure refuses a value that is past the limits.
func measure(path string, v any, depth int) error {
	if depth > MaxDepth {
		return fmt.Errorf("%.100s nests more than %d deep", path, MaxDepth)
	}
	switch v := v.(type) {
	case string:
		if len(v) > MaxText {
			return fmt.Errorf("%.100s is longer than %d KiB", path, MaxText>>10)
		}
	case []any:
		for _, item := range v {
			if err := measure(strings.TrimSuffix(path, "[]")+"[]", item, depth+1); err != nil {
				return err
			}
		}
	case canon.Object:
		for _, key := range canon.Keys(v) {
			if err := measure(fmt.Sprintf("%.100s.%.100s", path, key), v[key], depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
