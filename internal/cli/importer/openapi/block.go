package openapi

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/doorsill/doorsill/internal/base/escape"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

var when, prefixed, joined = text.When, text.Prefixed, text.JoinNonEmpty

func each[T, U any](all []T, f func(T) U) []U { return text.Map(all, f) }

func embed(expression string) string { return "${{ " + expression + " }}" }

// literal keeps a description's text from being evaluated in a template.
func literal(text string) string { return strings.ReplaceAll(text, "${{", embed(`"${{"`)) }

// block is a YAML mapping that is written in the order in which it is filled.
type block yaml.Node

func newBlock() *block { return &block{Kind: yaml.MappingNode} }

// YAML lets a block stand inside a value.
func (b *block) YAML() *yaml.Node { return (*yaml.Node)(b) }

func (b *block) set(key string, value any) *block {
	b.Content = append(b.Content, yamlfile.NodeOf(key), yamlfile.NodeOf(value))
	return b
}

func (b *block) setFilled(key string, value *block) *block {
	if len(value.Content) > 0 {
		b.set(key, value)
	}
	return b
}

// review puts each note that is not empty above the field that was set last.
func (b *block) review(notes ...string) *block {
	b.Content[len(b.Content)-2].HeadComment = joined("\n", each(notes, func(note string) string {
		return prefixed("# Review: ", escape.Text(note))
	})...)
	return b
}

// compact writes each short schema that holds no other on one line.
func compact(schema any) *block {
	n := yamlfile.NodeOf(schema)
	walk(n, func(n *yaml.Node) {
		width := 0
		walk(n, func(inner *yaml.Node) { width += len(inner.Value) + 2 })
		nests := slices.ContainsFunc(n.Content, func(inner *yaml.Node) bool {
			return inner.Kind == yaml.MappingNode || inner.Style == 0 && inner.Kind == yaml.SequenceNode
		})
		if n.Kind == yaml.MappingNode && width <= 90 && !nests {
			n.Style = yaml.FlowStyle
		}
	})
	return (*block)(n)
}

func walk(n *yaml.Node, visit func(*yaml.Node)) {
	visit(n)
	for _, inner := range n.Content {
		walk(inner, visit)
	}
}

func isHidden(r rune) bool { return r != '\n' && escape.IsHidden(r) }

// text spells each hidden character as an escape, so that a reviewer sees it and a terminal does not act on it.
func (b *block) text() ([]byte, error) {
	walk(b.YAML(), func(n *yaml.Node) {
		if strings.ContainsFunc(n.Value, isHidden) {
			n.Style = yaml.DoubleQuotedStyle
		}
	})
	dumped, err := yamlfile.Dump(b.YAML())
	var text bytes.Buffer
	for _, r := range string(dumped) {
		switch {
		case !isHidden(r):
			text.WriteRune(r)
		case r > 0xffff:
			fmt.Fprintf(&text, `\U%08x`, r)
		default:
			fmt.Fprintf(&text, `\u%04x`, r)
		}
	}
	return text.Bytes(), err
}
