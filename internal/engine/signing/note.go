package signing

import (
	"crypto/ed25519"

	"golang.org/x/mod/sumdb/note"

	"github.com/doorsill/doorsill/evidence"
)

// VerifierKeys returns each public key as a signed-note verifier key, which is the form that auditors get.
func (k Keys) VerifierKeys(origin string) (all []string) {
	for _, key := range k {
		text, _ := note.NewEd25519VerifierKey(origin, key.Public().(ed25519.PublicKey)) // fails only for a wrong size
		all = append(all, text)
	}
	return all
}

// Verifiers returns the [Keys.VerifierKeys] in parsed form.
func (k Keys) Verifiers(origin string) (all []evidence.Key) {
	for _, text := range k.VerifierKeys(origin) {
		key, _ := evidence.ParseKey(text) // VerifierKeys returns only valid keys
		all = append(all, key)
	}
	return all
}

type noteSigner struct {
	note.Verifier
	key ed25519.PrivateKey
}

func (s noteSigner) Sign(text []byte) ([]byte, error) { return ed25519.Sign(s.key, text), nil }

// SignNote signs a note with every key, so that an auditor or a replica that has only an older key can verify it.
func (k Keys) SignNote(origin, text string) (string, error) {
	var signers []note.Signer
	for n, verifier := range k.Verifiers(origin) {
		signers = append(signers, noteSigner{verifier, k[n]})
	}
	signed, err := note.Sign(&note.Note{Text: text}, signers...)
	return string(signed), err
}
