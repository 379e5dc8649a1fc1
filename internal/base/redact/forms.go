package redact

import (
	"encoding/base64"
	"html"
	"net/url"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// distinctive is the length from which part of a secret, or one in another case, is not found by chance.
	distinctive = 16
	// longestCredential keeps a whole file that is sensitive from being encoded in every way.
	longestCredential = 8 << 10
)

// spellings is a value as it is, and as a URL, JSON text, HTML and base64 spell it.
func spellings(value string) []string {
	if value == "" {
		return nil
	}
	quoted := string(canon.Bytes(value))
	quoted = quoted[1 : len(quoted)-1]
	forms := []string{value, url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value), quoted, strings.ReplaceAll(quoted, "/", `\/`)}
	if len(value) < MinSecretLength || len(value) > longestCredential {
		return forms
	}
	if len(value) >= distinctive {
		forms = append(forms, strings.ToLower(value), strings.ToUpper(value))
	}
	return append(forms, inBase64(value)...)
}

// inBase64 is the characters that a value alone decides, at each of the three offsets that it may have in a longer text.
func inBase64(value string) (forms []string) {
	const bitsPerByte, bitsPerCharacter = 8, 6
	for offset := range 3 {
		padded := append(make([]byte, offset), value...)
		from := (offset*bitsPerByte + bitsPerCharacter - 1) / bitsPerCharacter
		to := len(padded) * bitsPerByte / bitsPerCharacter
		forms = append(forms, base64.RawStdEncoding.EncodeToString(padded)[from:to], base64.RawURLEncoding.EncodeToString(padded)[from:to])
	}
	return forms
}
