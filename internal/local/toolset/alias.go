package toolset

import (
	"slices"

	"go.yaml.in/yaml/v4"
)

// spellOut puts a copy in the place of each alias and merge, so that every
// pin can be found, and an edit of one contract reaches no other.
func (m mapping) spellOut() {
	m.Anchor = ""
	for i, inner := range m.Content {
		if inner.Kind == yaml.AliasNode {
			m.Content[i] = replacing(inner, expanded(inner).Node)
		} else {
			mapping{inner}.spellOut()
		}
	}
	m.merge()
}

// expanded is a copy with no anchor, alias, merge or comment.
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

// merge replaces << with the fields that it brings. A mapping's own field wins, and then the first that is brought.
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
			if m.index(pair[0].Value) < 0 {
				m.Content, at = slices.Insert(m.Content, at, pair...), at+2
			}
		}
	}
}
