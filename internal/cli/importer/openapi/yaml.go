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

// when(condition, s) returns s if the condition is true, and otherwise "".
var when, either, prefixed, joined = text.When, text.Either, text.Prefixed, text.JoinNonEmpty

func each[T, U any](all []T, f func(T) U) []U { return text.Map(all, f) }

// embed wraps an expression for use in a template.
func embed(expression string) string { return "${{ " + expression + " }}" }

// block is a YAML mapping that keeps its keys in insertion order.
type block yaml.Node

func newBlock() *block { return &block{Kind: yaml.MappingNode} }

// YAML lets [yamlfile.NodeOf] accept a block inside another value.
func (b *block) YAML() *yaml.Node { return (*yaml.Node)(b) }

func (b *block) set(key string, value any) *block {
	b.Content = append(b.Content, yamlfile.NodeOf(key), yamlfile.NodeOf(value))
	return b
}

// setNonEmpty sets a key only if its mapping has any fields.
func (b *block) setNonEmpty(key string, value *block) *block {
	if len(value.Content) > 0 {
		b.set(key, value)
	}
	return b
}

// review adds each non-empty note as a "Review:" comment above the field that was set last.
func (b *block) review(notes ...string) *block {
	b.Content[len(b.Content)-2].HeadComment = joined("\n", each(notes, func(note string) string {
		return prefixed("# Review: ", escape.Text(note))
	})...)
	return b
}

// compact converts a schema to YAML, with each short schema that has no subschemas on one line.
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

// text renders the block as YAML. Invisible and control characters are escaped, so that a reviewer sees them and a
// terminal does not interpret them.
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
