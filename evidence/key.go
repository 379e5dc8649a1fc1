package evidence

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// Key is a verifier key, as doorsill evidence key prints it.
type Key struct{ note.Verifier }

// ParseKey reads a verifier key.
func ParseKey(text string) (Key, error) {
	verifier, err := note.NewVerifier(strings.TrimSpace(text))
	if err != nil {
		return Key{}, fmt.Errorf("%.30q is not a verifier key, which reads urn:doorsill:site_…+HASH+KEY", text)
	}
	return Key{verifier}, nil
}

// Open gives the text of a note that one of the keys has signed. Its error is a [*Fault].
func Open(signed string, keys []Key) (string, error) {
	var verifiers []note.Verifier
	seen := map[string]bool{}
	for _, key := range keys {
		if id := fmt.Sprint(key.Name(), key.KeyHash()); !seen[id] {
			verifiers, seen[id] = append(verifiers, key), true
		}
	}
	opened, err := note.Open([]byte(signed), note.VerifierList(verifiers...))
	if other, is := errors.AsType[*note.UnverifiedNoteError](err); is {
		signer := other.Note.UnverifiedSigs[0]
		return "", fault(Foreign, "it is signed by %.100s+%08x, and by no key that you gave", signer.Name, signer.Hash)
	} else if err != nil {
		return "", fault(BadSignature, "its signature does not fit its text")
	}
	return opened.Text, nil
}
