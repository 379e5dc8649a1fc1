// Package redact removes given secrets from text and JSON, in their common encodings. The caller decides what is
// secret. Start with [Redactor]. [Redactor.FindIn] also detects secrets that were truncated or altered.
package redact

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Mark replaces a value that was removed.
const Mark = "[redacted]"

// Placeholder replaces a removed value in what an agent is shown. It differs from [Mark], which is common in ordinary
// text, so that it can be recognised when an agent sends it back.
const Placeholder = "[redacted by doorsill]"

// MinSecretLength is the length of the shortest secret that is worth searching for. A shorter one would match ordinary
// data, and corrupt it.
const MinSecretLength = 6

// Redactor removes a fixed set of values. The zero Redactor removes nothing.
type Redactor struct {
	values   []string
	forms    map[string]string // maps each encoding to its value
	replacer *strings.Replacer
	// These are built on first use.
	formIndex, blockIndex func() *index
}

// New returns a Redactor that replaces each value, in any of its encodings, with [Mark].
func New(values ...string) Redactor { return Labelled(func(int) string { return Mark }, values...) }

// ForAgent is [New] with [Placeholder].
func ForAgent(values ...string) Redactor {
	return Labelled(func(int) string { return Placeholder }, values...)
}

// Labelled is [New] with a different mark for each encoding of each value. It numbers the encodings, and calls label
// for each mark.
func Labelled(label func(n int) string, values ...string) Redactor {
	forms := map[string]string{}
	for _, value := range values {
		for _, form := range encodings(value) {
			forms[form] = value
		}
	}
	if len(forms) == 0 {
		return Redactor{}
	}
	// Replace the longest first. Otherwise a value that is a prefix of another would leave the other's tail visible.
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

// Contains reports whether any string, number or key of a JSON value contains part.
func Contains(v any, part string) bool {
	return slices.ContainsFunc(Texts(v), func(text string) bool { return strings.Contains(text, part) })
}

// Text returns text with the secrets replaced.
func (r Redactor) Text(text string) string {
	if r.replacer == nil {
		return text
	}
	return r.replacer.Replace(text)
}

// Each applies [Redactor.Text] to each text.
func (r Redactor) Each(texts []string) (redacted []string) {
	for _, text := range texts {
		redacted = append(redacted, r.Text(text))
	}
	return redacted
}

// Value returns a JSON value with the secrets replaced in its strings, keys and numbers. It does not modify v.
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

// Object is [Redactor.Value] for an object whose top-level keys are our own, and are left unchanged.
func (r Redactor) Object(object canon.Object) canon.Object {
	redacted := maps.Clone(object)
	for key, value := range object {
		redacted[key] = r.Value(value)
	}
	return redacted
}
