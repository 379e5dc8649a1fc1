package contract

import (
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/expr"
	"github.com/doorsill/doorsill/internal/redact"
	"github.com/doorsill/doorsill/internal/source"
)

func (c compiler) compileSensitive(n *source.Node) {
	for _, item := range n.OneOrMore() {
		path := strings.Split(item.Text(), ".")
		at := expr.Object(expr.Fields{"args": c.Input.Type, "state": c.stateType})
		for _, key := range path {
			if at = at.Field(key); at == nil {
				item.Fault("there is no %q here; name an argument or a kept fact, as in args.iban or state.file.text", key)
				break
			}
		}
		c.sensitive = append(c.sensitive, path)
	}
}

// isSensitive reports whether the value at a dotted path is, or holds, a sensitive one.
func (c *Contract) isSensitive(name string) bool {
	return slices.ContainsFunc(c.sensitive, func(path []string) bool {
		dotted := strings.Join(path, ".") + "."
		return strings.HasPrefix(name+".", dotted) || strings.HasPrefix(dotted, name+".")
	})
}

// Sensitive lists the texts and numbers that agents must not be shown.
func (c *Contract) Sensitive(args, facts canon.Object) (values []string) {
	for _, path := range c.sensitive {
		var at any = canon.Object{"args": args, "state": facts}
		for _, key := range path {
			object, _ := at.(canon.Object)
			at = object[key]
		}
		values = leaves(values, at)
	}
	return values
}

func leaves(values []string, v any) []string {
	switch v := v.(type) {
	case string, canon.Number:
		return append(values, canon.Text(v))
	case []any:
		for _, item := range v {
			values = leaves(values, item)
		}
	case canon.Object:
		for _, key := range canon.Keys(v) {
			values = leaves(values, v[key])
		}
	}
	return values
}

// Mask is the facts as an agent may see them.
func (c *Contract) Mask(args, facts canon.Object) any {
	var masked any = canon.Object{"state": facts}
	for _, path := range c.sensitive {
		masked = maskAt(masked, path)
	}
	return redact.New(c.Sensitive(args, facts)...).Value(masked.(canon.Object)["state"])
}

func maskAt(v any, path []string) any {
	if len(path) == 0 {
		return redact.Mark
	}
	object, _ := v.(canon.Object)
	inner, present := object[path[0]]
	if !present {
		return v
	}
	object = maps.Clone(object)
	object[path[0]] = maskAt(inner, path[1:])
	return object
}
