package yamlfile

import "github.com/doorsill/doorsill/internal/base/canon"

// Value is the tree as a JSON value.
func (n *Node) Value() any { return n.export((*Node).Value) }

// Replace puts another value in this one's place. What was written here, and
// what that meant, stay as they are, so the new value may be a secret.
func (n *Node) Replace(v any) {
	n.meaning, n.written = new(n.Canonical()), new(n.Original())
	n.fill(v)
}

// Mask has a mark stand for this value in what is written and meant.
func (n *Node) Mask(mark string) { n.meaning, n.written = new(any(mark)), new(any(mark)) }

// Original is the tree as it was before any value was replaced.
func (n *Node) Original() any {
	if n.written != nil {
		return *n.written
	}
	return n.export((*Node).Original)
}

// SetCanonical records the one spelling of what this value says.
func (n *Node) SetCanonical(v any) {
	if n.written == nil {
		n.meaning = &v
	}
}

// OmitFromCanonical leaves this field out of its parent's meaning.
func (n *Node) OmitFromCanonical() { n.SetCanonical(nothing{}) }

// OmitEmpty says that an empty list or mapping here means the same as none, and returns n.
func (n *Node) OmitEmpty() *Node {
	n.omitEmpty = true
	return n
}

type nothing struct{}

func (n *Node) meansOrDefault(v any, isDefault bool) {
	n.SetCanonical(v)
	if isDefault {
		n.OmitFromCanonical()
	}
}

// Canonical is the tree as its readers understood it: what they called equal is
// equal, and a default that was spelled out is left out.
func (n *Node) Canonical() any {
	if v := n.meant(); v != (nothing{}) {
		return v
	}
	return nil
}

func (n *Node) meant() (v any) {
	if n.meaning != nil {
		v = *n.meaning
	} else {
		v = n.export((*Node).meant)
	}
	switch items, isList := v.([]any); {
	case n.absent, v == nothing{}, n.omitEmpty && empty(v):
		return nothing{}
	case n.unordered && isList:
		return canon.Set(items)
	case n.unordered:
		return []any{v}
	}
	return v
}

func empty(v any) bool {
	items, isList := v.([]any)
	fields, isMap := v.(canon.Object)
	return (isList || isMap) && len(items)+len(fields) == 0
}

func (n *Node) export(of func(*Node) any) any {
	switch value := n.value.(type) {
	case list:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = of(item)
		}
		return items
	case mapping:
		object := canon.Object{}
		for _, field := range value {
			if v := of(field); v != (nothing{}) {
				object[field.Key] = v
			}
		}
		return object
	}
	return n.value
}
