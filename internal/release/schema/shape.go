package schema

import (
	"bytes"
	"cmp"
	"reflect"
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// maxTypeDepth is how far into the arguments expressions are type-checked.
const maxTypeDepth = 8

// shape is what a schema says for certain of a value. Where it allows several
// kinds, the kind is empty and the value is left to the validator.
type shape struct {
	kind     string // a JSON Schema type, or money
	nullable bool
	nullType bool // its type lists null, though another keyword may refuse it
	fields   map[string]*shape
	open     bool   // it may have fields that are not declared
	elem     *shape // an item, or a field that is not declared
	required []any
	defaults canon.Object
}

var anything = &shape{nullable: true}

// shapes makes one shape of each schema, so one that refers to itself is a ring.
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
	out.nullType = slices.Contains(canon.List(schema["type"]), "null")
	s.known[id] = out
	if out.kind == "money" {
		return out
	}
	sure, perhaps := s.facets(schema)
	for _, facet := range sure {
		required, _ := facet["required"].([]any)
		out.required = append(out.required, required...)
		out.elem = cmp.Or(out.elem, s.elem(facet, out.kind))
	}
	for _, facet := range append(sure, perhaps...) {
		for _, key := range []string{"additionalProperties", "unevaluatedProperties", "patternProperties"} {
			out.open = out.open || facet[key] != nil && facet[key] != false
		}
		if declaresFields(facet) {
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

// addFields gives a field that only some choices declare a shape if they agree on it, and no default.
func (s shapes) addFields(out *shape, sure, perhaps []canon.Object) {
	for name, schemas := range declarations(perhaps) {
		differs := func(other canon.Object) bool {
			return !bytes.Equal(canon.Bytes(meaning(other)), canon.Bytes(meaning(schemas[0])))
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
			facets, _ := s.facets(schema)
			if i := slices.IndexFunc(facets, func(facet canon.Object) bool { return facet["default"] != nil }); i >= 0 && out.defaults[name] == nil {
				out.defaults[name] = facets[i]["default"]
			}
		}
	}
}

func declarations(facets []canon.Object) map[string][]canon.Object {
	all := map[string][]canon.Object{}
	for _, facet := range slices.DeleteFunc(slices.Clone(facets), isMoney) {
		properties, _ := facet["properties"].(canon.Object)
		for name, property := range properties {
			schema, _ := property.(canon.Object)
			all[name] = append(all[name], schema)
		}
	}
	return all
}

// kind is the one kind of value that a schema allows besides null, or empty.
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
	isNull, notText := func(v any) bool { return v == "null" }, func(v any) bool { _, is := v.(string); return !is && v != nil }
	kinds, values := slices.DeleteFunc(slices.Clone(canon.List(schema["type"])), isNull), canon.List(schema["enum"])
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
	case schema["type"] != nil && !slices.Contains(canon.List(schema["type"]), "null"),
		schema["type"] == nil && schema["properties"] != nil,
		schema["enum"] != nil && !slices.Contains(canon.List(schema["enum"]), nil),
		schema["const"] != nil,
		slices.ContainsFunc(d.conjuncts(schema), refusesNull):
		return false
	}
	return len(choices(schema)) == 0 || slices.ContainsFunc(choices(schema), d.allowsNull)
}

var scalars = map[string]*expr.Type{"string": expr.String, "integer": expr.Int, "number": expr.Number, "boolean": expr.Bool}

// exprType leaves a shape untyped where it stands inside itself. It counts the parts that it makes, and gives up past [MaxParts].
func (s *shape) exprType(around []*shape, parts *int) *expr.Type {
	*parts++
	if *parts > MaxParts || s == nil || len(around) > maxTypeDepth || slices.Contains(around, s) {
		return expr.Any
	}
	around = append(around, s)
	switch {
	case s.kind == "money":
		return expr.Money
	case s.kind == "object" && s.fields != nil:
		fields := expr.Fields{}
		for name, field := range s.fields {
			fields[name] = field.exprType(around, parts)
		}
		if s.open {
			return expr.OpenObject(fields)
		}
		return expr.Object(fields)
	case s.nullable:
	case s.kind == "array":
		return expr.List(s.elem.exprType(around, parts))
	case s.kind == "object":
		return expr.Map(s.elem.exprType(around, parts))
	case scalars[s.kind] != nil:
		return scalars[s.kind]
	}
	return expr.Any
}
