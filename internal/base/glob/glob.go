// Package glob matches the patterns of grants and rules, in which * stands for
// any run of characters and nothing else is special.
package glob

import (
	"slices"
	"strings"
)

// Match reports whether name fits pattern.
func Match(pattern, name string) bool {
	prefix, pattern, starred := strings.Cut(pattern, "*")
	name, found := strings.CutPrefix(name, prefix)
	if !starred {
		return found && name == ""
	}
	for found {
		var piece string
		piece, pattern, starred = strings.Cut(pattern, "*")
		if !starred {
			return strings.HasSuffix(name, piece)
		}
		_, name, found = strings.Cut(name, piece)
	}
	return false
}

// Any reports whether name fits one of the patterns.
func Any(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}
