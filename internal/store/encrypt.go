package store

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// encryptedBody is the body of a row whose record holds a secret.
type encryptedBody struct {
	Encrypted []byte `json:"encrypted"`
	// Redacted is the record without its secrets, which is all that is left if the data key is lost.
	Redacted json.RawMessage `json:"redacted,omitzero"`
}

var errLocked = errors.New("a record is encrypted, and this command has not read the signing key")

func (tx *txn) encrypt(record, redacted any) []byte {
	body := encryptedBody{Encrypted: tx.dataKey().Encrypt(canon.Encode(record))}
	if redacted != nil {
		body.Redacted = canon.Encode(redacted)
	}
	return canon.Encode(body)
}

// decrypt gives any other body as it is.
func (tx *txn) decrypt(body []byte) ([]byte, error) {
	if !bytes.HasPrefix(body, []byte(`{"encrypted":`)) {
		return body, nil
	}
	var stored encryptedBody
	if err := canon.Decode(body, &stored); err != nil {
		return nil, err
	}
	plain, err := tx.dataKey().Decrypt(stored.Encrypted)
	switch {
	case err == nil:
		return plain, nil
	case tx.dataKey() == nil:
		return nil, errLocked
	case stored.Redacted == nil:
		return nil, err
	}
	return stored.Redacted, nil
}

// encodeIntent encrypts an intent that holds secrets, and an erased one, whose digests would confirm a guess at what was erased.
func (tx *txn) encodeIntent(i *kernel.Intent) []byte {
	if len(i.Binding.Secrets) == 0 && !i.IsErased() {
		return canon.Encode(i)
	}
	return tx.encrypt(i, i.Redacted())
}

// consequenceColumn is an intent's as its column has it.
func (tx *txn) consequenceColumn(i *kernel.Intent) string {
	if i.HidesArgs() {
		return tx.dataKey().Digest(i.Normal.Consequence)
	}
	return i.Normal.Consequence
}

// hashStep is a step as it is stored. Erasure does not reach it, so its digests must confirm no guess.
func (tx *txn) hashStep(s *kernel.Step) *kernel.Step {
	keyed := *s
	keyed.Key, keyed.Basis = tx.dataKey().Digest(s.Key), tx.dataKey().Digest(s.Basis)
	return &keyed
}
