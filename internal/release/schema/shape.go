package schema

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// maxTypeDepth is the depth to which the arguments are type-checked in expressions.
const maxTypeDepth = 8

// shape summarizes what a schema guarantees about a value. It drives conversion and the types of expressions. If the
// schema allows several types, kind is empty, and only the validator checks the value.
type shape struct {
	kind     string // a JSON Schema type, or money
	nullable bool
	nullType bool // its type lists null, though another keyword may refuse it
	fields   map[string]*shape
	open     bool   // it may have fields that are not declared
	elem     *shape // the shape of an item, or of an undeclared field
	required []any
	defaults canon.Object
}

var anything = &shape{nullable: true}

// shapes builds one shape for each schema, so a recursive schema gives a cyclic shape.
type shapes struct {
	document
	known map[uintptr]*shape
}

func (s shapes) of(schema canon.Object) *shape {
	id := reflect.ValueOf(schema).Pointer()
	if s.known[id] != nil {
		return s.known[id]
	}
	out := &shape{kind: s.kind(schema), nullable: s.allowsNull(schema), defaults: canon.Object{}}
	out.nullType = hasType(schema, "null")
	s.known[id] = out
	if out.kind == "money" {
		return out
	}
	sure, perhaps := s.applicable(schema)
	for _, part := range sure {
		required, _ := part["required"].([]any)
		out.required = append(out.required, required...)
		out.elem = cmp.Or(out.elem, s.elem(part, out.kind))
	}
	for _, part := range append(sure, perhaps...) {
		for _, key := range []string{"additionalProperties", "unevaluatedProperties", "patternProperties"} {
			out.open = out.open || part[key] != nil && part[key] != false
		}
		if declaresFields(part) {
			out.fields = map[string]*shape{}
		}
	}
	if out.fields != nil {
		s.addFields(out, sure, perhaps)
	}
	return out
}

func (s shapes) elem(schema canon.Object, kind string) *shape {
	keyword, exceptions := "additionalProperties", "patternProperties"
	if kind == "array" {
		keyword, exceptions = "items", "prefixItems"
	}
	if elem, is := schema[keyword].(canon.Object); is && schema[exceptions] == nil {
		return s.of(elem)
	}
	return nil
}

// addFields sets the shapes and defaults of an object's fields. A field that is declared only in branches gets no
// default, and gets a shape only if those branches agree.
func (s shapes) addFields(out *shape, sure, perhaps []canon.Object) {
	for name, schemas := range declarations(perhaps) {
		differs := func(other canon.Object) bool {
			return canon.Text(canonicalForm(other)) != canon.Text(canonicalForm(schemas[0]))
		}
		out.fields[name] = anything
		if !slices.ContainsFunc(schemas[1:], differs) {
			out.fields[name] = s.of(schemas[0])
		}
	}
	for name, schemas := range declarations(sure) {
		typed := slices.IndexFunc(schemas, func(schema canon.Object) bool { return s.kind(schema) != "" })
		out.fields[name] = s.of(schemas[max(typed, 0)])
		for _, schema := range schemas {
			parts, _ := s.applicable(schema)
			i := slices.IndexFunc(parts, func(part canon.Object) bool { return part["default"] != nil })
			if i >= 0 && out.defaults[name] == nil {
				out.defaults[name] = parts[i]["default"]
			}
		}
	}
}

// declarations groups the property schemas of several schemas by name.
func declarations(parts []canon.Object) map[string][]canon.Object {
	all := map[string][]canon.Object{}
	for _, part := range slices.DeleteFunc(slices.Clone(parts), isMoney) {
		for name, property := range propertiesOf(part) {
			schema, _ := property.(canon.Object)
			all[name] = append(all[name], schema)
		}
	}
	return all
}

// kind returns the only type, other than null, that a schema allows. It returns "" if there are several.
func (d document) kind(schema canon.Object) string {
	var kinds []string
	for _, choice := range choices(schema) {
		if choice["type"] != "null" {
			kinds = append(kinds, d.kind(choice))
		}
	}
	kinds = slices.Compact(kinds)
	if len(kinds) > 1 {
		kinds = nil
	}
	for _, conjunct := range d.conjuncts(schema) {
		kinds = append(kinds, d.kind(conjunct))
	}
	kinds = append(kinds, ownKind(schema))
	if slices.Contains(kinds, "money") {
		return "money"
	}
	return cmp.Or(kinds...)
}

func ownKind(schema canon.Object) string {
	isNull := func(v any) bool { return v == "null" }
	notText := func(v any) bool { _, isString := v.(string); return !isString && v != nil }
	kinds := slices.DeleteFunc(slices.Clone(canon.List(schema["type"])), isNull)
	values := canon.List(schema["enum"])
	switch {
	case isMoney(schema):
		return "money"
	case len(kinds) == 1:
		return canon.Text(kinds[0])
	case len(kinds) == 0 && schema["properties"] != nil:
		return "object"
	case len(values) > 0 && !slices.ContainsFunc(values, notText):
		return "string"
	}
	return ""
}

func (d document) allowsNull(schema canon.Object) bool {
	refusesNull := func(inner canon.Object) bool { return !d.allowsNull(inner) }
	switch {
	case schema["type"] != nil && !hasType(schema, "null"),
		schema["type"] == nil && schema["properties"] != nil,
		schema["enum"] != nil && !slices.Contains(canon.List(schema["enum"]), nil),
		schema["const"] != nil,
		slices.ContainsFunc(d.conjuncts(schema), refusesNull):
		return false
	}
	return len(choices(schema)) == 0 || slices.ContainsFunc(choices(schema), d.allowsNull)
}

var scalars = map[string]*expr.Type{"string": expr.String, "integer": expr.Int, "number": expr.Number, "boolean": expr.Bool}

// exprType converts a shape to a type for expressions. A recursive occurrence is left untyped. It adds the number of
// types that it creates to *parts, and gives up above maxParts.
func (s *shape) exprType(ancestors []*shape, parts *int) *expr.Type {
	*parts++
	if *parts > maxParts || s == nil || len(ancestors) > maxTypeDepth || slices.Contains(ancestors, s) {
		return expr.Any
	}
	ancestors = append(ancestors, s)
	switch {
	case s.kind == "money":
		return expr.Money
	case s.kind == "object" && s.fields != nil:
		fields := expr.Fields{}
		for name, field := range s.fields {
			fields[name] = field.exprType(ancestors, parts)
		}
		if s.open {
			return expr.OpenObject(fields)
		}
		return expr.Object(fields)
	case s.nullable:
	case s.kind == "array":
		return expr.List(s.elem.exprType(ancestors, parts))
	case s.kind == "object":
		return expr.Map(s.elem.exprType(ancestors, parts))
	case scalars[s.kind] != nil:
		return scalars[s.kind]
	}
	return expr.Any
}
