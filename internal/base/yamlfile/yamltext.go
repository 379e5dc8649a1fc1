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

// NodeProvider is a value that has a node already.
type NodeProvider interface{ YAML() *yaml.Node }

// leading are the keys that a reader of a schema looks for first.
var leading = []string{"type", "description", "required"}

// NodeOf spells a plain value.
func NodeOf(v any) *yaml.Node {
	switch v := v.(type) {
	case NodeProvider:
		return v.YAML()
	case canon.Object:
		m, keys := &yaml.Node{Kind: yaml.MappingNode}, canon.Keys(v)
		slices.SortStableFunc(keys, func(a, b string) int {
			return cmp.Compare(uint(slices.Index(leading, a)), uint(slices.Index(leading, b)))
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

// paragraphs finds a line that is no comment, before a top-level field or an action.
var paragraphs = regexp.MustCompile(`(?m)^( *[^#\s].*[^:\n]\n)((?: {0,2}#.*\n)*(?:\w+| {2}[\w-]+\.[\w.-]+):)`)

// Dump writes a release, or a part of one.
func Dump(n *yaml.Node) ([]byte, error) {
	keepComments(n)
	text, err := yaml.Dump(n, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1), yaml.WithQuotePreference(yaml.QuoteSingle))
	return paragraphs.ReplaceAll(text, []byte("$1\n$2")), err
}

// keepComments moves the comment of each value that has come to take several lines to its key, where the library will write it.
func keepComments(n *yaml.Node) {
	for i, value := range n.Content {
		if n.Kind == yaml.MappingNode && i%2 == 1 && len(value.Content) > 0 && value.Style&yaml.FlowStyle == 0 {
			key := n.Content[i-1]
			key.LineComment, value.LineComment = cmp.Or(key.LineComment, value.LineComment), ""
		}
		keepComments(value)
	}
}
