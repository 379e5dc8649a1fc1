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

// Text is a string value.
func (n *Node) Text() string {
	text, is := n.value.(string)
	n.expect(is || n.Scalar() == nil, "text; put it in quotes")
	n.expect(is, "text")
	return text
}

// Literal is a string value in a place where no expression is evaluated.
func (n *Node) Literal() string {
	text := n.Text()
	n.expect(!strings.Contains(text, "${{"), "plain text; ${{ }} is not evaluated here")
	return text
}

// Texts is a set of strings, of which one may stand alone.
func (n *Node) Texts() []string {
	var texts []string
	for _, item := range n.Set() {
		texts = append(texts, item.Text())
	}
	return texts
}

// Choice is a string that must be one of these.
func (n *Node) Choice(choices ...string) string {
	text := n.Text()
	if !n.absent && !slices.Contains(choices, text) {
		n.Errorf("%q is not known; %s", text, Suggest(text, choices))
		n.muted = true
		return ""
	}
	return text
}

// Bool is true or false, and false when absent.
func (n *Node) Bool() bool {
	value, is := n.value.(bool)
	n.expect(is, "true or false")
	n.meansOrDefault(value, !value)
	return value
}

// Int is a whole number from least to most.
func (n *Node) Int(least, most, otherwise int) int {
	if n.absent {
		return otherwise
	}
	value, err := strconv.Atoi(canon.Text(n.Scalar()))
	n.expect(err == nil && least <= value && value <= most, fmt.Sprintf("a whole number from %d to %d", least, most))
	n.meansOrDefault(value, value == otherwise)
	return value
}

// Duration is a span that may be zero.
func (n *Node) Duration(otherwise time.Duration) time.Duration {
	if n.absent {
		return otherwise
	}
	n.expect(n.Scalar() != nil, "a duration, such as 90s, 15m, 24h or 7d")
	span, err := api.ParseDuration(canon.Text(n.Scalar()))
	if err != nil {
		n.Errorf("%v", err)
		n.muted = true
	}
	n.meansOrDefault(span.String(), span == otherwise)
	return span
}

// PositiveDuration is a duration that, if it is given, is more than zero.
func (n *Node) PositiveDuration(otherwise time.Duration) time.Duration {
	span := n.Duration(otherwise)
	n.expect(span > 0, "longer than zero")
	return span
}

// ResolvePath is the absolute form of a path, which may be relative to the node's file.
func (n *Node) ResolvePath(path string) string {
	if !filepath.IsAbs(path) {
		path = filepath.Join(filepath.Dir(n.File), path)
	}
	path, _ = filepath.Abs(path)
	return path
}
