package schema_test

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	input "github.com/doorsill/doorsill/internal/release/schema"
)

func TestForeignSchemasTakeWhatTheirAuthorsMeant(t *testing.T) {
	for name, c := range map[string]struct{ schema, takes, refuses, says string }{
		"no schema":           {`null`, `{}`, `{"a": 1}`, ""},
		"any object":          {`{"type": "object"}`, `{"a": 1}`, ``, ""},
		"no type":             {`{"properties": {"a": {"type": "string"}}}`, `{"a": "x"}`, `{"b": "x"}`, ""},
		"draft 4":             {`{"$schema": "http://json-schema.org/draft-04/schema#", "id": "x", "properties": {"a": {"type": "number", "minimum": 0, "exclusiveMinimum": true}}}`, `{"a": 1}`, `{"a": 0}`, "dropped id"},
		"draft 3":             {`{"properties": {"a": {"type": "any", "required": true}}}`, `{"a": [1]}`, ``, "dropped required; dropped type"},
		"nullable":            {`{"required": ["a"], "properties": {"a": {"type": "string", "nullable": true}}}`, `{"a": null}`, `{"a": 1}`, ""},
		"a tuple":             {`{"properties": {"a": {"type": "array", "items": [{"type": "string"}]}}}`, `{"a": ["x", 1]}`, `{"a": [1]}`, ""},
		"lookahead":           {`{"properties": {"a": {"type": "string", "pattern": "^(?!x)"}}}`, `{"a": "y"}`, `{"a": 1}`, "dropped pattern"},
		"formats":             {`{"properties": {"a": {"type": "string", "format": "money"}, "b": {"format": "path"}}}`, `{"a": "lots", "b": "."}`, ``, "dropped format"},
		"a null default":      {`{"properties": {"a": {"type": "string", "default": null}}}`, `{}`, `{"a": 1}`, ""},
		"an unfit default":    {`{"properties": {"a": {"type": "integer", "default": "none"}}}`, `{}`, `{"a": "x"}`, "dropped default"},
		"undeclared required": {`{"required": ["a"], "properties": {}}`, `{"a": 1}`, `{}`, ""},
		"a free object":       {`{"properties": {"a": {"type": "object", "properties": {}}}}`, `{"a": {"b": 1}}`, `{"b": 1}`, ""},
		"keywords as names":   {`{"properties": {"format": {"type": "string"}, "nullable": {"type": "boolean"}}}`, `{"format": "x", "nullable": true}`, `{"format": 1}`, ""},
		"a root choice": {
			`{"oneOf": [{"required": ["a"], "properties": {"k": {"const": 1}, "a": {"type": "string"}}}, {"properties": {"k": {"const": 2}}}]}`, `{"k": 2}`, `{"k": 3}`, "dropped oneOf",
		},
		"a closed root": {
			`{"properties": {"a": {}}, "additionalProperties": false, "anyOf": [{"minProperties": 1}]}`, `{"a": 1}`, `{"b": 1}`, "dropped anyOf",
		},
		"a root with a rule for other fields": {`{"additionalProperties": {"type": "integer"}, "oneOf": [{}]}`, `{"a": 1}`, `{"a": "x"}`, "dropped oneOf"},
		"conditions at the root": {
			`{"properties": {"a": {}, "b": {}}, "allOf": [{"anyOf": [{"required": ["a"]}, {"required": ["b"]}]}]}`, `{"b": 1}`, `{}`, "",
		},
		"conditions open nothing":  {`{"properties": {"a": {}}, "allOf": [{"minProperties": 1}]}`, `{"a": 1}`, `{"b": 1}`, ""},
		"a condition on any field": {`{"properties": {"a": {}}, "allOf": [{"required": ["b"]}]}`, `{"b": 1}`, ``, "dropped allOf"},
		"fields in parts":          {`{"properties": {"a": {}}, "allOf": [{"properties": {"b": {}}}]}`, `{"a": 1, "b": 1}`, `{"c": 1}`, "dropped allOf"},
		"an anchor": {
			`{"properties": {"a": {"$ref": "#it"}}, "$defs": {"x": {"$anchor": "it", "properties": {"n": {"type": "integer"}}}}}`, `{"a": {"n": "1"}}`, `{"a": {"m": 1}}`, "",
		},
		"unfit anchors":    {`{"properties": {"a": {"$anchor": "it"}, "b": {"$anchor": "it"}, "c": {"$anchor": 7}}}`, `{"a": 1}`, `{"d": 1}`, "dropped $anchor"},
		"a root reference": {`{"$ref": "#/$defs/in", "$defs": {"in": {"properties": {"a": {"type": "string"}}}}}`, `{"a": "x"}`, `{"a": 1}`, "dropped $ref"},
	} {
		t.Run(name, func(t *testing.T) {
			foreign, _ := canon.Parse([]byte(c.schema))
			adapted, changes, err := input.Adapt(foreign)
			if err != nil || strings.Join(changes, "; ") != c.says {
				t.Fatalf("it says %q, %v", changes, err)
			}
			schema := input.Compile(yamlfile.FromValue("", adapted, new(yamlfile.Diagnostics)))
			for text, fits := range map[string]bool{c.takes: true, c.refuses: false} {
				if args, _ := canon.Parse([]byte(text)); text != "" && (schema.Faults(schema.Convert(args), false) == nil) != fits {
					t.Errorf("%s fits is not %v under %s", text, fits, canon.Bytes(adapted))
				}
			}
		})
	}
}

