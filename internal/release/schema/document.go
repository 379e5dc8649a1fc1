package schema

import (
	"maps"
	"slices"
	"strconv"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// document is a complete schema whose references have been validated.
type document struct {
	root canon.Object
	// targets caches the schema that each reference resolves to.
	targets map[string]canon.Object
}

func newDocument(root canon.Object) document { return document{root, map[string]canon.Object{}} }

// subschemas returns the schemas under these keywords, except for the schemas true and false.
func subschemas(schema canon.Object, keywords ...string) (all []canon.Object) {
	var values []any
	for _, keyword := range keywords {
		switch held := schema[keyword]; {
		case slices.Contains(oneSchema, keyword):
			values = append(values, held)
		case slices.Contains(listedSchema, keyword):
			listed, _ := held.([]any)
			values = append(values, listed...)
		case slices.Contains(namedSchema, keyword):
			named, _ := held.(canon.Object)
			for _, name := range canon.Keys(named) {
				values = append(values, named[name])
			}
		}
	}
	for _, value := range values {
		if inner, is := value.(canon.Object); is {
			all = append(all, inner)
		}
	}
	return all
}

// walk visits a schema, and then all its subschemas.
func walk(schema canon.Object, visit func(canon.Object)) {
	visit(schema)
	for keyword := range schema {
		for _, inner := range subschemas(schema, keyword) {
			walk(inner, visit)
		}
	}
}

// conjuncts returns the schemas that a value must also match: those under allOf, and the target of $ref.
func (d document) conjuncts(schema canon.Object) []canon.Object {
	ref, refers := schema["$ref"].(string)
	if !refers {
		return subschemas(schema, "allOf")
	}
	if _, known := d.targets[ref]; !known {
		d.targets[ref] = d.resolve(ref)
	}
	return append(subschemas(schema, "allOf"), d.targets[ref])
}

// resolve returns the schema that a reference points to, or nil.
func (d document) resolve(ref string) canon.Object {
	if !isPointer(ref) {
		var anchored canon.Object
		walk(d.root, func(schema canon.Object) {
			if name, isString := schema["$anchor"].(string); isString && "#"+name == ref {
				anchored = schema
			}
		})
		return anchored
	}
	var at any = d.root
	for _, key := range splitPointer(ref) {
		if items, isList := at.([]any); isList {
			index, _ := strconv.ParseUint(key, 10, 31)
			at = nil
			if int(index) < len(items) {
				at = items[index]
			}
		} else {
			object, _ := at.(canon.Object)
			at = object[key]
		}
	}
	target, _ := at.(canon.Object)
	return target
}

// choices returns the branches of anyOf and oneOf.
func choices(schema canon.Object) []canon.Object {
	return subschemas(schema, "anyOf", "oneOf")
}

// applicable returns the schemas that apply to a non-null value of this schema. sure has those that always apply,
// starting with schema itself. perhaps has those that apply only in some branch.
func (d document) applicable(schema canon.Object) (sure, perhaps []canon.Object) {
	certain := d.conjuncts(schema)
	possible := slices.DeleteFunc(choices(schema), func(choice canon.Object) bool { return choice["type"] == "null" })
	if len(possible) == 1 {
		certain, possible = append(certain, possible[0]), nil
	}
	sure = []canon.Object{schema}
	for _, inner := range certain {
		s, p := d.applicable(inner)
		sure, perhaps = append(sure, s...), append(perhaps, p...)
	}
	for _, inner := range append(possible, subschemas(schema, "then", "else", "dependentSchemas")...) {
		s, p := d.applicable(inner)
		perhaps = append(append(perhaps, s...), p...)
	}
	return sure, perhaps
}

// hasType reports whether the type keyword of a schema lists a type.
func hasType(schema canon.Object, name any) bool {
	return slices.Contains(canon.List(schema["type"]), name)
}

func isMoney(schema canon.Object) bool { return schema["format"] == "money" }

func declaresFields(schema canon.Object) bool { return schema["properties"] != nil && !isMoney(schema) }

// expand replaces format: money with its object schema, and closes each object that declares fields, so that it rejects
// undeclared ones.
func (d document) expand() {
	root := d.root
	if root["$schema"] != dialect {
		delete(root, "$schema") // An older draft would ignore unevaluatedProperties.
	}
	root["type"] = "object"
	sure, perhaps := d.applicable(root)
	isOpen := root["additionalProperties"] != nil && root["additionalProperties"] != false
	if !isOpen && !slices.ContainsFunc(append(sure, perhaps...), declaresFields) {
		root["properties"] = canon.Object{}
	}
	d.expandSchema(root, true)
}

// expandSchema expands one schema, and closes it if closes is true. A branch or a definition is closed where it is used
// instead, because it may be combined with others.
func (d document) expandSchema(schema canon.Object, closes bool) {
	if isMoney(schema) {
		schema["type"], schema["required"], schema["additionalProperties"] = "object", []any{"currency", "value"}, false
		schema["properties"] = canon.Object{
			"currency": canon.Object{"type": "string", "description": "ISO 4217 code, such as GBP"},
			"value":    canon.Object{"type": "string", "description": "Decimal amount, such as 1800.50"},
		}
		return
	}
	if declaresFields(schema) && schema["type"] == nil {
		schema["type"] = "object" // Otherwise any string would be valid, and no field would be checked.
	}
	switch sure, perhaps := d.applicable(schema); {
	case !closes || schema["additionalProperties"] != nil || schema["unevaluatedProperties"] != nil:
	case slices.ContainsFunc(append(sure[1:], perhaps...), declaresFields):
		schema["unevaluatedProperties"] = false
	case declaresFields(schema):
		schema["additionalProperties"] = false
	}
	// if, not and contains test only a part of the value, so nothing under them is closed.
	for _, inner := range subschemas(schema,
		"items", "prefixItems", "additionalProperties", "unevaluatedProperties", "properties", "patternProperties") {
		d.expandSchema(inner, true)
	}
	for _, inner := range subschemas(schema,
		"$defs", "definitions", "allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas") {
		d.expandSchema(inner, false)
	}
}

// canonicalForm returns a copy of a schema without its annotations, and with its unordered lists sorted.
func canonicalForm(schema canon.Object) canon.Object {
	form := canon.Value(schema).(canon.Object)
	walk(form, func(inner canon.Object) {
		maps.DeleteFunc(inner, func(key string, _ any) bool { return slices.Contains(annotations, key) || isExtension(key) })
		if name, isString := inner["type"].(string); isString {
			inner["type"] = []any{name}
		}
		if isEmptyList(inner["required"]) {
			delete(inner, "required")
		}
	})
	return SortSets(form)
}

// SortSets returns a copy of a schema in which the lists under type, required and enum are sorted.
func SortSets(schema canon.Object) canon.Object {
	sorted := canon.Value(schema).(canon.Object)
	walk(sorted, func(inner canon.Object) {
		for _, keyword := range []string{"type", "required", "enum"} {
			if items, isList := inner[keyword].([]any); isList {
				inner[keyword] = canon.Set(items)
			}
		}
	})
	return sorted
}
