package contract

import (
	"maps"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// A path goes through a list as if it were each of its items.
func (c compiler) compileSensitive(n *yamlfile.Node) {
	for _, item := range n.OmitEmpty().Set() {
		path := strings.Split(item.Text(), ".")
		at := expr.Object(expr.Fields{"args": c.Input.Type, "state": c.stateType})
		for _, key := range path {
			at = at.Member(key)
			if at == nil {
				item.Errorf("there is no %q here; name an argument or a kept fact, as in args.iban or state.file.text", key)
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

// HasSensitive reports whether it names anything as sensitive.
func (c *Contract) HasSensitive() bool { return len(c.sensitive) > 0 }

// Sensitive lists the texts and numbers that agents must not be shown.
func (c *Contract) Sensitive(args, facts canon.Object) []string {
	values, _ := c.withhold(args, facts)
	return values
}

// Mask is the facts as an agent may see them, without these secrets either.
func (c *Contract) Mask(args, facts canon.Object, secrets ...string) any {
	values, masked := c.withhold(args, facts)
	return redact.ForAgent(append(values, secrets...)...).Value(masked["state"])
}

// withhold gives the sensitive values, and the arguments and facts with marks in their places.
func (c *Contract) withhold(args, facts canon.Object) (values []string, masked canon.Object) {
	masked = canon.Object{"args": args, "state": facts}
	for _, path := range c.sensitive {
		masked = replaceAt(masked, path, func(v any) any {
			values = leaves(values, v)
			return redact.Placeholder
		}).(canon.Object)
	}
	return values, masked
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

// replaceAt is v with what stands at a path replaced. It leaves v as it was.
func replaceAt(v any, path []string, replace func(any) any) any {
	if len(path) == 0 {
		return replace(v)
	}
	switch v := v.(type) {
	case []any:
		items := make([]any, len(v))
		for i, item := range v {
			items[i] = replaceAt(item, path, replace)
		}
		return items
	case canon.Object:
		if inner, present := v[path[0]]; present {
			v = maps.Clone(v)
			v[path[0]] = replaceAt(inner, path[1:], replace)
			return v
		}
	}
	return v
}
