package provider

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// A dialect only guides the model: the contract's own schema judges the arguments.
// So it may let more through, and says in a description what it could not say as a keyword.

// notAtRoot is what some provider refuses at the root of a schema.
var notAtRoot = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"}

// portable is a schema whose root is a plain object, and that has no keyword or format of our own.
func portable(own json.RawMessage) canon.Object {
	original := canon.Value(own).(canon.Object)
	schema, _, err := schema.Adapt(original)
	if err != nil { // a reference leads into a branch that has gone
		schema = canon.Object{"type": "object", "properties": canon.Object{}, "additionalProperties": true}
		describe(schema, original)
		return schema
	}
	dropped := canon.Object{}
	for _, keyword := range notAtRoot {
		delete(schema, keyword)
		if original[keyword] != nil {
			dropped[keyword] = original[keyword]
		}
	}
	delete(schema, "$schema")
	if len(dropped) > 0 {
		delete(schema, "unevaluatedProperties") // it would now refuse the fields of what was dropped
	}
	describe(schema, dropped)
	return schema
}

func describe(schema, keywords canon.Object) {
	if len(keywords) > 0 {
		was, _ := schema["description"].(string)
		schema["description"] = strings.TrimSpace(was + " Also: " + string(canon.Bytes(keywords)))
	}
}

// What OpenAI's strict mode is given, well within its limits.
const (
	strictDepth = 5
	strictBytes = 15_000
	strictEnums = 500
)

var (
	strictKeeps = []string{
		"type", "description", "title", "properties", "required", "additionalProperties", "items", "enum",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems",
	}
	strictFormats = []any{"date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
	// strictTells go into the description. A pattern does, because it is in Go's syntax.
	strictTells = []string{"format", "pattern", "minLength", "maxLength", "uniqueItems", "default", "const", "examples", "deprecated", "contentEncoding", "contentMediaType"}
)

// strict is a schema for OpenAI's strict mode, if every valid argument can still be said in that. Otherwise it is the portable one.
func strict(own json.RawMessage) (schema canon.Object, is bool) {
	loose := portable(own)
	schema = canon.Value(loose).(canon.Object)
	if enums := 0; tighten(schema, 0, &enums) && enums <= strictEnums && len(canon.Bytes(schema)) <= strictBytes {
		return schema, true
	}
	return loose, false
}

func tighten(schema canon.Object, depth int, enums *int) bool {
	told := canon.Object{}
	for keyword, value := range schema {
		switch {
		case slices.Contains(strictKeeps, keyword), keyword == "format" && slices.Contains(strictFormats, value):
			continue
		case slices.Contains(strictTells, keyword):
			told[keyword] = value
		case keyword != "$comment" && !strings.HasPrefix(keyword, "x-"):
			return false
		}
		delete(schema, keyword)
	}
	describe(schema, told)
	values, _ := schema["enum"].([]any)
	*enums += len(values)
	types := typesOf(schema)
	if len(types) == 0 || depth > strictDepth {
		return false
	}
	if items, _ := schema["items"].(canon.Object); slices.Contains(types, "array") && !tighten(items, depth+1, enums) {
		return false
	}
	return !slices.Contains(types, "object") || requireAll(schema, depth, enums)
}

// requireAll has null stand for a field that is left out, which is how arguments are converted.
// Where null is a value of an optional field, the model could not say both.
func requireAll(schema canon.Object, depth int, enums *int) bool {
	properties, _ := schema["properties"].(canon.Object)
	required, _ := schema["required"].([]any)
	if properties == nil || schema["additionalProperties"] != false {
		return false
	}
	for name, property := range properties {
		field, _ := property.(canon.Object)
		optional := !slices.Contains(required, any(name))
		if !tighten(field, depth+1, enums) || optional && slices.Contains(typesOf(field), "null") {
			return false
		} else if !optional {
			continue
		}
		field["type"] = append(typesOf(field), "null")
		if values, is := field["enum"].([]any); is {
			field["enum"] = append(values, nil)
		}
	}
	schema["required"] = canon.Keys(properties)
	return true
}

func typesOf(schema canon.Object) []any {
	if list, is := schema["type"].([]any); is || schema["type"] == nil {
		return list
	}
	return []any{schema["type"]}
}
