// Package datakey owns the keyed digests and the encryption that keep secrets from whoever has
// only the database, an export or a reply. It does not know where its key is kept.
package datakey

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"strings"
)

// Key is an installation's data key. Scenarios, replay and other offline commands have none, and use nil.
type Key []byte

const (
	size         = 32
	digestPrefix = "hmac-sha256:"
)

// New makes a random key.
func New() Key {
	key := make(Key, size)
	_, _ = rand.Read(key) // it never fails
	return key
}

// Digest turns a digest into one against which only the key's holder can test a guess.
// One that is keyed already stays as it is, and so does every one under the nil key.
func (k Key) Digest(digest string) string {
	if k == nil || IsKeyed(digest) {
		return digest
	}
	mac := hmac.New(sha256.New, k.derive("digest"))
	mac.Write([]byte(digest))
	return digestPrefix + hex.EncodeToString(mac.Sum(nil)[:16])
}

// IsKeyed reports whether a digest is one that [Key.Digest] has keyed.
func IsKeyed(digest string) bool { return strings.HasPrefix(digest, digestPrefix) }

// Encrypt encrypts with AES-256-GCM under a random nonce.
func (k Key) Encrypt(plain []byte) []byte { return k.aead().Seal(nil, nil, plain, nil) }

// Decrypt fails for what another key encrypted, and for what has been changed.
func (k Key) Decrypt(encrypted []byte) ([]byte, error) {
	return k.aead().Open(nil, nil, encrypted, nil)
}

// These fail only for a wrong size of key or block, and the sizes are constants.
func (k Key) aead() cipher.AEAD {
	block, _ := aes.NewCipher(k.derive("encryption"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (k Key) derive(purpose string) []byte {
	derived, _ := hkdf.Expand(sha256.New, k, "doorsill/v1/"+purpose, size)
	return derived
}
