package provider

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// objectWith returns the schema of a closed object with one optional field, a.
func objectWith(field string) string {
	return `{"additionalProperties":false,"properties":{"a":` + field + `},"type":"object"}`
}

func TestStrictSchemaMakesOptionalFieldsRequiredAndNullable(t *testing.T) {
	for field, want := range map[string]string{
		`{"type":"integer","minimum":1}`:             `{"minimum":1,"type":["integer","null"]}`,
		`{"type":"string","enum":["x"]}`:             `{"enum":["x",null],"type":["string","null"]}`,
		`{"type":"string","format":"date"}`:          `{"format":"date","type":["string","null"]}`,
		`{"type":"string","x-ours":1}`:               `{"type":["string","null"]}`,
		`{"type":"string","pattern":"(?i)x"}`:        `{"description":"Also: {\"pattern\":\"(?i)x\"}","type":["string","null"]}`,
		`{"type":"array","items":{"type":"string"}}`: `{"items":{"type":"string"},"type":["array","null"]}`,
		objectWith(`{"type":"boolean"}`): `{"additionalProperties":false,"properties":{"a":{"type":["boolean","null"]}},` +
			`"required":["a"],"type":["object","null"]}`,
	} {
		schema, is := strict([]byte(objectWith(field)))
		want = strings.TrimSuffix(objectWith(want), `"type":"object"}`) + `"required":["a"],"type":"object"}`
		if !is || string(canon.Encode(schema)) != want {
			t.Errorf("%s is strict: %v\n%s, want\n%s", field, is, canon.Encode(schema), want)
		}
	}
}

func TestUnsupportedSchemaFallsBackFromStrictMode(t *testing.T) {
	deep, values := `{"type":"string"}`, "0"
	for range strictDepth {
		deep = objectWith(deep)
	}
	for n := range strictEnums {
		values += fmt.Sprint(",", n+1)
	}
	for _, field := range []string{
		`{}`, `true`, `{"type":["string","null"]}`, `{"type":"object"}`, `{"type":"array"}`, `{"oneOf":[{"type":"string"},{"type":"integer"}]}`,
		`{"type":"object","properties":{},"additionalProperties":{"type":"string"}}`, deep, `{"type":"integer","enum":[` + values + `]}`,
		`{"type":"string","description":"` + strings.Repeat("x", strictBytes) + `"}`,
	} {
		original := []byte(objectWith(field))
		if schema, is := strict(original); is || schema["required"] != nil || canon.Text(schema) != canon.Text(portable(original)) {
			t.Errorf("%.100s is strict: %v, as %.300s", field, is, canon.Text(schema))
		}
	}
}

func TestRootKeywordsMoveToTheDescription(t *testing.T) {
	const fields = `"type":"object","properties":{"a":{"type":"string"},"b":{"type":"string"}}`
	for keyword, value := range map[string]string{
		"oneOf": `[{"required":["a"]},{"required":["b"]}]`, "anyOf": `[{"required":["a"]}]`, "allOf": `[{"required":["a"]}]`,
		"not": `{"required":["a"]}`, "if": `{"required":["a"]}`,
	} {
		schema := portable(fmt.Appendf(nil, `{"$schema":"https://json-schema.org/draft/2020-12/schema",%s,%q:%s}`, fields, keyword, value))
		if schema[keyword] != nil || schema["$schema"] != nil || len(schema["properties"].(canon.Object)) != 2 ||
			schema["description"] != fmt.Sprintf("Also: {%q:%s}", keyword, value) {
			t.Errorf("%s: %s", keyword, canon.Text(schema))
		}
	}
}
