package identity

import (
	"strings"
)

// IsName reports whether text is short and of visible ASCII only, so that no name can be made to look like another.
func IsName(text string) bool {
	return text != "" && len(text) <= MaxName && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// Principal gives a bare name the prefix of its kind.
func Principal(kind, name string) string {
	if name == "" || strings.Contains(name, ":") {
		return name
	}
	return kind + ":" + name
}
