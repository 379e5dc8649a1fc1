// Package redact removes given values from text and JSON. It does not know why
// they are secret.
package redact

import (
	"cmp"
	"html"
	"net/url"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/canon"
)

// Mark stands where a value was removed.
const Mark = "[redacted]"

// Shortest is the length of the shortest secret that is worth looking for. A
// shorter one would be found in ordinary data, and spoil it.
const Shortest = 6

// Redactor removes a fixed set of values. The zero Redactor removes nothing.
type Redactor struct {
	values   []string
	replacer *strings.Replacer
}

// New removes each value as it is, and as a URL, JSON text and HTML spell it.
func New(values ...string) Redactor {
	var forms []string
	for _, value := range values {
		if quoted := string(canon.Bytes(value)); value != "" {
			quoted = quoted[1 : len(quoted)-1]
			forms = append(forms, value, url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value),
				quoted, strings.ReplaceAll(quoted, "/", `\/`))
		}
	}
	if len(forms) == 0 {
		return Redactor{}
	}
	// The longest goes first, or a value that starts another would leave its tail.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		pairs = append(pairs, form, Mark)
	}
	return Redactor{values, strings.NewReplacer(pairs...)}
}

// Text is text without the values.
func (r Redactor) Text(text string) string {
	if r.replacer == nil {
		return text
	}
	return r.replacer.Replace(text)
}

// Value is a JSON value without the values, in strings, keys or as numbers. It
// leaves v as it was.
func (r Redactor) Value(v any) any {
	if r.replacer == nil {
		return v
	}
	switch v := v.(type) {
	case string:
		return r.Text(v)
	case canon.Number:
		if slices.Contains(r.values, canon.Text(v)) {
			return Mark
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = r.Value(item)
		}
		return list
	case canon.Object:
		object := make(canon.Object, len(v))
		for _, key := range canon.Keys(v) {
			object[r.Text(key)] = r.Value(v[key])
		}
		return object
	}
	return v
}
