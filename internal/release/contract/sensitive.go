package contract

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// compileSensitive validates and stores the sensitive paths. A path that crosses a list applies to each of its items.
func (c compiler) compileSensitive(n *yamlfile.Node) {
	for _, item := range n.OmitEmpty().Set() {
		path := strings.Split(item.Text(), ".")
		at := expr.Object(expr.Fields{"args": c.Input.Type, "state": c.stateType})
		for _, key := range path {
			at = at.Member(key)
			if at == nil {
				item.Errorf("there is no argument or kept fact %q; write a path such as args.iban or state.file.text", key)
				break
			}
		}
		c.sensitive = append(c.sensitive, path)
	}
}

// isSensitive reports whether the value at a dotted path is sensitive, is inside a sensitive value, or contains one.
func (c *Contract) isSensitive(name string) bool {
	return slices.ContainsFunc(c.sensitive, func(path []string) bool {
		dotted := strings.Join(path, ".") + "."
		return strings.HasPrefix(name+".", dotted) || strings.HasPrefix(dotted, name+".")
	})
}

// HasSensitive reports whether the contract marks any value as sensitive.
func (c *Contract) HasSensitive() bool { return len(c.sensitive) > 0 }

// Sensitive returns the strings and numbers that agents must not be shown.
func (c *Contract) Sensitive(args, facts canon.Object) []string {
	values, _ := c.maskSensitive(args, facts)
	return values
}

// Mask returns the facts as an agent may see them, with the sensitive values and these secrets redacted.
func (c *Contract) Mask(args, facts canon.Object, secrets ...string) any {
	values, masked := c.maskSensitive(args, facts)
	return redact.ForAgent(append(values, secrets...)...).Value(masked["state"])
}

// maskSensitive returns the sensitive values, and a copy of the arguments and facts with placeholders instead of them.
func (c *Contract) maskSensitive(args, facts canon.Object) (values []string, masked canon.Object) {
	masked = canon.Object{"args": args, "state": facts}
	for _, path := range c.sensitive {
		masked = replaceAt(masked, path, func(v any) any {
			values = appendLeaves(values, v)
			return redact.Placeholder
		}).(canon.Object)
	}
	return values, masked
}

// appendLeaves appends every string and number in v to values.
func appendLeaves(values []string, v any) []string {
	switch v := v.(type) {
	case string, canon.Number:
		return append(values, canon.Text(v))
	case []any:
		for _, item := range v {
			values = appendLeaves(values, item)
		}
	case canon.Object:
		for _, key := range canon.Keys(v) {
			values = appendLeaves(values, v[key])
		}
	}
	return values
}

// replaceAt returns a copy of v in which the value at a path is replaced. It does not modify v.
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

var credentialName = regexp.MustCompile(`(?i)token|password|passwd|passphrase|credential|cookie|session|jwt|api_?key|_(key|secret)$|(^|_)(pass|pwd)$`)

// credentials returns the values of the sensitive facts that are credentials: those that are sent in a header, and
// those that are named like one. Other sensitive values are hidden only from agents. These are hidden from people and
// the record too.
func (c *Contract) credentials(facts canon.Object) (values []string) {
	for _, path := range c.sensitive {
		if path[0] != "state" {
			continue
		}
		// The path may name a whole read, of which only some facts are credentials.
		for _, read := range c.reads {
			for _, fact := range canon.Keys(read.keep) {
				at := []string{read.name, fact}
				shared := min(len(at), len(path)-1)
				if !slices.Equal(at[:shared], path[1:][:shared]) {
					continue
				}
				at = append(at, path[1+shared:]...)
				if credentialName.MatchString(at[len(at)-1]) || c.sendsInHeader("state."+strings.Join(at, ".")) {
					replaceAt(facts, at, func(v any) any { values = appendLeaves(values, v); return v })
				}
			}
		}
	}
	return values
}

// sendsInHeader reports whether a call of the contract puts the value at a dotted path in a header.
func (c *Contract) sendsInHeader(path string) bool {
	calls := []call{c.Execute.call}
	if c.Resume != nil {
		calls = append(calls, c.Resume.call)
	}
	for _, read := range c.reads {
		calls = append(calls, read.call)
	}
	for _, read := range c.readback.fetches() {
		calls = append(calls, read.call)
	}
	if c.Compensation != nil {
		for _, read := range c.Compensation.reads {
			calls = append(calls, read.call)
		}
	}
	return slices.ContainsFunc(calls, func(made call) bool { return made.fields["headers"].Reads(path) })
}
