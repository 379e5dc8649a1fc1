package redact

import (
	"encoding/base64"
	"html"
	"net/url"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

const (
	// minDistinctLength is the length from which part of a secret, or a secret in another letter case, is unlikely to
	// occur by chance.
	minDistinctLength = 16
	// maxCredentialLength is the longest value that gets every encoding. It saves encoding a whole sensitive file in
	// many ways.
	maxCredentialLength = 8 << 10
)

// encodings returns value as it is, and as it would appear in a URL, a JSON string, HTML and base64.
func encodings(value string) []string {
	if value == "" {
		return nil
	}
	quoted := string(canon.Bytes(value))
	quoted = quoted[1 : len(quoted)-1]
	forms := []string{
		value, url.QueryEscape(value), url.PathEscape(value), html.EscapeString(value),
		quoted, strings.ReplaceAll(quoted, "/", `\/`),
	}
	if len(value) < MinSecretLength || len(value) > maxCredentialLength {
		return forms
	}
	if len(value) >= minDistinctLength {
		forms = append(forms, strings.ToLower(value), strings.ToUpper(value))
	}
	return append(forms, inBase64(value)...)
}

// inBase64 returns the base64 characters that depend only on value, for each of the three alignments that value can
// have in a longer text.
func inBase64(value string) (forms []string) {
	const bitsPerByte, bitsPerCharacter = 8, 6
	for offset := range 3 {
		padded := append(make([]byte, offset), value...)
		from := (offset*bitsPerByte + bitsPerCharacter - 1) / bitsPerCharacter
		to := len(padded) * bitsPerByte / bitsPerCharacter
		forms = append(forms, base64.RawStdEncoding.EncodeToString(padded)[from:to],
			base64.RawURLEncoding.EncodeToString(padded)[from:to])
	}
	return forms
}
