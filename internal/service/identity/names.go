package identity

import (
	"strings"
)

// IsValidName reports whether text is short and of visible ASCII only, so that no name can be made to look like another.
func IsValidName(text string) bool {
	return text != "" && len(text) <= MaxNameLength && !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
}

// SamePerson reports whether two principals may be one person. Providers' people with the same subject may: an Entra
// tenant has one issuer for each version of its tokens, and an Okta organization one for each authorization server.
func SamePerson(a, b string) bool {
	_, subjectA, _ := strings.Cut(a, Separator)
	_, subjectB, _ := strings.Cut(b, Separator)
	return a == b || subjectA != "" && subjectA == subjectB
}

// Principal gives a bare name the prefix of its kind.
func Principal(kind, name string) string {
	if name == "" || strings.Contains(name, ":") {
		return name
	}
	return kind + ":" + name
}
