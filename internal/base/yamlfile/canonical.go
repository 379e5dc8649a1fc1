package yamlfile

import "github.com/doorsill/doorsill/internal/base/canon"

// Value returns the tree as a plain JSON value.
func (n *Node) Value() any { return n.export((*Node).Value) }

// Replace sets the node's value. [Node.Original] and [Node.Canonical] still return what they did before, so the new
// value may be a secret.
func (n *Node) Replace(v any) {
	n.canonical, n.original = new(n.Canonical()), new(n.Original())
	n.fill(v)
}

// Mask makes [Node.Original] and [Node.Canonical] return mark in place of this value.
func (n *Node) Mask(mark string) { n.canonical, n.original = new(any(mark)), new(any(mark)) }

// Original returns the tree as it was before any value was replaced.
func (n *Node) Original() any {
	if n.original != nil {
		return *n.original
	}
	return n.export((*Node).Original)
}

// SetCanonical records the normalized form of this value. It has no effect on a value that was replaced or masked.
func (n *Node) SetCanonical(v any) {
	if n.original == nil {
		n.canonical = &v
	}
}

// OmitFromCanonical leaves this field out of its parent's canonical form.
func (n *Node) OmitFromCanonical() { n.SetCanonical(omitted{}) }

// OmitEmpty leaves this field out of the canonical form if it is an empty list or mapping. It returns n.
func (n *Node) OmitEmpty() *Node {
	n.omitEmpty = true
	return n
}

// omitted marks a value that is left out of the canonical form.
type omitted struct{}

// SetCanonicalUnlessDefault is [Node.SetCanonical], but leaves the field out if it has its default value.
func (n *Node) SetCanonicalUnlessDefault(v any, isDefault bool) {
	n.SetCanonical(v)
	if isDefault {
		n.OmitFromCanonical()
	}
}

// Canonical returns the tree in the normalized form that its accessors recorded: equivalent values are equal, and a
// field that is set to its default is left out. A release's digest is computed from it.
func (n *Node) Canonical() any {
	if v := n.canonicalOrOmitted(); v != (omitted{}) {
		return v
	}
	return nil
}

func (n *Node) canonicalOrOmitted() (v any) {
	if n.canonical != nil {
		v = *n.canonical
	} else {
		v = n.export((*Node).canonicalOrOmitted)
	}
	switch items, isList := v.([]any); {
	case n.absent, v == omitted{}, n.omitEmpty && isEmpty(v):
		return omitted{}
	case n.unordered && isList:
		return canon.Set(items)
	case n.unordered:
		return []any{v}
	}
	return v
}

func isEmpty(v any) bool {
	items, isList := v.([]any)
	fields, isMap := v.(canon.Object)
	return (isList || isMap) && len(items)+len(fields) == 0
}

// export converts the node to a plain value, and calls convert for each child.
func (n *Node) export(convert func(*Node) any) any {
	switch value := n.value.(type) {
	case list:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = convert(item)
		}
		return items
	case mapping:
		object := canon.Object{}
		for _, field := range value {
			if v := convert(field); v != (omitted{}) {
				object[field.Key] = v
			}
		}
		return object
	}
	return n.value
}
