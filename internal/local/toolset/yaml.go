package toolset

import (
	"cmp"
	"slices"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/yamlfile"
)

// mapping wraps a YAML node, usually a mapping, for editing in place, which preserves comments and order. The zero
// mapping stands for a missing node, and may be read but not changed.
type mapping struct{ *yaml.Node }

func newMapping() mapping { return mapping{&yaml.Node{Kind: yaml.MappingNode}} }

func (m mapping) is(kind yaml.Kind) bool { return m.Node != nil && m.Kind == kind }

// index returns the position of a key in Content, or -1.
func (m mapping) index(key string) int {
	for i := 0; m.is(yaml.MappingNode) && i < len(m.Content); i += 2 {
		if m.Content[i].Value == key {
			return i
		}
	}
	return -1
}

func (m mapping) has(key string) bool { return m.index(key) >= 0 }

// get returns the value under a key, or the zero mapping.
func (m mapping) get(key string) mapping {
	if i := m.index(key); i >= 0 {
		return mapping{m.Content[i+1]}
	}
	return mapping{}
}

func (m mapping) text(key string) string {
	if value := m.get(key); value.Node != nil {
		return value.Value
	}
	return ""
}

func (m mapping) each(visit func(key string, value mapping)) {
	for i := 0; m.is(yaml.MappingNode) && i < len(m.Content); i += 2 {
		visit(m.Content[i].Value, mapping{m.Content[i+1]})
	}
}

// walk visits this node and all its descendants.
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
		m.Content[i+1] = withCommentsOf(m.Content[i+1], node(value))
	} else {
		m.Content = append(m.Content, node(key), node(value))
		m.Style = 0 // block style
	}
}

// withCommentsOf copies the comments of old to n, which is about to replace it, and returns n.
func withCommentsOf(old, n *yaml.Node) *yaml.Node {
	n.HeadComment, n.LineComment, n.FootComment = old.HeadComment, old.LineComment, old.FootComment
	return n
}

func (m mapping) setOrRemove(key string, value any, keep bool) {
	if keep {
		m.set(key, value)
	} else {
		m.remove(key)
	}
}

func (m mapping) remove(key string) {
	if i := m.index(key); i >= 0 {
		m.Content = slices.Delete(m.Content, i, i+2)
	}
}

// ensureMap returns the mapping under a key, and creates it if needed.
func (m mapping) ensureMap(key string) mapping {
	if !m.get(key).is(yaml.MappingNode) {
		m.set(key, newMapping())
	}
	return m.get(key)
}

// ensureList returns the list under a key, and creates it if needed.
func (m mapping) ensureList(key string) mapping {
	switch inner := m.get(key); {
	case inner.Node == nil || inner.ShortTag() == "!!null":
		m.set(key, []any{})
	case inner.Kind != yaml.SequenceNode: // A single item may be written without a list.
		m.Content[m.index(key)+1] = node([]any{inner})
	}
	m.get(key).Style = 0
	return m.get(key)
}

// addUnique appends an item to the list under a key, unless it is already there.
func (m mapping) addUnique(key, item string) {
	list := m.ensureList(key)
	if !slices.ContainsFunc(list.Content, func(n *yaml.Node) bool { return n.Value == item }) {
		list.Content = append(list.Content, node(item))
	}
}

// order moves these keys to the front, in this order.
func (m mapping) order(keys ...string) {
	if m.Node == nil {
		return
	}
	pairs := slices.Collect(slices.Chunk(m.Content, 2))
	rank := func(pair []*yaml.Node) uint { return uint(slices.Index(keys, pair[0].Value)) } // -1 sorts last
	slices.SortStableFunc(pairs, func(a, b []*yaml.Node) int { return cmp.Compare(rank(a), rank(b)) })
	m.Content = slices.Concat(pairs...)
}

func (m mapping) value() (v any) {
	_ = m.Decode(&v) // The file has already been loaded as a release.
	return v
}

// YAML lets [yamlfile.NodeOf] accept a mapping inside another value.
func (m mapping) YAML() *yaml.Node { return m.Node }

var node, dump = yamlfile.NodeOf, yamlfile.Dump

// expandAliases replaces each YAML alias and merge with a copy. Then every pin can be found, and editing one contract
// cannot affect another.
func (m mapping) expandAliases() {
	m.Anchor = ""
	for i, inner := range m.Content {
		if inner.Kind == yaml.AliasNode {
			m.Content[i] = withCommentsOf(inner, expanded(inner).Node)
		} else {
			mapping{inner}.expandAliases()
		}
	}
	m.merge()
}

// expanded returns a deep copy of n with no anchors, aliases, merges or comments.
func expanded(n *yaml.Node) mapping {
	if n.Kind == yaml.AliasNode {
		return expanded(n.Alias)
	}
	out := mapping{&yaml.Node{Kind: n.Kind, Style: n.Style &^ yaml.FoldedStyle, Tag: n.Tag, Value: n.Value}}
	for _, inner := range n.Content {
		out.Content = append(out.Content, expanded(inner).Node)
	}
	out.merge()
	if n.Kind == yaml.MappingNode {
		out.Style = 0
	}
	return out
}

// merge replaces the << key with the fields that it merges in. The mapping's own field wins, and then the first
// source's.
func (m mapping) merge() {
	at := m.index("<<")
	if at < 0 || m.Content[at].ShortTag() != "!!merge" {
		return
	}
	sources := []*yaml.Node{m.Content[at+1]}
	if sources[0].Kind == yaml.SequenceNode {
		sources = sources[0].Content
	}
	m.Content = slices.Delete(m.Content, at, at+2)
	for _, source := range sources {
		for pair := range slices.Chunk(source.Content, 2) {
			if !m.has(pair[0].Value) {
				m.Content = slices.Insert(m.Content, at, pair...)
				at += 2
			}
		}
	}
}
