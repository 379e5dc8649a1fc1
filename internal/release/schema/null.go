package schema

import (
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// AllowNull makes null a value of a schema, as OpenAPI's nullable does.
func AllowNull(schema canon.Object) {
	if moved := takeKeywords(schema, "$ref", "allOf", "anyOf", "oneOf", "const"); len(moved) > 0 {
		schema["anyOf"] = []any{moved, canon.Object{"type": "null"}}
	}
	if schema["type"] == nil && schema["properties"] != nil {
		schema["type"] = "object"
	}
	addToList(schema, "type", "null")
	addToList(schema, "enum", nil)
}

// allowNullInEnum takes a type that lists null at its word.
func allowNullInEnum(schema canon.Object) {
	if slices.Contains(canon.List(schema["type"]), "null") {
		addToList(schema, "enum", nil)
	}
}

// addToList adds a value to a keyword, if the schema has that keyword.
func addToList(schema canon.Object, keyword string, value any) {
	if list := canon.List(schema[keyword]); list != nil && !slices.Contains(list, value) {
		schema[keyword] = append(slices.Clip(list), value)
	}
}

// takeKeywords moves keywords out of a schema, into a new one.
func takeKeywords(schema canon.Object, names ...string) canon.Object {
	taken := canon.Object{}
	for _, name := range names {
		if schema[name] != nil {
			taken[name] = schema[name]
			delete(schema, name)
		}
	}
	return taken
}
