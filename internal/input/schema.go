// Package input owns an action's input schema: it checks the schema itself,
// converts arguments as models really send them, and validates them. It does
// not know what the arguments are for.
package input

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/expr"
	"github.com/doorsill/doorsill/internal/money"
	"github.com/doorsill/doorsill/internal/source"
)

// Schema is a compiled input schema.
type Schema struct {
	// Document is the schema as agents are given it: money is spelled out, and
	// each object that declares fields refuses others.
	Document canon.Object
	// Type is what expressions know of the arguments.
	Type *expr.Type

	shape     *shape
	validator *jsonschema.Schema
}

// The keywords of JSON Schema 2020-12 that are taken, by what they hold.
var (
	schemaKeywords = []string{"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems", "contains", "propertyNames"}
	branchKeywords = []string{"allOf", "anyOf", "oneOf"}
	testKeywords   = []string{"not", "if", "then", "else"}
	namedKeywords  = []string{"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
	noteKeywords   = []string{"title", "description", "$comment", "examples", "deprecated", "readOnly", "writeOnly", "$schema"}
	keywords       = slices.Concat(schemaKeywords, branchKeywords, testKeywords, namedKeywords, noteKeywords, []string{
		"$ref", "type", "enum", "const", "default", "format", "required", "dependentRequired", "prefixItems",
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "pattern",
		"minItems", "maxItems", "uniqueItems", "minContains", "maxContains", "minProperties", "maxProperties",
		"contentEncoding", "contentMediaType",
	})
	jsonTypes = []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	formats   = []string{
		"money", "date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference",
		"iri", "iri-reference", "uri-template", "uuid", "regex", "json-pointer", "semver",
		"int32", "int64", "float", "double", "byte", "password", // OpenAPI's, which only describe
	}
)

// Compile checks the schema at n. After a fault, the result still has a Type.
func Compile(n *source.Node) *Schema {
	if !n.IsMap() {
		n.Fault("must be a JSON Schema; write {type: object} for an action without arguments")
		return &Schema{Type: expr.Any}
	}
	sound := check(n)
	if kind := n.Get("type"); kind.Exists() && kind.Scalar() != "object" {
		kind.Fault("must be object, because arguments have names")
	}
	document := n.Value().(canon.Object)
	document["type"] = "object"
	if !declaresFields(document, document, 0) && document["additionalProperties"] == nil {
		document["properties"] = canon.Object{}
	}
	s := &Schema{Document: document, shape: shapes{document, map[string]*shape{}}.of(document, 0)}
	s.Type = s.shape.exprType(0)
	expand(document, document, true)
	if sound {
		s.compile(n)
	}
	return s
}

// check finds what the validator would pass over in silence.
func check(n *source.Node) bool {
	if _, isBool := n.Scalar().(bool); isBool || !n.Exists() {
		return true
	}
	sound := n.IsMap()
	for _, field := range n.Fields() {
		switch key := field.Key; {
		case slices.Contains(noteKeywords, key), strings.HasPrefix(key, "x-"):
			field.MeansNothing()
		case slices.Contains(schemaKeywords, key), slices.Contains(testKeywords, key):
			sound = check(field) && sound
		case slices.Contains(branchKeywords, key), key == "prefixItems":
			sound = checkAll(field.Items()) && sound
		case slices.Contains(namedKeywords, key):
			sound = checkAll(field.Fields()) && sound
		case key == "type":
			for _, name := range field.OneOrMore() {
				sound = name.Choice(jsonTypes...) != "" && sound
			}
		case key == "format":
			field.Choice(formats...)
		case key == "$ref" && !strings.HasPrefix(field.Text(), "#"):
			field.Fault("must point inside this schema, as #/$defs/name does")
			sound = false
		case key == "required":
			checkRequired(field, n)
		case !slices.Contains(keywords, key):
			field.Fault("is not a JSON Schema keyword; %s", source.Suggest(key, keywords))
		}
	}
	checkMoney(n)
	return sound
}

func checkAll(nodes []*source.Node) bool {
	sound := true
	for _, n := range nodes {
		sound = check(n) && sound
	}
	return sound
}

func checkRequired(required, schema *source.Node) {
	properties, _ := schema.Get("properties").Value().(canon.Object)
	if properties == nil || !required.IsList() || slices.ContainsFunc(append(branchKeywords, "$ref"), func(key string) bool { return schema.Get(key).Exists() }) {
		return
	}
	for _, name := range required.Items() {
		if _, declared := properties[name.Text()]; !declared {
			name.Fault("%q is not under properties; %s", name.Text(), source.Suggest(name.Text(), canon.Keys(properties)))
		}
	}
	required.Means(slices.Sorted(slices.Values(required.Texts())))
}

// checkMoney refuses bounds that would silently not apply to an object.
func checkMoney(n *source.Node) {
	if n.Get("format").Scalar() != "money" {
		return
	}
	for _, key := range []string{"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern"} {
		if bound := n.Get(key); bound.Exists() {
			bound.Fault(`does not apply to money; use require, as in args.amount <= money("1000 GBP")`)
		}
	}
}

// expand spells out money, and closes each object that declares fields. A
// branch or a definition is closed where it is used, since it may be one of several.
func expand(v any, root canon.Object, closes bool) {
	schema, _ := v.(canon.Object)
	if schema["format"] == "money" {
		schema["type"], schema["required"], schema["additionalProperties"] = "object", []any{"currency", "value"}, false
		schema["properties"] = canon.Object{
			"currency": canon.Object{"type": "string", "description": "ISO 4217 code, such as GBP"},
			"value":    canon.Object{"type": "string", "description": "Decimal amount, such as 1800.50"},
		}
		return
	}
	if closes && schema["additionalProperties"] == nil && schema["unevaluatedProperties"] == nil && declaresFields(schema, root, 0) {
		if len(branches(schema, root)) > 0 {
			schema["unevaluatedProperties"] = false
		} else {
			schema["additionalProperties"] = false
		}
	}
	for key, value := range schema {
		named, _ := value.(canon.Object)
		listed, _ := value.([]any)
		switch key {
		case "items", "additionalProperties":
			expand(value, root, true)
		case "properties", "patternProperties", "$defs", "definitions":
			for _, inner := range named {
				expand(inner, root, strings.HasSuffix(key, "roperties"))
			}
		case "allOf", "anyOf", "oneOf", "prefixItems":
			for _, inner := range listed {
				expand(inner, root, key == "prefixItems")
			}
		}
	}
}

func declaresFields(schema, root canon.Object, depth int) bool {
	return schema["properties"] != nil || depth < maxTypeDepth && slices.ContainsFunc(branches(schema, root), func(branch canon.Object) bool {
		return declaresFields(branch, root, depth+1)
	})
}

// branches lists the schemas that apply to the same value as this one.
func branches(schema, root canon.Object) (all []canon.Object) {
	if ref, is := schema["$ref"].(string); is {
		all = append(all, resolve(root, ref))
	}
	for _, key := range branchKeywords {
		listed, _ := schema[key].([]any)
		for _, item := range listed {
			branch, _ := item.(canon.Object)
			all = append(all, branch)
		}
	}
	return all
}

func resolve(root canon.Object, ref string) canon.Object {
	for _, key := range strings.Split(ref, "/")[1:] {
		root, _ = root[strings.NewReplacer("~1", "/", "~0", "~").Replace(key)].(canon.Object)
	}
	return root
}

func (s *Schema) compile(n *source.Node) {
	const url = "urn:doorsill:input"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // the default one reads files
	compiler.AssertFormat()
	compiler.RegisterFormat(&jsonschema.Format{Name: "money", Validate: func(v any) error { _, err := money.From(v); return err }})
	err := compiler.AddResource(url, s.Document)
	if err == nil {
		s.validator, err = compiler.Compile(url)
	}
	if invalid, is := errors.AsType[*jsonschema.SchemaValidationError](err); is {
		for _, cause := range causes(invalid.Err) {
			locate(n, cause.InstanceLocation).Fault("is not valid JSON Schema: %s", cause.ErrorKind.LocalizedString(english))
		}
	} else if err != nil {
		n.Fault("is not valid JSON Schema: %s", strings.ReplaceAll(err.Error(), url, ""))
	}
}

func locate(n *source.Node, path []string) *source.Node {
	for _, key := range path {
		if index, err := strconv.Atoi(key); err == nil && n.IsList() && index < len(n.Items()) {
			n = n.Items()[index]
		} else if n.Get(key).Exists() {
			n = n.Get(key)
		}
	}
	return n
}
