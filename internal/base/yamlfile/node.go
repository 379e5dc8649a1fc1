// Package yamlfile reads a YAML file into values that remember their line, and
// collects the faults that readers find in them. It does not know what a
// release means.
//
// Reading never stops at a fault: an accessor reports it and returns a zero
// value, so that one pass finds every fault.
package yamlfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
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
	unknown bool // its key has been reported
	faults  *Diagnostics

	meaning   *any
	written   *any // what stood here before it was replaced
	unordered bool
	omitEmpty bool
}

type (
	list    []*Node
	mapping []*Node
)

// FromValue makes a tree of a JSON value.
func FromValue(file string, v any, faults *Diagnostics) *Node {
	return (&Node{File: file, Line: 1, faults: faults}).fill(v)
}

// Graft makes a tree of a JSON value that n stands for, whose faults are reported at n's line.
func (n *Node) Graft(v any) *Node {
	return (&Node{File: n.File, Line: n.Line, faults: n.faults}).fill(v)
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

// Require is a field that must be present. The hint says what to write.
func (n *Node) Require(key, hint string) *Node {
	field := n.Get(key)
	if field.absent {
		field.Errorf("is missing; %s", hint)
		field.muted = true
	}
	return field
}

// RequireNonEmpty is a field that must be present, and hold something.
func (n *Node) RequireNonEmpty(key, hint string) *Node { return n.Require(key, hint).NotEmpty(hint) }

// PresentKeys lists those of some keys that a mapping has.
func (n *Node) PresentKeys(keys ...string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !n.Get(key).Exists() })
}

// Fields lists a mapping's fields in the file's order.
func (n *Node) Fields() []*Node {
	fields, is := n.value.(mapping)
	n.expect(is, "a mapping of names to values")
	return fields
}

// AllowKeys reports each field that is not one of these, and returns n. Call it
// before Get: a misspelt field then stands in for the one that was meant, so
// that its absence is not a second fault.
func (n *Node) AllowKeys(known ...string) *Node {
	for _, field := range n.Fields() {
		if field.unknown || slices.Contains(known, field.Key) {
			continue
		}
		field.unknown = true
		key := *field
		key.muted = n.muted // a key can be wrong although its value is not known here
		key.Errorf("is not a field here; %s", Suggest(field.Key, known))
		if meant := nearest(field.Key, known); meant != "" && !n.Get(meant).Exists() {
			field.Key = meant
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

// Set is OneOrMore for items whose order and repetition mean nothing.
func (n *Node) Set() []*Node {
	n.unordered = true
	return n.OneOrMore()
}

// NotEmpty reports a value that is present and holds nothing, and returns n.
// The hint says what to write.
func (n *Node) NotEmpty(hint string) *Node {
	if !n.absent && (n.value == nil || n.value == "" || empty(n.Value())) {
		n.Errorf("is empty; %s", hint)
		n.muted = true
	}
	return n
}

func (n *Node) expect(holds bool, wanted string) {
	if holds || n.absent {
		return
	}
	if n.value == nil {
		wanted += ", but has no value"
	}
	n.Errorf("must be %s", wanted)
	n.muted = true
}
