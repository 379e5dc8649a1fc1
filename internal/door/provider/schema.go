package provider

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/schema"
)

// The schema that a provider gets only guides the model. The contract's own schema validates the arguments. So the
// provider's schema may be looser, and keywords that the provider does not support are moved into a description.

// notAtRoot lists the keywords that at least one provider rejects at the root of a schema.
var notAtRoot = []string{"$ref", "allOf", "anyOf", "oneOf", "not", "enum", "const", "if", "then", "else"}

// portable converts a schema to one whose root is a plain object, and that has none of Doorsill's own keywords or
// formats.
func portable(input json.RawMessage) canon.Object {
	original := canon.Value(input).(canon.Object)
	schema, _, err := schema.Adapt(original)
	if err != nil { // a $ref points into a branch that was removed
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
		delete(schema, "unevaluatedProperties") // it would reject the fields that the dropped keywords declared
	}
	describe(schema, dropped)
	return schema
}

// describe appends keywords to a schema's description.
func describe(schema, keywords canon.Object) {
	if len(keywords) > 0 {
		was, _ := schema["description"].(string)
		schema["description"] = strings.TrimSpace(was + " Also: " + string(canon.Bytes(keywords)))
	}
}

// The limits on a schema that is offered in OpenAI's strict mode. They are well within OpenAI's own.
const (
	strictDepth = 5
	strictBytes = 15_000
	strictEnums = 500
)

var (
	strictKept = []string{
		"type", "description", "title", "properties", "required", "additionalProperties", "items", "enum",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minItems", "maxItems",
	}
	strictFormats = []any{"date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uuid"}
	// strictDescribed keywords are moved into the description. They include pattern, because its syntax is Go's.
	strictDescribed = []string{
		"format", "pattern", "minLength", "maxLength", "uniqueItems", "default", "const",
		"examples", "deprecated", "contentEncoding", "contentMediaType",
	}
)

// strict converts a schema for OpenAI's strict mode, if that can express every valid argument. Otherwise it returns the
// portable schema and false.
func strict(input json.RawMessage) (schema canon.Object, isStrict bool) {
	loose := portable(input)
	schema = canon.Value(loose).(canon.Object)
	enums := 0
	ok := tighten(schema, 0, &enums)
	if ok && enums <= strictEnums && len(canon.Bytes(schema)) <= strictBytes {
		return schema, true
	}
	return loose, false
}

// tighten rewrites a schema in place for strict mode, and reports whether that was possible. It adds the number of enum
// values to enums.
func tighten(schema canon.Object, depth int, enums *int) bool {
	described := canon.Object{}
	for keyword, value := range schema {
		switch {
		case slices.Contains(strictKept, keyword), keyword == "format" && slices.Contains(strictFormats, value):
			continue
		case slices.Contains(strictDescribed, keyword):
			described[keyword] = value
		case keyword != "$comment" && !strings.HasPrefix(keyword, "x-"):
			return false
		}
		delete(schema, keyword)
	}
	describe(schema, described)
	values, _ := schema["enum"].([]any)
	*enums += len(values)
	types := typesOf(schema)
	if len(types) == 0 || depth > strictDepth {
		return false
	}
	if slices.Contains(types, "array") {
		items, _ := schema["items"].(canon.Object)
		if ok := tighten(items, depth+1, enums); !ok {
			return false
		}
	}
	return !slices.Contains(types, "object") || requireAll(schema, depth, enums)
}

// requireAll makes every property required, and lets null mean that an optional one is omitted, as argument
// normalisation does. It fails if null is already a valid value of an optional property, because the model could not
// express both.
func requireAll(schema canon.Object, depth int, enums *int) bool {
	properties, _ := schema["properties"].(canon.Object)
	required, _ := schema["required"].([]any)
	if properties == nil || schema["additionalProperties"] != false {
		return false
	}
	for name, property := range properties {
		field, _ := property.(canon.Object)
		optional := !slices.Contains(required, any(name))
		ok := tighten(field, depth+1, enums)
		if !ok || optional && slices.Contains(typesOf(field), "null") {
			return false
		}
		if !optional {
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
