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

// Limits on one schema, with its references written out.
const (
	maxLevels = 6
	maxSize   = 4000
)

var errTooLarge = fmt.Errorf("one of its schemas has more than %d parts at its first level, with its references written out", maxSize)

// copier writes a schema out, with no reference or allOf left in it. Of what a
// value must be it may lose some, since the API checks that too.
type copier struct {
	*description
	// hidden marks the fields that do not travel this way: readOnly or writeOnly.
	hidden string
	size   int
	// around has the references that are being written out. Those from here on are of the value at hand.
	around []string
	here   int
	// cut says that the fields or items of some value were left out.
	cut bool
}

// copy keeps as many levels of fields and items as fit.
func (d *description) copy(schema any, hidden string, levels int) (copied canon.Object, cut bool, err error) {
	for ; ; levels-- {
		c := copier{description: d, hidden: hidden}
		copied, err = c.value(schema, levels)
		d.steps += c.size
		if !errors.Is(err, errTooLarge) || levels == 1 {
			return copied, c.cut, err
		}
	}
}

// value copies the schema of another value than the one at hand.
func (c *copier) value(schema any, levels int) (canon.Object, error) {
	defer func(here int) { c.here = here }(c.here)
	c.here = len(c.around)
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

// merged makes one schema of a schema, what it refers to and its allOf.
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
	own, err := c.plain(schema)
	if err == nil {
		err = c.inner(schema, own, levels)
	}
	if err == nil {
		err = c.choose(slices.Concat(canon.List(schema["oneOf"]), canon.List(schema["anyOf"])), all, levels)
	}
	return merge(all, own), err
}

// referred stops where a schema comes back to itself.
func (c *copier) referred(ref string, levels int) (canon.Object, error) {
	target, err := c.target(ref)
	switch {
	case err != nil || slices.Contains(c.around[c.here:], ref):
		return canon.Object{}, err
	case len(c.around) >= maxHops:
		return canon.Object{}, errTooLarge
	case slices.Contains(c.around, ref):
		levels = 0
	}
	c.around = append(c.around, ref)
	defer func() { c.around = c.around[:len(c.around)-1] }()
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
	plainKeywords = append([]string{"type", "format", "enum", "const", "default", "pattern", "uniqueItems", "nullable", "readOnly", "writeOnly"}, bounds...)
)

// plain copies the keywords that hold no schema.
func (c *copier) plain(schema canon.Object) (canon.Object, error) {
	own := pick(schema, plainKeywords...)
	maps.DeleteFunc(own, func(keyword string, value any) bool {
		return keyword != "const" && keyword != "default" && (value == false || value == nil)
	})
	for _, bound := range bounds {
		if quoted, is := own[bound].(string); is {
			number, err := canon.Reduce(canon.Number(quoted))
			own[bound] = number
			if err != nil {
				return own, fmt.Errorf("the %s of one of its schemas is %.40q, which is not a number in plain digits", bound, quoted)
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

// inner copies the schemas of fields and items.
func (c *copier) inner(schema, own canon.Object, levels int) (err error) {
	fields, more := objectOf(schema["properties"]), schema["additionalProperties"]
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

// choose adds a choice to a schema. It is always anyOf: what told the branches of a oneOf apart may be lost.
func (c *copier) choose(branches []any, to canon.Object, levels int) error {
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
			seen[form], choices = true, append(choices, copied)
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

// merge adds one copy to another. Where both limit a value in one way, the later limit stays.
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

// finish does what must wait until all the parts of a schema are merged.
func (c *copier) finish(schema canon.Object) canon.Object {
	for _, choice := range canon.List(schema["anyOf"]) {
		c.finish(objectOf(choice))
	}
	c.finishFields(schema)
	if values := canon.List(schema["enum"]); kindOf(schema) == "string" && values != nil { // YAML has made a number of an unquoted 1.0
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
	// Doorsill would send a default, and in an update that overwrites a field which the agent left alone.
	if value := schema["default"]; value != nil {
		schema["description"] = joined(" ", ended(textOf(schema["description"])), "Default: "+brief(string(canon.Bytes(value)))+".")
	}
	delete(schema, "default")
	delete(schema, "nullable")
	return schema
}

func (c *copier) finishFields(schema canon.Object) {
	fields, required := objectOf(schema["properties"]), []any{}
	for _, name := range canon.Set(each(canon.List(schema["required"]), func(name any) any { return textOf(name) })) {
		if objectOf(fields[textOf(name)])[c.hidden] != true {
			required = append(required, name)
		}
	}
	schema["required"] = required
	if len(required) == 0 {
		delete(schema, "required")
	}
	if len(fields) > 0 && schema["additionalProperties"] == false { // it goes without saying
		delete(schema, "additionalProperties")
	}
	for name, field := range fields {
		if objectOf(field)[c.hidden] == true {
			delete(fields, name)
		}
	}
}

// kindOf is the one type that a copy has besides null, or empty.
func kindOf(schema canon.Object) string {
	kinds := slices.DeleteFunc(each(canon.List(schema["type"]), textOf), func(kind string) bool { return kind == "null" })
	if len(kinds) != 1 {
		return ""
	}
	return kinds[0]
}

func isNullable(schema canon.Object) bool { return slices.Contains(canon.List(schema["type"]), "null") }

func isRequired(schema canon.Object, field string) bool {
	return slices.Contains(canon.List(schema["required"]), any(field))
}

// forms lists a copy and each of its choices.
func forms(schema canon.Object) []canon.Object {
	all := []canon.Object{schema}
	for _, choice := range canon.List(schema["anyOf"]) {
		all = append(all, forms(objectOf(choice))...)
	}
	return all
}

var untagged = strings.NewReplacer("<p>", "", "</p>", "")

// brief is the first paragraph of some prose, on one line and of a length that an agent can be given.
func brief(text string) string {
	const longest = 300
	text = strings.ReplaceAll(text[:min(len(text), 16*longest)], "\r\n", "\n")
	text, _, _ = strings.Cut(strings.TrimSpace(text), "\n\n")
	text = strings.Join(strings.Fields(untagged.Replace(text)), " ")
	if len(text) <= longest {
		return text
	}
	if end := strings.LastIndex(text[:longest], ". "); end > 0 {
		return text[:end+1]
	}
	return strings.ToValidUTF8(text[:longest], "") + "…"
}

// ended gives prose a full stop, if it has none.
func ended(text string) string {
	return text + when(text != "" && strings.TrimRight(text, ".!?:…") == text, ".")
}
