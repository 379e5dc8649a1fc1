package yamlfile

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Text returns a string value.
func (n *Node) Text() string {
	text, is := n.value.(string)
	n.expect(is || n.Scalar() == nil, "text; put it in quotes")
	n.expect(is, "text")
	return text
}

// HasTemplate reports whether the value is a string that contains an expression.
func (n *Node) HasTemplate() bool {
	text, _ := n.value.(string)
	return strings.Contains(text, "${{")
}

// Literal is [Node.Text] for a field in which expressions are not evaluated. It reports any ${{ }}.
func (n *Node) Literal() string {
	text := n.Text()
	n.expect(!n.HasTemplate(), "plain text; ${{ }} is not evaluated here")
	return text
}

// Texts returns a set of strings, written as a list or as a single string.
func (n *Node) Texts() []string {
	var texts []string
	for _, item := range n.Set() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Choice returns a string that must be one of choices.
func (n *Node) Choice(choices ...string) string {
	text := n.Text()
	if !n.absent && !slices.Contains(choices, text) {
		n.Rejectf("%q is not known; %s", text, Suggest(text, choices))
		return ""
	}
	return text
}

// Bool returns a boolean value, or false if it is absent.
func (n *Node) Bool() bool {
	value, is := n.value.(bool)
	n.expect(is, "true or false")
	n.SetCanonicalUnlessDefault(value, !value)
	return value
}

// Int returns a whole number between lo and hi inclusive, or fallback if it is absent.
func (n *Node) Int(lo, hi, fallback int) int {
	if n.absent {
		return fallback
	}
	value, err := strconv.Atoi(canon.Text(n.Scalar()))
	n.expect(err == nil && lo <= value && value <= hi, fmt.Sprintf("a whole number from %d to %d", lo, hi))
	n.SetCanonicalUnlessDefault(value, value == fallback)
	return value
}

// Duration returns a duration, which may be zero, or fallback if it is absent.
func (n *Node) Duration(fallback time.Duration) time.Duration {
	if n.absent {
		return fallback
	}
	n.expect(n.Scalar() != nil, "a duration, such as 90s, 15m, 24h or 7d")
	duration, err := api.ParseDuration(canon.Text(n.Scalar()))
	if err != nil {
		n.Rejectf("%v", err)
	}
	n.SetCanonicalUnlessDefault(duration.String(), duration == fallback)
	return duration
}

// PositiveDuration is [Node.Duration], but reports a zero that the file gives.
func (n *Node) PositiveDuration(fallback time.Duration) time.Duration {
	duration := n.Duration(fallback)
	n.expect(duration > 0, "longer than zero")
	return duration
}

// ResolvePath makes a path absolute. A relative path is relative to the folder of the node's file.
func (n *Node) ResolvePath(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(n.File), path)
	}
	path, _ = filepath.Abs(path)
	return path
}