func TestASchemaThatCannotBeAdaptedSaysWhy(t *testing.T) {
	for schema, why := range map[string]string{
		`{"type": "string"}`: "not an object",
		`[1]`:                "not an object",
		`{"properties": {"a": {"$ref": "https://example.com/a.json"}}}`:                                         "properties.a.$ref must point to a schema inside",
		`{"properties": {"a": {"$ref": "#nowhere"}}}`:                                                           "must point to a schema inside",
		`{"properties": {"a": {"$anchor": "it", "allOf": [{"$ref": "#it"}]}}}`:                                  "comes back to itself",
		`{"properties": {"a": 7}}`:                                                                              "properties.a must be a schema",
		`{"properties": {"a": {"$ref": "#/$defs/x/9"}}, "$defs": {"x": {}}, "$ref": "#/$defs/list/3", "x": []}`: "must point to a schema inside",
	} {
		foreign, _ := canon.Parse([]byte(schema))
		if _, _, err := input.Adapt(foreign); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s gave %v", schema, err)
		}
	}
}

func TestOnlyTheDialectThatIsCheckedIsOffered(t *testing.T) {
	for dialect, stays := range map[string]bool{"https://json-schema.org/draft/2020-12/schema": true, "http://json-schema.org/draft-07/schema#": false} {
		adapted, _, _ := input.Adapt(canon.Object{"$schema": dialect})
		for _, document := range []canon.Object{adapted, compile(t, "$schema: "+dialect).Document} {
			if (document["$schema"] != nil) != stays {
				t.Errorf("%s gives %s", dialect, canon.Bytes(document))
			}
		}
	}
}

func TestAnAnchorNamesOneSchema(t *testing.T) {
	var faults yamlfile.Diagnostics
	input.Compile(yamlfile.Parse("f", []byte(`properties: {a: {$anchor: it}, b: {$anchor: it, $ref: "#it"}}`), &faults))
	if len(faults) != 1 || !strings.Contains(faults[0].Message, "no other schema") {
		t.Error(faults)
	}
}

func FuzzAdapt(f *testing.F) {
	f.Add(`{"allOf": [{"$ref": "#/$defs/a"}], "$ref": "#/$defs/a/0", "$defs": {"a": []}, "properties": {"b": {"type": ["array", "null"], "items": [true]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		foreign, _ := canon.Parse([]byte(text))
		if adapted, _, err := input.Adapt(foreign); err == nil && (adapted["type"] != "object" || adapted["oneOf"] != nil) {
			t.Errorf("%s is no plain object", canon.Bytes(adapted))
		}
	})
}

func TestAdaptedSchemasKeepTheseArguments(t *testing.T) {
	for _, c := range [][2]string{
		{`{"properties": {"a": {"type": "string", "enum": ["x"], "nullable": true}}}`, `{"a":null}`},
		{`{"properties": {"a": {"anyOf": [{"type": "string"}, {"type": "integer"}], "nullable": true}}}`, `{"a":null}`},
		{`{"properties": {"a": {"$ref": "#/$defs/a", "x-nullable": true}}, "$defs": {"a": {"type": "string"}}}`, `{"a":null}`},
		{`{"properties": {"a": {"type": "object", "properties": []}, "b": [], "c": {"type": "array", "items": []}}}`, `{"a":{"x":1},"b":2,"c":[3]}`},
		{`[]`, `{}`},
	} {
		foreign, _ := canon.Parse([]byte(c[0]))
		adapted, _, err := input.Adapt(foreign)
		if err != nil {
			t.Fatal(c[0], err)
		}
		schema := input.Compile(yamlfile.FromValue("", adapted, new(yamlfile.Diagnostics)))
		given, _ := canon.Parse([]byte(c[1]))
		if args := schema.Convert(given); canon.Text(args) != c[1] || schema.Faults(args, false) != nil {
			t.Errorf("under %s, %s becomes %s: %v", c[0], c[1], canon.Text(args), schema.Faults(args, false))
		}
	}
}

func TestANullThatOnlyTheEnumRefusesIsNotDropped(t *testing.T) {
	schema := compile(t, `properties: {a: {type: [string, "null"], enum: [x]}}`)
	if schema.Faults(schema.Convert(canon.Object{"a": nil}), false) == nil {
		t.Error("null is taken for a field that was left out")
	}
}
