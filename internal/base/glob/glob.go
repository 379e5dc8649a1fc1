// Package glob matches the patterns in grants and rules. A * matches any sequence of characters, and no other character
// is special.
package glob

import (
	"slices"
	"strings"
)

// Match reports whether name matches pattern.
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

// Any reports whether name matches one of the patterns.
func Any(patterns []string, name string) bool {
	return slices.ContainsFunc(patterns, func(pattern string) bool { return Match(pattern, name) })
}
