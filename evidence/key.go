package evidence

import (
	"errors"
	"fmt"
	"strings"

	"golang.org/x/mod/sumdb/note"
)

// Key is a public key that verifies checkpoints, as printed by `doorsill evidence key`.
type Key struct{ note.Verifier }

// ParseKey parses a verifier key.
func ParseKey(text string) (Key, error) {
	verifier, err := note.NewVerifier(strings.TrimSpace(text))
	if err != nil {
		return Key{}, fmt.Errorf("%.30q is not a verifier key, which has the form urn:doorsill:site_…+HASH+KEY", text)
	}
	return Key{verifier}, nil
}

// Open verifies that one of the keys signed a note, and returns the note's text. Any error is a [*Fault].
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
		return "", fault(BadSignature, "its signature does not match its text")
	}
	return opened.Text, nil
}
