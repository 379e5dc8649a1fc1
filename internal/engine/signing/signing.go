// Package signing owns the installation's Ed25519 keys. The private halves live
// in one PEM file and never in the database, which knows only the public ones.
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

// Keys is the content of a key file. The first key signs.
type Keys []ed25519.PrivateKey

// Parse reads a key file.
func Parse(text []byte) (keys Keys, err error) {
	for block, rest := pem.Decode(text); block != nil; block, rest = pem.Decode(rest) {
		parsed, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		key, is := parsed.(ed25519.PrivateKey)
		if !is {
			return nil, fmt.Errorf("key %d is not an Ed25519 private key in PKCS #8", len(keys)+1)
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no PEM key")
	}
	return keys, nil
}

// Rotated is the keys with a new one in front.
func (k Keys) Rotated() Keys {
	_, key, _ := ed25519.GenerateKey(nil) // the system's randomness never fails
	return append(Keys{key}, k...)
}

// PEM is the key file.
func (k Keys) PEM() (text []byte) {
	for _, key := range k {
		der, _ := x509.MarshalPKCS8PrivateKey(key) // every Ed25519 key has this form
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})...)
	}
	return text
}

// Public is the public half of each key, as workers are given it.
func (k Keys) Public() (all []string) {
	for _, key := range k {
		all = append(all, base64.RawURLEncoding.EncodeToString(key.Public().(ed25519.PublicKey)))
	}
	return all
}

// SignOrder signs a work order's bytes.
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

// ErrUnknownKeys says that the database has been signed for by other keys.
var ErrUnknownKeys = errors.New("the database knows none of these keys")

// Register notes in the store that the first key signs. Unless it is told to
// adopt them, it refuses keys that do not follow on from those on record, so
// that a replica cannot start with a key of its own. To adopt is also to sign the log as it is.
func (k Keys) Register(ctx context.Context, s *store.Store, adopt bool) error {
	return s.WriteExclusive(ctx, func(tx *store.WriteTx) error {
		known, err := tx.SigningKeys()
		if err != nil {
			return err
		}
		public := k.Public()
		switch {
		case slices.Contains(known, public[0]) && !adopt:
			return nil
		case len(known) > 0 && !adopt && !slices.ContainsFunc(public, func(key string) bool { return slices.Contains(known, key) }):
			return ErrUnknownKeys
		}
		if !slices.Contains(known, public[0]) {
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
		tx.SetCheckpoint(signed)
		return err
	})
}
