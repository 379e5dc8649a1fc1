// Package redact removes given values from text and JSON. It does not know why
// they are secret.
package redact

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Mark stands where a value was removed.
const Mark = "[redacted]"

// Placeholder stands there in what an agent is shown. Ordinary text has Mark in it
// often enough, and this one must be recognised when an agent sends it back.
const Placeholder = "[redacted by doorsill]"

// MinSecretLength is the length of the shortest secret that is worth looking for. A
// shorter one would be found in ordinary data, and spoil it.
const MinSecretLength = 6

// Redactor removes a fixed set of values. The zero Redactor removes nothing.
type Redactor struct {
	values   []string
	forms    map[string]string // the value of which each is a spelling
	replacer *strings.Replacer
	// These are built on first use.
	formIndex, blockIndex func() *index
}

// New puts [Mark] in place of each value, however it is encoded.
func New(values ...string) Redactor { return Labelled(func(int) string { return Mark }, values...) }

// ForAgent is [New] with [Placeholder].
func ForAgent(values ...string) Redactor {
	return Labelled(func(int) string { return Placeholder }, values...)
}

// Labelled is [New] with a mark of its own for each spelling of each value, which are numbered.
func Labelled(label func(n int) string, values ...string) Redactor {
	forms := map[string]string{}
	for _, value := range values {
		for _, form := range spellings(value) {
			forms[form] = value
		}
	}
	if len(forms) == 0 {
		return Redactor{}
	}
	// The longest goes first, or a value that starts another would leave its tail.
	ordered := slices.SortedFunc(maps.Keys(forms), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for n, form := range ordered {
		pairs = append(pairs, form, label(n))
	}
	return Redactor{
		values: values, forms: forms, replacer: strings.NewReplacer(pairs...),
		formIndex:  sync.OnceValue(func() *index { return indexForms(forms) }),
		blockIndex: sync.OnceValue(func() *index { return indexBlocks(values) }),
	}
}

// Texts lists the strings, numbers and keys of a JSON value.
func Texts(v any) (texts []string) {
	switch v := v.(type) {
	case string, canon.Number:
		return []string{canon.Text(v)}
	case []any:
		for _, item := range v {
			texts = append(texts, Texts(item)...)
		}
	case canon.Object:
		for _, key := range canon.Keys(v) {
			texts = append(append(texts, key), Texts(v[key])...)
		}
	}
	return texts
}

// Contains reports whether any text of a JSON value has part in it.
func Contains(v any, part string) bool {
	return slices.ContainsFunc(Texts(v), func(text string) bool { return strings.Contains(text, part) })
}

// Text is text without the values.
func (r Redactor) Text(text string) string {
	if r.replacer == nil {
		return text
	}
	return r.replacer.Replace(text)
}

// Each is [Redactor.Text] of each text.
func (r Redactor) Each(texts []string) (redacted []string) {
	for _, text := range texts {
		redacted = append(redacted, r.Text(text))
	}
	return redacted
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
			return r.Text(canon.Text(v))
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

// Object is [Redactor.Value] for an object whose own keys are ours, and stay.
func (r Redactor) Object(object canon.Object) canon.Object {
	redacted := maps.Clone(object)
	for key, value := range object {
		redacted[key] = r.Value(value)
	}
	return redacted
}
