package toolset

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// mapping edits a YAML mapping in place, so that its comments and its order last. The zero mapping has nothing.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func (m mapping) is(kind yaml.Kind) bool { return m.Node != nil && m.Kind == kind }

// index is that of a key, or -1.
func (m mapping) index(key string) int {
	for i := 0; m.Node != nil && m.Kind == yaml.MappingNode && i < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func (m mapping) in(key string) mapping {
	if i := m.index(key); i >= 0 {
		return mapping{m.Content[i+1]}
	}
	return mapping{}
}

func (m mapping) text(key string) string {
	if value := m.in(key); value.Node != nil {
		return value.Value
	}
	return ""
}

func (m mapping) each(visit func(key string, value mapping)) {
	for i := 0; m.Node != nil && m.Kind == yaml.MappingNode && i < len(m.Content); i += 2 {
		visit(m.Content[i].Value, mapping{m.Content[i+1]})
	}
}

// walk visits this node and every one under it.
func (m mapping) walk(visit func(mapping)) {
	if m.Node == nil {
		return
	}
	visit(m)
	for _, inner := range m.Content {
		mapping{inner}.walk(visit)
	}
}

func (m mapping) set(key string, value any) {
	if i := m.index(key); i >= 0 {
		m.Content[i+1] = replacing(m.Content[i+1], node(value))
	} else {
		m.Content, m.Style = append(m.Content, node(key), node(value)), 0
	}
}

// replacing gives a node the comments of the one whose place it takes.
func replacing(old, n *yaml.Node) *yaml.Node {
	n.HeadComment, n.LineComment, n.FootComment = old.HeadComment, old.LineComment, old.FootComment
	return n
}

func (m mapping) setOrRemove(key string, value any, keep bool) {
	if i := m.index(key); keep {
		m.set(key, value)
	} else if i >= 0 {
		m.Content = slices.Delete(m.Content, i, i+2)
	}
}

// make is the mapping under a key, which it adds if need be.
func (m mapping) make(key string) mapping {
	if inner := m.in(key); inner.Node == nil || inner.Kind != yaml.MappingNode {
		m.set(key, newMapping())
	}
	return m.in(key)
}

// list is the list under a key, which it adds if need be.
func (m mapping) list(key string) *yaml.Node {
	switch inner := m.in(key); {
	case inner.Node == nil || inner.ShortTag() == "!!null":
		m.set(key, []any{})
	case inner.Kind != yaml.SequenceNode: // one item may stand alone
		m.Content[m.index(key)+1] = node([]any{inner})
	}
	m.in(key).Style = 0
	return m.in(key).Node
}

// order puts these keys first, in this order.
func (m mapping) order(keys ...string) {
	if m.Node == nil {
		return
	}
	pairs := slices.Collect(slices.Chunk(m.Content, 2))
	rank := func(pair []*yaml.Node) uint { return uint(slices.Index(keys, pair[0].Value)) }
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return cmp.Compare(rank(a), rank(b)) })
	m.Content = slices.Concat(pairs...)
}

func (m mapping) value() (v any) {
	_ = m.Decode(&v) // it has been loaded as a release
	return v
}

// YAML lets a mapping stand inside a value that is to be spelled.
func (m mapping) YAML() *yaml.Node { return m.Node }

var node, dump = yamlfile.NodeOf, yamlfile.Dump
