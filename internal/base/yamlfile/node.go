// Package yamlfile parses a YAML file into a tree of values that remember their line, and collects the errors that
// callers find while reading the tree. It does not know the format of a release. Start with [Parse] and [Node].
//
// Reading never stops at an error. An accessor records a [Diagnostic] and returns a zero value, so that one pass finds
// every error.
package yamlfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// Node is a value in a file. For a missing field, it is the position where the value would be.
type Node struct {
	File string
	Line int
	Path string // such as actions.pay.require[0].that
	Key  string // its key in the parent mapping, if any

	value   any // a scalar, a list or a mapping
	absent  bool
	muted   bool
	unknown bool // its key has been reported as unknown
	diags   *Diagnostics

	canonical *any // see Canonical
	original  *any // the value before Replace
	unordered bool
	omitEmpty bool
}

type (
	list    []*Node
	mapping []*Node
)

// FromValue builds a tree from a JSON value. Its diagnostics are appended to diags.
func FromValue(file string, v any, diags *Diagnostics) *Node {
	return (&Node{File: file, Line: 1, diags: diags}).fill(v)
}

// Graft builds a tree from a JSON value that n refers to. Its diagnostics are reported at n's line.
func (n *Node) Graft(v any) *Node {
	return (&Node{File: n.File, Line: n.Line, diags: n.diags}).fill(v)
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
	return &Node{File: n.File, Line: n.Line, Path: strings.TrimPrefix(n.Path+"."+key, "."), Key: key, diags: n.diags}
}

func (n *Node) item(index int) *Node {
	return &Node{File: n.File, Line: n.Line, Path: fmt.Sprintf("%s[%d]", n.Path, index), diags: n.diags}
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

// Get returns a mapping's field. For a missing field it returns a node whose Exists method is false.
func (n *Node) Get(key string) *Node {
	fields, is := n.value.(mapping)
	if i := slices.IndexFunc(fields, func(f *Node) bool { return f.Key == key }); i >= 0 {
		return fields[i]
	}
	missing := n.field(key)
	missing.absent, missing.muted = true, n.muted || !is // the error belongs to n
	return missing
}

// Require is [Node.Get], but reports an error if the field is missing. The hint says what to write.
func (n *Node) Require(key, hint string) *Node {
	field := n.Get(key)
	if field.absent {
		field.Rejectf("is missing; %s", hint)
	}
	return field
}

// RequireNonEmpty is [Node.Require], but also reports an empty field.
func (n *Node) RequireNonEmpty(key, hint string) *Node { return n.Require(key, hint).NotEmpty(hint) }

// PresentKeys returns those of the keys that the mapping has.
func (n *Node) PresentKeys(keys ...string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !n.Get(key).Exists() })
}

// Fields lists a mapping's fields in the file's order.
func (n *Node) Fields() []*Node {
	fields, is := n.value.(mapping)
	n.expect(is, "a mapping of names to values")
	return fields
}

// AllowKeys reports each field whose key is not in known, and returns n. Call it before Get: a misspelt field is then
// read as the intended one, which avoids a second error about a missing field.
func (n *Node) AllowKeys(known ...string) *Node {
	for _, field := range n.Fields() {
		if field.unknown || slices.Contains(known, field.Key) {
			continue
		}
		field.unknown = true
		key := *field
		key.muted = n.muted // report a wrong key even if its value is muted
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

// OneOrMore returns a list's items, or the node itself if it is a single value.
func (n *Node) OneOrMore() []*Node {
	if n.absent || n.IsList() {
		return n.Items()
	}
	return []*Node{n}
}

// Set is [Node.OneOrMore] for a list in which order and duplicates do not affect the canonical form.
func (n *Node) Set() []*Node {
	n.unordered = true
	return n.OneOrMore()
}

// NotEmpty reports an error if the value is present but empty, and returns n. The hint says what to write.
func (n *Node) NotEmpty(hint string) *Node {
	if !n.absent && (n.value == nil || n.value == "" || isEmpty(n.Value())) {
		n.Rejectf("is empty; %s", hint)
	}
	return n
}

// expect reports "must be <wanted>" and mutes the node, unless the condition holds or the value is absent.
func (n *Node) expect(holds bool, wanted string) {
	if holds || n.absent {
		return
	}
	if n.value == nil {
		wanted += ", but has no value"
	}
	n.Rejectf("must be %s", wanted)
}
