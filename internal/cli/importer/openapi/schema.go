package openapi

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Limits on one schema, after its references are expanded.
const (
	maxLevels = 6
	maxSize   = 4000
)

var errTooLarge = fmt.Errorf("one of its schemas has more than %d parts at its first level, once its references are expanded", maxSize)

// copier copies a schema with every $ref and allOf expanded. It may drop constraints, which is safe because the API
// validates requests too.
type copier struct {
	*description
	// hidden is the keyword that marks the fields to omit: readOnly for a request, or writeOnly for a response.
	hidden string
	size   int
	// refStack lists the references that are being expanded. Those from the index valueStart on apply to the current
	// value, and the earlier ones to the values that contain it.
	refStack   []string
	valueStart int
	// cut is true if the fields or items of some value were omitted.
	cut bool
}

// copySchema expands a schema to the given depth of fields and items. If the result is too large, it tries again with
// fewer levels.
func (d *description) copySchema(schema any, hidden string, levels int) (copied canon.Object, cut bool, err error) {
	for ; ; levels-- {
		c := copier{description: d, hidden: hidden}
		copied, err = c.value(schema, levels)
		d.steps += c.size
		if !errors.Is(err, errTooLarge) || levels == 1 {
			return copied, c.cut, err
		}
	}
}

// value copies the schema of a new value: the root, a field or an item.
func (c *copier) value(schema any, levels int) (canon.Object, error) {
	defer func(here int) { c.valueStart = here }(c.valueStart)
	c.valueStart = len(c.refStack)
	copied, err := c.merged(schema, levels)
	return c.finish(copied), err
}

func (c *copier) grow(by int) error {
	c.size += by
	if c.size > maxSize {
		return errTooLarge
	}
	return nil
}

// merged merges a schema with the target of its $ref and with its allOf.
func (c *copier) merged(value any, levels int) (canon.Object, error) {
	schema, all := objectOf(value), canon.Object{}
	if err := c.grow(1); err != nil {
		return all, err
	}
	if ref, refers := schema["$ref"].(string); refers {
		referred, err := c.referred(ref, levels)
		all = referred
		if err != nil {
			return all, err
		}
	}
	for _, part := range canon.List(schema["allOf"]) {
		copied, err := c.merged(part, levels)
		if err != nil {
			return all, err
		}
		merge(all, copied)
	}
	own, err := c.copyPlainKeywords(schema)
	if err == nil {
		err = c.copyChildren(schema, own, levels)
	}
	if err == nil {
		err = c.addAlternatives(slices.Concat(canon.List(schema["oneOf"]), canon.List(schema["anyOf"])), all, levels)
	}
	return merge(all, own), err
}

// referred copies the target of a reference. At a recursive reference, it omits the fields and items.
func (c *copier) referred(ref string, levels int) (canon.Object, error) {
	target, err := c.resolveRef(ref)
	switch {
	case err != nil || slices.Contains(c.refStack[c.valueStart:], ref):
		return canon.Object{}, err
	case len(c.refStack) >= maxHops:
		return canon.Object{}, errTooLarge
	case slices.Contains(c.refStack, ref):
		levels = 0
	}
	c.refStack = append(c.refStack, ref)
	defer func() { c.refStack = c.refStack[:len(c.refStack)-1] }()
	copied, err := c.merged(target, levels)
	if err == nil && levels > 0 {
		err = c.addSubtypes(copied, ref, levels)
	}
	return copied, err
}

var (
	bounds = []string{
		"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength",
		"minItems", "maxItems", "minProperties", "maxProperties",
	}
	plainKeywords = append([]string{
		"type", "format", "enum", "const", "default", "pattern", "uniqueItems", "nullable", "readOnly", "writeOnly",
	}, bounds...)
)

// copyPlainKeywords copies the keywords that have no subschemas.
func (c *copier) copyPlainKeywords(schema canon.Object) (canon.Object, error) {
	own := pick(schema, plainKeywords...)
	maps.DeleteFunc(own, func(keyword string, value any) bool {
		return keyword != "const" && keyword != "default" && (value == false || value == nil)
	})
	for _, bound := range bounds {
		if quoted, is := own[bound].(string); is {
			number, err := canon.Reduce(canon.Number(quoted))
			own[bound] = number
			if err != nil {
				return own, fmt.Errorf("the %s of one of its schemas is %.40q, which is not a number in plain digits",
					bound, quoted)
			}
		}
	}
	if required, isList := schema["required"].([]any); isList {
		own["required"] = required
	}
	if schema["x-nullable"] == true {
		own["nullable"] = true
	}
	if text := brief(textOf(schema["description"])); text != "" {
		own["description"] = text
	}
	return own, c.grow(len(canon.Bytes(own)) / 64)
}

// copyChildren copies the schemas of fields and items into own.
func (c *copier) copyChildren(schema, own canon.Object, levels int) (err error) {
	fields, more := fieldsOf(schema), schema["additionalProperties"]
	if schema["patternProperties"] != nil {
		more = true
	}
	if len(fields) > 0 && own["type"] == nil {
		own["type"] = "object"
	}
	if levels == 0 {
		c.cut = c.cut || len(fields) > 0 || len(objectOf(more))+len(objectOf(schema["items"])) > 0
		delete(own, "required")
		return nil
	}
	if len(fields) > 0 {
		if err := c.grow(len(fields) / 8); err != nil {
			return err
		}
		copies := canon.Object{}
		for _, name := range canon.Keys(fields) {
			c.size += len(name) / 64
			if copies[name], err = c.value(fields[name], levels-1); err != nil {
				return err
			}
		}
		own["properties"] = copies
	}
	own["additionalProperties"] = more
	if objectOf(more) != nil {
		own["additionalProperties"], err = c.value(more, levels-1)
	} else if more != true && more != false {
		delete(own, "additionalProperties")
	}
	if objectOf(schema["items"]) != nil && schema["prefixItems"] == nil && err == nil {
		own["items"], err = c.value(schema["items"], levels-1)
	}
	return err
}

