package store

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
)

// encryptedBody is the stored form of a record that holds a secret.
type encryptedBody struct {
	Encrypted []byte `json:"encrypted"`
	// Redacted is the record without its secrets, which is all that is left if the data key is lost.
	Redacted json.RawMessage `json:"redacted,omitzero"`
}

var errLocked = errors.New("a record is encrypted, and this command has not read the signing key")

func (tx *ReadTx) encrypt(record, redacted any) []byte {
	body := encryptedBody{Encrypted: tx.dataKey().Encrypt(canon.Encode(record))}
	if redacted != nil {
		body.Redacted = canon.Encode(redacted)
	}
	return canon.Encode(body)
}

// decrypt returns a body that is not encrypted unchanged.
func (tx *ReadTx) decrypt(body []byte) ([]byte, error) {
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

// encodeIntent encrypts an intent that holds secrets. It also encrypts an erased one, whose digests would confirm a
// guess at what was erased.
func (tx *ReadTx) encodeIntent(i *kernel.Intent) []byte {
	if len(i.Binding.Secrets) == 0 && !i.IsErased() {
		return canon.Encode(i)
	}
	return tx.encrypt(i, i.Redacted())
}

// consequenceColumn returns an intent's consequence as it is stored, which is hashed with the data key if its arguments
// are secret or erased.
func (tx *ReadTx) consequenceColumn(i *kernel.Intent) string {
	if i.HidesArgs() {
		return tx.dataKey().Digest(i.Normal.Consequence)
	}
	return i.Normal.Consequence
}

// hashStep returns a step as it is stored. Steps are never erased, so their digests are hashed with the data key, and
// cannot confirm a guess.
func (tx *ReadTx) hashStep(s *kernel.Step) *kernel.Step {
	keyed := *s
	keyed.Key, keyed.Basis = tx.dataKey().Digest(s.Key), tx.dataKey().Digest(s.Basis)
	return &keyed
}
