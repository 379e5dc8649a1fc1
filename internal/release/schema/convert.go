package schema

import (
	"slices"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/money"
)

// Convert gives arguments their one spelling and their defaults. It does not
// validate them, and returns nil if they are not an object.
func (s *Schema) Convert(args any) canon.Object {
	if args == nil {
		args = canon.Object{}
	}
	object, _ := s.shape.convert(args).(canon.Object)
	return object
}

// convert gives a value its one spelling, without loss. What it cannot convert,
// and all that is past the limits, it leaves to be refused.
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
		if parsed, err := canon.Parse([]byte(text)); err == nil && s.spelledBy(parsed) {
			v = parsed
		}
	}
	if s.kind == "money" {
		if amount, err := money.From(v); err == nil {
			return amount.Object()
		}
		return v // as it was spelled, which may be what is wrong with it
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

// spelledBy reports whether JSON text that parses as v stands for a value of this shape.
func (s *shape) spelledBy(v any) bool {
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
