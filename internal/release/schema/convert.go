package schema

import (
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// Convert returns the arguments in canonical form, with their defaults filled in. It accepts what models commonly send,
// such as a number in a string, or null for an optional field. It does not validate, and returns nil if args is not an
// object.
func (s *Schema) Convert(args any) canon.Object {
	if args == nil {
		args = canon.Object{}
	}
	object, _ := s.shape.convert(args).(canon.Object)
	return object
}

// convert returns the canonical form of a value, without losing information. It leaves alone whatever it cannot convert
// and whatever exceeds the limits, so that validation rejects those.
func (s *shape) convert(v any) any { return (&converter{}).value(s, v, 0) }

type converter struct{ values int }

func (c *converter) value(s *shape, v any, depth int) any {
	c.values++
	if c.values > MaxValues || depth > MaxDepth {
		return v
	}
	if s == nil {
		s = anything
	}
	if text, is := v.(string); is && s.kind != "" && s.kind != "string" {
		if parsed, err := canon.Parse([]byte(text)); err == nil && s.matchesKind(parsed) {
			v = parsed
		}
	}
	if s.kind == "money" {
		if amount, err := money.From(v); err == nil {
			return amount.Object()
		}
		return v // Keep the original, so that the validation error describes it.
	}
	switch v := v.(type) {
	case canon.Number:
		reduced, _ := canon.Reduce(v)
		return reduced
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = c.value(s.elem, item, depth+1)
		}
		return items
	case canon.Object:
		return c.object(s, v, depth)
	}
	return v
}

// matchesKind reports whether v, which was parsed from a string, has the JSON type of this shape.
func (s *shape) matchesKind(v any) bool {
	switch v.(type) {
	case bool:
		return s.kind == "boolean"
	case canon.Number:
		return s.kind == "integer" || s.kind == "number"
	case []any:
		return s.kind == "array"
	case canon.Object:
		return s.kind == "object" || s.kind == "money"
	}
	return false
}

func (c *converter) object(s *shape, given canon.Object, depth int) canon.Object {
	object := make(canon.Object, len(given))
	for _, name := range canon.Keys(given) {
		switch field, value := s.fields[name], given[name]; {
		case field == nil:
			object[name] = c.value(s.elem, value, depth+1)
		case value != nil || field.nullable || field.nullType || slices.Contains(s.required, any(name)):
			object[name] = c.value(field, value, depth+1)
		}
	}
	for _, name := range canon.Keys(s.defaults) {
		if _, has := object[name]; !has {
			object[name] = c.value(s.fields[name], s.defaults[name], depth+1)
		}
	}
	return object
}
