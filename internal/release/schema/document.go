package schema

import (
	"maps"
	"slices"
	"strconv"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// document is a whole schema whose references have been checked.
type document struct {
	root canon.Object
	// targets has what each reference names, once that has been looked for.
	targets map[string]canon.Object
}

func newDocument(root canon.Object) document { return document{root, map[string]canon.Object{}} }

// under lists the schemas that a keyword of schema holds, true and false apart.
func under(schema canon.Object, keyword string) (all []canon.Object) {
	var values []any
	switch held := schema[keyword]; {
	case slices.Contains(oneSchema, keyword):
		values = []any{held}
	case slices.Contains(listedSchema, keyword):
		values, _ = held.([]any)
	case slices.Contains(namedSchema, keyword):
		named, _ := held.(canon.Object)
		for _, name := range canon.Keys(named) {
			values = append(values, named[name])
		}
	}
	for _, value := range values {
		if inner, is := value.(canon.Object); is {
			all = append(all, inner)
		}
	}
	return all
}

// walk visits a schema, and then each schema that it holds.
func walk(schema canon.Object, visit func(canon.Object)) {
	visit(schema)
	for keyword := range schema {
		for _, inner := range under(schema, keyword) {
			walk(inner, visit)
		}
	}
}

// conjuncts lists the schemas that a value of this one must fit too.
func (d document) conjuncts(schema canon.Object) []canon.Object {
	ref, refers := schema["$ref"].(string)
	if !refers {
		return under(schema, "allOf")
	}
	if _, known := d.targets[ref]; !known {
		d.targets[ref] = d.find(ref)
	}
	return append(under(schema, "allOf"), d.targets[ref])
}

// find is the schema that a reference names, or nil.
func (d document) find(ref string) canon.Object {
	if !isPointer(ref) {
		return anchored(d.root, ref)
	}
	var at any = d.root
	for _, key := range steps(ref) {
		if items, isList := at.([]any); isList {
			index, _ := strconv.ParseUint(key, 10, 31)
			at = first(items[min(int(index), len(items)):])
		} else {
			object, _ := at.(canon.Object)
			at = object[key]
		}
	}
	target, _ := at.(canon.Object)
	return target
}

// anchored finds the schema whose $anchor a reference names.
func anchored(schema canon.Object, ref string) canon.Object {
	if name, is := schema["$anchor"].(string); is && "#"+name == ref {
		return schema
	}
	for keyword := range schema {
		for _, inner := range under(schema, keyword) {
			if found := anchored(inner, ref); found != nil {
				return found
			}
		}
	}
	return nil
}

func first(items []any) any { return append(slices.Clip(items), nil)[0] }

func choices(schema canon.Object) []canon.Object {
	return slices.Concat(under(schema, "anyOf"), under(schema, "oneOf"))
}

// facets lists the schemas that apply to a value of this one that is not null:
// for certain, itself first, or perhaps.
func (d document) facets(schema canon.Object) (sure, perhaps []canon.Object) {
	certain := d.conjuncts(schema)
	possible := slices.DeleteFunc(choices(schema), func(choice canon.Object) bool { return choice["type"] == "null" })
	if len(possible) == 1 {
		certain, possible = append(certain, possible[0]), nil
	}
	sure = []canon.Object{schema}
	for _, inner := range certain {
		s, p := d.facets(inner)
		sure, perhaps = append(sure, s...), append(perhaps, p...)
	}
	for _, inner := range slices.Concat(possible, under(schema, "then"), under(schema, "else"), under(schema, "dependentSchemas")) {
		s, p := d.facets(inner)
		perhaps = append(append(perhaps, s...), p...)
	}
	return sure, perhaps
}

func isMoney(schema canon.Object) bool { return schema["format"] == "money" }

func declaresFields(schema canon.Object) bool { return schema["properties"] != nil && !isMoney(schema) }

// expand spells out money, and closes each object that declares fields.
func (d document) expand() {
	root := d.root
	if root["$schema"] != dialect {
		delete(root, "$schema") // under an older draft, unevaluatedProperties would be ignored
	}
	root["type"] = "object"
	if sure, perhaps := d.facets(root); !slices.ContainsFunc(append(sure, perhaps...), declaresFields) && (root["additionalProperties"] == nil || root["additionalProperties"] == false) {
		root["properties"] = canon.Object{}
	}
	d.expandSchema(root, true)
}

// A branch or a definition is closed where it is used, since it may be one of several.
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
		schema["type"] = "object" // or any text would pass for it, with no field checked
	}
	switch sure, perhaps := d.facets(schema); {
	case !closes || schema["additionalProperties"] != nil || schema["unevaluatedProperties"] != nil:
	case slices.ContainsFunc(append(sure[1:], perhaps...), declaresFields):
		schema["unevaluatedProperties"] = false
	case declaresFields(schema):
		schema["additionalProperties"] = false
	}
	// A condition only tests a part of the value, so nothing in it is closed.
	for _, keyword := range []string{"items", "prefixItems", "additionalProperties", "unevaluatedProperties", "properties", "patternProperties"} {
		for _, inner := range under(schema, keyword) {
			d.expandSchema(inner, true)
		}
	}
	for _, keyword := range []string{"$defs", "definitions", "allOf", "anyOf", "oneOf", "then", "else", "dependentSchemas"} {
		for _, inner := range under(schema, keyword) {
			d.expandSchema(inner, false)
		}
	}
}

// meaning is a copy of a schema without its notes, and with its sets in order.
func meaning(schema canon.Object) canon.Object {
	meant := canon.Value(schema).(canon.Object)
	strip(meant)
	return meant
}

// SortSets is a copy of a schema in which the lists whose order means nothing are sorted.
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

func strip(schema canon.Object) {
	maps.DeleteFunc(schema, func(key string, _ any) bool { return slices.Contains(notes, key) || isExtension(key) })
	if name, alone := schema["type"].(string); alone {
		schema["type"] = []any{name}
	}
	for _, key := range []string{"type", "required", "enum"} {
		if items, isList := schema[key].([]any); isList {
			schema[key] = canon.Set(items)
			if len(items) == 0 && key == "required" {
				delete(schema, key)
			}
		}
	}
	for keyword := range schema {
		for _, inner := range under(schema, keyword) {
			strip(inner)
		}
	}
}
