package yamlfile

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// NodeProvider is a value that supplies its own YAML node to [NodeOf].
type NodeProvider interface{ YAML() *yaml.Node }

// leadingKeys are written first in a mapping, because a reader of a schema looks for them first.
var leadingKeys = []string{"type", "description", "required"}

// NodeOf converts a plain value to a node for [Dump].
func NodeOf(v any) *yaml.Node {
	switch v := v.(type) {
	case NodeProvider:
		return v.YAML()
	case canon.Object:
		m, keys := &yaml.Node{Kind: yaml.MappingNode}, canon.Keys(v)
		slices.SortStableFunc(keys, func(a, b string) int {
			// As a uint, the index -1 of any other key sorts last.
			return cmp.Compare(uint(slices.Index(leadingKeys, a)), uint(slices.Index(leadingKeys, b)))
		})
		for _, key := range keys {
			m.Content = append(m.Content, NodeOf(key), NodeOf(v[key]))
		}
		return m
	case []any:
		list := &yaml.Node{Kind: yaml.SequenceNode, Style: yaml.FlowStyle}
		for _, item := range v {
			list.Content = append(list.Content, NodeOf(item))
			if list.Content[len(list.Content)-1].Kind != yaml.ScalarNode {
				list.Style = 0
			}
		}
		return list
	case string:
		scalar := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: v}
		if _, err := strconv.ParseFloat(v, 64); err == nil || v == "<<" || strings.TrimLeft(v, " \t\n") != v {
			scalar.Style = yaml.DoubleQuotedStyle
		}
		return scalar
	}
	return &yaml.Node{Kind: yaml.ScalarNode, Value: canon.Text(v)}
}

// paragraphs matches where [Dump] inserts a blank line: between a line that is not a comment and a following top-level
// field or action.
var paragraphs = regexp.MustCompile(`(?m)^( *[^#\s].*[^:\n]\n)((?: {0,2}#.*\n)*(?:\w+| {2}[\w-]+\.[\w.-]+):)`)

// Dump formats a release, or part of one, as YAML.
func Dump(n *yaml.Node) ([]byte, error) {
	keepComments(n)
	text, err := yaml.Dump(n, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false),
		yaml.WithLineWidth(-1), yaml.WithQuotePreference(yaml.QuoteSingle))
	return paragraphs.ReplaceAll(text, []byte("$1\n$2")), err
}

// keepComments moves the line comment of each multi-line value to its key. The library would otherwise drop it.
func keepComments(n *yaml.Node) {
	for i, value := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 && len(value.Content) > 0 && value.Style&yaml.FlowStyle == 0 {
			key := n.Content[i-1]
			key.LineComment, value.LineComment = cmp.Or(key.LineComment, value.LineComment), ""
		}
		keepComments(value)
	}
}
