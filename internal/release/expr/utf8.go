package expr

import (
	"crypto/sha256"
	"fmt"
	"unicode/utf8"
)

// invalidUTF8Digest covers each byte that is not UTF-8, with its offset, and is empty if there is none.
// Together with the decoded text it identifies the data, yet it cannot confirm a guess at a secret in that text.
func invalidUTF8Digest(data []byte) string {
	if utf8.Valid(data) {
		return ""
	}
	digest := sha256.New()
	for at := 0; at < len(data); {
		r, size := utf8.DecodeRune(data[at:])
		if r == utf8.RuneError && size == 1 {
			_, _ = fmt.Fprintln(digest, at, data[at]) // a hash takes all
		}
		at += size
	}
	return fmt.Sprintf("sha256:%x", digest.Sum(nil))
}
