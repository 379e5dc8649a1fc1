package schema

import (
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// The supported keywords of JSON Schema 2020-12, grouped by the kind of value that they have.
var (
	oneSchema = []string{
		"items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems",
		"contains", "propertyNames", "not", "if", "then", "else",
	}
	listedSchema = []string{"allOf", "anyOf", "oneOf", "prefixItems"}
	namedSchema  = []string{"properties", "patternProperties", "$defs", "definitions", "dependentSchemas"}
	annotations  = []string{"title", "description", "$comment", "examples", "deprecated", "readOnly", "writeOnly", "$schema"}
	keywords     = slices.Concat([]string{
		"type", "format", "required", "default", "enum", "const", "minimum", "maximum", "minLength", "maxLength", "pattern",
		"minItems", "maxItems", "uniqueItems", "$ref", "$anchor",
	}, namedSchema, listedSchema, oneSchema, annotations, []string{
		"dependentRequired", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minContains", "maxContains",
		"minProperties", "maxProperties", "contentEncoding", "contentMediaType",
	})
	// inPlace lists the keywords whose subschemas apply to the same value as their parent.
	inPlace = []string{"allOf", "anyOf", "oneOf", "not", "if", "then", "else", "dependentSchemas"}

	jsonTypes = []string{"object", "array", "string", "integer", "number", "boolean", "null"}
	formats   = []string{
		"money", "date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uri-reference",
		"iri", "iri-reference", "uri-template", "uuid", "regex", "json-pointer", "semver",
		"int32", "int64", "float", "double", "byte", "password", // These are from OpenAPI, and are not validated.
	}
)

const dialect = "https://json-schema.org/draft/2020-12/schema"

func isExtension(key string) bool { return strings.HasPrefix(key, "x-") }

// checker finds mistakes in a schema that a JSON Schema validator would silently ignore, such as a misspelled keyword.
type checker struct {
	root    *yamlfile.Node
	schemas []*yamlfile.Node
	invalid bool // an error was reported that compiling the validator would repeat
}

// subschemaNodes returns the schemas under a keyword.
func subschemaNodes(keyword *yamlfile.Node) []*yamlfile.Node {
	switch {
	case slices.Contains(oneSchema, keyword.Key):
		return []*yamlfile.Node{keyword}
	case slices.Contains(listedSchema, keyword.Key):
		return keyword.Items()
	case slices.Contains(namedSchema, keyword.Key):
		return keyword.Fields()
	}
	return nil
}

func (c *checker) check(n *yamlfile.Node) {
	if _, isBool := n.Scalar().(bool); isBool {
		return
	}
	c.schemas = append(c.schemas, n)
	if !n.IsMap() {
		n.Errorf("must be a schema, such as {type: string}")
		c.invalid = true
		return
	}
	known := keywords
	for _, field := range n.Fields() {
		if field.Key == "nullable" {
			field.Errorf(`is not JSON Schema; add "null" to the type, as in type: [string, "null"]`)
		}
		if isExtension(field.Key) || field.Key == "nullable" {
			known = append(slices.Clip(known), field.Key)
		}
	}
	for _, field := range n.AllowKeys(known...).Fields() {
		for _, schema := range subschemaNodes(field) {
			c.check(schema)
		}
		c.invalid = c.invalid || field.Muted()
	}
	for _, name := range n.Get("type").OneOrMore() {
		if name.Scalar() == nil && !name.IsList() && !name.IsMap() {
			name.Rejectf(`YAML reads a bare null as no value; write "null" in quotes`)
		}
		c.invalid = name.Choice(jsonTypes...) == "" || c.invalid
	}
	if n.Get("format").Choice(formats...) == "money" {
		checkMoney(n)
	}
	c.checkRequired(n)
}

func (c *checker) checkRequired(n *yamlfile.Node) {
	required := n.Get("required")
	if required.Exists() && !required.IsList() {
		required.Errorf("must be a list of property names, at the same level as properties")
		c.invalid = true
		return
	}
	properties, _ := n.Get("properties").Value().(canon.Object)
	elsewhere := slices.Concat(inPlace, []string{"$ref", "patternProperties"})
	more := n.Get("additionalProperties")
	if properties == nil && n != c.root || more.Exists() && more.Scalar() != false ||
		len(n.PresentKeys(elsewhere...)) > 0 {
		return
	}
	for _, name := range required.Items() {
		if _, declared := properties[name.Text()]; !declared {
			name.Errorf("%q is not under properties; %s", name.Text(), yamlfile.Suggest(name.Text(), canon.Keys(properties)))
		}
	}
}

// checkMoney rejects keywords that would be silently ignored, because money is an object.
func checkMoney(n *yamlfile.Node) {
	for _, key := range n.PresentKeys("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf",
		"pattern", "minLength", "maxLength", "properties") {
		n.Get(key).Errorf(`does not apply to money; use require, as in args.amount <= money("1000 GBP")`)
	}
}
