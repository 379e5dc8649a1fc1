// Package source reads a YAML file into values that remember their line, and
// collects the faults that readers find in them. It does not know what a
// release means.
//
// Reading never stops at a fault: an accessor reports it and returns a zero
// value, so that one pass finds every fault.
package source

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
)

// Node is a value in a file, or the place where an absent one would stand.
type Node struct {
	File string
	Line int
	Path string // such as actions.pay.require[0].that
	Key  string // the key that it stands under, if any

	value   any // a scalar, a list or a mapping
	absent  bool
	muted   bool
	meaning *any
	faults  *Faults
}

type (
	list    []*Node
	mapping []*Node
)

// FromValue makes a tree of a JSON value.
func FromValue(file string, v any, faults *Faults) *Node {
	return (&Node{File: file, Line: 1, faults: faults}).fill(v)
}

func (n *Node) fill(v any) *Node {
	switch v := v.(type) {
	case []any:
		items := list{}
		for i, item := range v {
			items = append(items, n.item(i).fill(item))
		}
		n.value = items
	case canon.Object:
		fields := mapping{}
		for _, key := range canon.Keys(v) {
			fields = append(fields, n.field(key).fill(v[key]))
		}
		n.value = fields
	default:
		n.value = v
	}
	return n
}

func (n *Node) field(key string) *Node {
	return &Node{File: n.File, Line: n.Line, Path: strings.TrimPrefix(n.Path+"."+key, "."), Key: key, faults: n.faults}
}

func (n *Node) item(index int) *Node {
	return &Node{File: n.File, Line: n.Line, Path: fmt.Sprintf("%s[%d]", n.Path, index), faults: n.faults}
}

// Exists reports whether the file has this value.
func (n *Node) Exists() bool { return !n.absent }

// IsList reports whether the value is a list.
func (n *Node) IsList() bool { _, is := n.value.(list); return is }

// IsMap reports whether the value is a mapping.
func (n *Node) IsMap() bool { _, is := n.value.(mapping); return is }

// Scalar is the value if it is a string, a number or a bool, and otherwise nil.
func (n *Node) Scalar() any {
	if n.IsList() || n.IsMap() {
		return nil
	}
	return n.value
}

// Get is a mapping's field, present or not.
func (n *Node) Get(key string) *Node {
	fields, is := n.value.(mapping)
	if i := slices.IndexFunc(fields, func(f *Node) bool { return f.Key == key }); i >= 0 {
		return fields[i]
	}
	missing := n.field(key)
	missing.absent, missing.muted = true, n.muted || !is // what is wrong has been said of n
	return missing
}

// Need is a field that must be present. The hint says what to write.
func (n *Node) Need(key, hint string) *Node {
	field := n.Get(key)
	if field.absent {
		field.Fault("is missing; %s", hint)
		field.muted = true
	}
	return field
}

// Fields lists a mapping's fields in the file's order.
func (n *Node) Fields() []*Node {
	fields, is := n.value.(mapping)
	n.expect(is, "a mapping of names to values")
	return fields
}

// Only reports each field that is not one of these, and returns n.
func (n *Node) Only(known ...string) *Node {
	for _, field := range n.Fields() {
		if !slices.Contains(known, field.Key) {
			field.Fault("is not a field here; %s", Suggest(field.Key, known))
		}
	}
	return n
}

// Items lists a list's items.
func (n *Node) Items() []*Node {
	items, is := n.value.(list)
	n.expect(is, "a list")
	return items
}

// OneOrMore lists a list's items, or else the value itself.
func (n *Node) OneOrMore() []*Node {
	if n.absent || n.IsList() {
		return n.Items()
	}
	return []*Node{n}
}

// Text is a string value.
func (n *Node) Text() string {
	text, is := n.value.(string)
	n.expect(is, "text")
	return text
}

// Texts is a list of strings, of which one may stand alone.
func (n *Node) Texts() []string {
	var texts []string
	for _, item := range n.OneOrMore() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Choice is a string that must be one of these.
func (n *Node) Choice(choices ...string) string {
	text := n.Text()
	if !n.absent && !slices.Contains(choices, text) {
		n.Fault("%q is not known; %s", text, Suggest(text, choices))
		return ""
	}
	return text
}

// Bool is true or false, and false when absent.
func (n *Node) Bool() bool {
	value, is := n.value.(bool)
	n.expect(is, "true or false")
	n.meansOrDefault(value, !value)
	return value
}

// Int is a whole number from least to most.
func (n *Node) Int(least, most, otherwise int) int {
	if n.absent {
		return otherwise
	}
	value, err := strconv.Atoi(canon.Text(n.Scalar()))
	n.expect(err == nil && least <= value && value <= most, fmt.Sprintf("a whole number from %d to %d", least, most))
	n.meansOrDefault(value, value == otherwise)
	return value
}

// Duration is a span that may be zero.
func (n *Node) Duration(otherwise time.Duration) time.Duration {
	if n.absent {
		return otherwise
	}
	span, err := api.ParseDuration(canon.Text(n.Scalar()))
	if err != nil {
		n.Fault("%v", err)
		n.muted = true
	}
	n.meansOrDefault(span.String(), span == otherwise)
	return span
}

// Span is a duration that, if it is given, is more than zero.
func (n *Node) Span(otherwise time.Duration) time.Duration {
	span := n.Duration(otherwise)
	n.expect(span > 0, "longer than zero")
	return span
}

func (n *Node) expect(holds bool, wanted string) {
	if !holds && !n.absent {
		n.Fault("must be %s", wanted)
		n.muted = true
	}
}

// Value is the tree as a JSON value.
func (n *Node) Value() any { return n.export(false) }

// Replace puts another value in this one's place.
func (n *Node) Replace(v any) { n.fill(v) }

// Means records the one spelling of what this value says.
func (n *Node) Means(v any) { n.meaning = &v }

// MeansNothing leaves this field out of its parent's meaning.
func (n *Node) MeansNothing() { n.Means(nothing{}) }

type nothing struct{}

func (n *Node) meansOrDefault(v any, isDefault bool) {
	if n.Means(v); isDefault {
		n.MeansNothing()
	}
}

// Meaning is the tree as its readers understood it: what they called equal is
// equal, and a default that was spelled out is left out.
func (n *Node) Meaning() any { return n.export(true) }

func (n *Node) export(meaning bool) any {
	if meaning && n.meaning != nil {
		return *n.meaning
	}
	switch value := n.value.(type) {
	case list:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = item.export(meaning)
		}
		return items
	case mapping:
		object := canon.Object{}
		for _, field := range value {
			if v := field.export(meaning); v != (nothing{}) {
				object[field.Key] = v
			}
		}
		return object
	}
	return n.value
}
