package schema_test

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/schema"
)

func TestAdaptPreservesWhatSchemaAccepts(t *testing.T) {
	for name, c := range map[string]struct{ text, accepts, rejects, changes string }{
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
		"an invalid default":  {`{"properties": {"a": {"type": "integer", "default": "none"}}}`, `{}`, `{"a": "x"}`, "dropped default"},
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
		"invalid anchors":  {`{"properties": {"a": {"$anchor": "it"}, "b": {"$anchor": "it"}, "c": {"$anchor": 7}}}`, `{"a": 1}`, `{"d": 1}`, "dropped $anchor"},
		"a root reference": {`{"$ref": "#/$defs/in", "$defs": {"in": {"properties": {"a": {"type": "string"}}}}}`, `{"a": "x"}`, `{"a": 1}`, "dropped $ref"},
	} {
		t.Run(name, func(t *testing.T) {
			foreign, _ := canon.Parse([]byte(c.text))
			adapted, changes, err := schema.Adapt(foreign)
			if err != nil || strings.Join(changes, "; ") != c.changes {
				t.Fatalf("got the changes %q, and the error %v", changes, err)
			}
			compiled := schema.Compile(yamlfile.FromValue("", adapted, new(yamlfile.Diagnostics)))
			for text, fits := range map[string]bool{c.accepts: true, c.rejects: false} {
				if args, _ := canon.Parse([]byte(text)); text != "" && (compiled.Validate(compiled.Convert(args), false) == nil) != fits {
					t.Errorf("%s: want valid=%v under %s", text, fits, canon.Bytes(adapted))
				}
			}
		})
	}
}

func TestAdaptErrorNamesCause(t *testing.T) {
	for text, why := range map[string]string{
		`{"type": "string"}`: "not an object",
		`[1]`:                "not an object",
		`{"properties": {"a": {"$ref": "https://example.com/a.json"}}}`:                                         "properties.a.$ref must point to a schema inside",
		`{"properties": {"a": {"$ref": "#nowhere"}}}`:                                                           "must point to a schema inside",
		`{"properties": {"a": {"$anchor": "it", "allOf": [{"$ref": "#it"}]}}}`:                                  "refers to itself",
		`{"properties": {"a": 7}}`:                                                                              "properties.a must be a schema",
		`{"properties": {"a": {"$ref": "#/$defs/x/9"}}, "$defs": {"x": {}}, "$ref": "#/$defs/list/3", "x": []}`: "must point to a schema inside",
	} {
		foreign, _ := canon.Parse([]byte(text))
		if _, _, err := schema.Adapt(foreign); err == nil || !strings.Contains(err.Error(), why) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestOnlyDraft2020DialectIsKept(t *testing.T) {
	for dialect, stays := range map[string]bool{"https://json-schema.org/draft/2020-12/schema": true, "http://json-schema.org/draft-07/schema#": false} {
		adapted, _, _ := schema.Adapt(canon.Object{"$schema": dialect})
		for _, document := range []canon.Object{adapted, compile(t, "$schema: "+dialect).Document} {
			if (document["$schema"] != nil) != stays {
				t.Errorf("%s gives %s", dialect, canon.Bytes(document))
			}
		}
	}
}

func TestDuplicateAnchorIsRejected(t *testing.T) {
	var faults yamlfile.Diagnostics
	schema.Compile(yamlfile.Parse("f", []byte(`properties: {a: {$anchor: it}, b: {$anchor: it, $ref: "#it"}}`), &faults))
	if len(faults) != 1 || !strings.Contains(faults[0].Message, "no other schema") {
		t.Error(faults)
	}
}

func FuzzAdapt(f *testing.F) {
	f.Add(`{"allOf": [{"$ref": "#/$defs/a"}], "$ref": "#/$defs/a/0", "$defs": {"a": []}, "properties": {"b": {"type": ["array", "null"], "items": [true]}}}`)
	f.Fuzz(func(t *testing.T, text string) {
		foreign, _ := canon.Parse([]byte(text))
		if adapted, _, err := schema.Adapt(foreign); err == nil && (adapted["type"] != "object" || adapted["oneOf"] != nil) {
			t.Errorf("%s is not a plain object schema", canon.Bytes(adapted))
		}
	})
}

func TestAdaptedSchemaKeepsNullAndFreeFormArguments(t *testing.T) {
	for _, c := range [][2]string{
		{`{"properties": {"a": {"type": "string", "enum": ["x"], "nullable": true}}}`, `{"a":null}`},
		{`{"properties": {"a": {"anyOf": [{"type": "string"}, {"type": "integer"}], "nullable": true}}}`, `{"a":null}`},
		{`{"properties": {"a": {"$ref": "#/$defs/a", "x-nullable": true}}, "$defs": {"a": {"type": "string"}}}`, `{"a":null}`},
		{`{"properties": {"a": {"type": "object", "properties": []}, "b": [], "c": {"type": "array", "items": []}}}`, `{"a":{"x":1},"b":2,"c":[3]}`},
		{`[]`, `{}`},
	} {
		foreign, _ := canon.Parse([]byte(c[0]))
		adapted, _, err := schema.Adapt(foreign)
		if err != nil {
			t.Fatal(c[0], err)
		}
		compiled := schema.Compile(yamlfile.FromValue("", adapted, new(yamlfile.Diagnostics)))
		given, _ := canon.Parse([]byte(c[1]))
		if args := compiled.Convert(given); canon.Text(args) != c[1] || compiled.Validate(args, false) != nil {
			t.Errorf("under %s, %s becomes %s: %v", c[0], c[1], canon.Text(args), compiled.Validate(args, false))
		}
	}
}

func TestNullOutsideEnumIsRejected(t *testing.T) {
	compiled := compile(t, `properties: {a: {type: [string, "null"], enum: [x]}}`)
	if compiled.Validate(compiled.Convert(canon.Object{"a": nil}), false) == nil {
		t.Error("null was dropped as if the field were absent, instead of being rejected")
	}
}
