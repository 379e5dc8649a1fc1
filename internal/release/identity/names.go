package identity

import (
	"strings"
)

const (
	// MaxNameLength limits a role, and the part of a principal after its kind.
	MaxNameLength = 200
	// MaxIssuerLength limits an issuer's URL, so that a subject still fits in the principal.
	MaxIssuerLength = 150
	// Separator comes between the issuer and the subject in a principal. It never occurs in an
	// issuer's URL or in the name of a built-in person.
	Separator = "#"
	// SPIFFE is the prefix of a principal that authenticates with an SVID.
	SPIFFE = "spiffe://"
)

// IsValidName reports whether text is short and has only visible ASCII characters, so that one
// name cannot be made to look like another.
func IsValidName(text string) bool {
	return text != "" && len(text) <= MaxNameLength && !strings.ContainsFunc(text, func(r rune) bool {
		return r <= ' ' || r > '~'
	})
}

// SamePerson reports whether two principals may be the same person. That includes equal subjects
// at different issuers: an Entra tenant has one issuer per token version, and an Okta
// organization has one per authorization server.
func SamePerson(a, b string) bool {
	_, subjectA, _ := strings.Cut(a, Separator)
	_, subjectB, _ := strings.Cut(b, Separator)
	return a == b || subjectA != "" && subjectA == subjectB
}

// Principal adds the kind, such as "person:", to a name that has none.
func Principal(kind, name string) string {
	if name == "" || strings.Contains(name, ":") {
		return name
	}
	return kind + ":" + name
}
