// Package signing owns the installation's Ed25519 keys, which sign work orders and the record's checkpoints, and
// protect the data key. The private keys are in one PEM file. The database has only the public keys. Start with
// [Keys].
package signing

import (
	"context"
	"crypto/ed25519"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/worker"
)

// Keys is the keys in a key file, newest first. The first one signs work orders.
type Keys []ed25519.PrivateKey

// Parse reads a key file.
func Parse(text []byte) (keys Keys, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		key, ok := parsed.(ed25519.PrivateKey)
		if !ok {
			return nil, fmt.Errorf("key %d is not an Ed25519 private key in PKCS #8", len(keys)+1)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("it contains no PEM key")
	}
	return keys, nil
}

// Rotated returns the keys with a new key in front.
func (k Keys) Rotated() Keys {
	_, key, _ := ed25519.GenerateKey(nil) // the system's randomness never fails
	return append(Keys{key}, k...)
}

// PEM returns the contents of the key file.
func (k Keys) PEM() (text []byte) {
	for _, key := range k {
		der, _ := x509.MarshalPKCS8PrivateKey(key) // cannot fail for an Ed25519 key
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})...)
	}
	return text
}

// Public returns each public key, in the form that workers are configured with.
func (k Keys) Public() (all []string) {
	for _, key := range k {
		all = append(all, base64.RawURLEncoding.EncodeToString(key.Public().(ed25519.PublicKey)))
	}
	return all
}

// SignOrder returns a work order's bytes as a compact JWS, signed with the first key.
func (k Keys) SignOrder(payload []byte) (string, error) {
	options := new(jose.SignerOptions).WithType(worker.OrderType).WithHeader("kid", k.Public()[0])
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.EdDSA, Key: k[0]}, options)
	if err != nil {
		return "", err
	}
	signed, err := signer.Sign(payload)
	if err != nil {
		return "", err
	}
	return signed.CompactSerialize()
}

// ErrUnknownKeys means that the database belongs to a different set of keys.
var ErrUnknownKeys = errors.New("the database knows none of these keys")

// Register records the first key in the store as a signing key. It returns [ErrUnknownKeys] if the store has keys
// and none of these is among them, so that a replica cannot start with a key of its own.
//
// With adopt, it accepts the keys anyway, and signs a checkpoint of the log in its current state.
func (k Keys) Register(ctx context.Context, s *store.Store, adopt bool) error {
	return s.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		known, err := tx.SigningKeys()
		if err != nil {
			return err
		}
		public := k.Public()
		isKnown := func(key string) bool { return slices.Contains(known, key) }
		switch {
		case adopt:
		case isKnown(public[0]):
			return nil
		case len(known) > 0 && !slices.ContainsFunc(public, isKnown):
			return ErrUnknownKeys
		}
		if !isKnown(public[0]) {
			tx.AddSigningKey(public[0])
		}
		tx.Record(kernel.Event{Type: evidence.KeyAdded, Subject: public[0], Data: canon.Object{"adopted": adopt}})
		if !adopt {
			return nil
		}
		head, err := tx.LogHead()
		if err != nil {
			return err
		}
		signed, err := k.SignNote(head.Origin, head.Text())
		if err != nil {
			return err
		}
		tx.SetCheckpoint(signed)
		return nil
	})
}