// addAlternatives adds branches to a schema. It always uses anyOf, because the constraints that made the branches of a
// oneOf exclusive may have been dropped.
func (c *copier) addAlternatives(branches []any, to canon.Object, levels int) error {
	var choices []any
	seen, open := map[string]bool{}, false
	for _, branch := range branches {
		copied, err := c.merged(branch, levels)
		if err != nil {
			return err
		}
		if copied["type"] == "null" {
			to["nullable"] = true
			continue
		}
		if form := canon.Text(copied); !seen[form] {
			seen[form] = true
			choices = append(choices, copied)
		}
		open = open || len(copied) == 0
	}
	switch {
	case open || choices == nil:
	case len(choices) == 1:
		merge(to, objectOf(choices[0]))
	default:
		merge(to, canon.Object{"anyOf": choices})
	}
	return nil
}

// merge merges from into to, and returns to. If both have the same constraint, that of from wins.
func merge(to, from canon.Object) canon.Object {
	for keyword, value := range from {
		switch before := to[keyword]; {
		case before == nil:
			to[keyword] = value
		case keyword == "required" || keyword == "anyOf":
			to[keyword] = slices.Concat(canon.List(before), canon.List(value))
		case keyword == "items":
			merge(objectOf(before), objectOf(value))
		case keyword == "properties":
			for name, field := range objectOf(value) {
				if known := objectOf(objectOf(before)[name]); known != nil {
					field = merge(known, objectOf(field))
				}
				objectOf(before)[name] = field
			}
		default:
			to[keyword] = value
		}
	}
	return to
}

// finish applies nullable, hidden fields and defaults, which must wait until all the parts of a schema are merged.
func (c *copier) finish(schema canon.Object) canon.Object {
	for _, choice := range canon.List(schema["anyOf"]) {
		c.finish(objectOf(choice))
	}
	c.finishFields(schema)
	// YAML parses an unquoted 1.0 as a number, so convert the values of a string enum back to strings.
	if values := canon.List(schema["enum"]); kindOf(schema) == "string" && values != nil {
		schema["enum"] = each(values, func(v any) any {
			if v == nil {
				return nil
			}
			return cmp.Or(textOf(v), canon.Text(v))
		})
	}
	nullable := schema["nullable"] == true || isNullable(schema)
	for keyword, null := range map[string]any{"type": "null", "enum": nil, "anyOf": canon.Object{"type": "null"}} {
		list := canon.List(schema[keyword])
		if nullable && list != nil && (keyword == "anyOf" || !slices.Contains(list, null)) {
			schema[keyword] = append(slices.Clip(list), null)
		}
	}
	// Move the default to the description. Doorsill would send it, and in an update that would overwrite a field that
	// the agent did not mean to change.
	if value := schema["default"]; value != nil {
		schema["description"] = joined(" ", withPeriod(textOf(schema["description"])),
			"Default: "+brief(string(canon.Bytes(value)))+".")
	}
	delete(schema, "default")
	delete(schema, "nullable")
	return schema
}

func (c *copier) finishFields(schema canon.Object) {
	fields, required := fieldsOf(schema), []any{}
	for _, name := range canon.Set(each(canon.List(schema["required"]), func(name any) any { return textOf(name) })) {
		if objectOf(fields[textOf(name)])[c.hidden] != true {
			required = append(required, name)
		}
	}
	schema["required"] = required
	if len(required) == 0 {
		delete(schema, "required")
	}
	if len(fields) > 0 && schema["additionalProperties"] == false { // Doorsill closes such an object by default.
		delete(schema, "additionalProperties")
	}
	for name, field := range fields {
		if objectOf(field)[c.hidden] == true {
			delete(fields, name)
		}
	}
}

// kindOf returns the only type of a copied schema other than null, or "" if it has none or several.
func kindOf(schema canon.Object) string {
	kinds := slices.DeleteFunc(each(canon.List(schema["type"]), textOf), func(kind string) bool { return kind == "null" })
	if len(kinds) != 1 {
		return ""
	}
	return kinds[0]
}

func isNullable(schema canon.Object) bool { return slices.Contains(canon.List(schema["type"]), "null") }

// fieldsOf returns the properties of a schema.
func fieldsOf(schema canon.Object) canon.Object { return objectOf(schema["properties"]) }

func isRequired(schema canon.Object, field string) bool {
	return slices.Contains(canon.List(schema["required"]), any(field))
}

// alternatives returns a copied schema and each branch of its anyOf, recursively.
func alternatives(schema canon.Object) []canon.Object {
	all := []canon.Object{schema}
	for _, choice := range canon.List(schema["anyOf"]) {
		all = append(all, alternatives(objectOf(choice))...)
	}
	return all
}

var stripParagraphTags = strings.NewReplacer("<p>", "", "</p>", "")

// brief returns the first paragraph of some text, on one line and short enough to give to an agent.
func brief(text string) string {
	const longest = 300
	text = strings.ReplaceAll(text[:min(len(text), 16*longest)], "\r\n", "\n")
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n\n")
	text = strings.Join(strings.Fields(stripParagraphTags.Replace(text)), " ")
	if len(text) <= longest {
		return text
	}
	if end := strings.LastIndex(text[:longest], ". "); end > 0 {
		return text[:end+1]
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}

// withPeriod adds a period to text that does not end in punctuation.
func withPeriod(text string) string {
	return text + when(text != "" && strings.TrimRight(text, ".!?:…") == text, ".")
}
