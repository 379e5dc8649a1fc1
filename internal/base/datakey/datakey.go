// Package datakey provides the keyed digests and the encryption that protect secrets from someone who has only the
// database, an export or a reply. The caller stores the [Key].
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

// Digest returns an HMAC of a digest, so that only the key's holder can test a guess against it. It returns the digest
// unchanged if that is already keyed, or if k is nil.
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

// Decrypt reverses [Key.Encrypt]. It fails if the data was encrypted with another key or has been modified.
func (k Key) Decrypt(encrypted []byte) ([]byte, error) {
	return k.aead().Open(nil, nil, encrypted, nil)
}

// aead ignores errors because they occur only for a wrong key or block size, and those sizes are constants.
func (k Key) aead() cipher.AEAD {
	block, _ := aes.NewCipher(k.derive("encryption"))
	aead, _ := cipher.NewGCMWithRandomNonce(block)
	return aead
}

func (k Key) derive(purpose string) []byte {
	derived, _ := hkdf.Expand(sha256.New, k, "doorsill/v1/"+purpose, size)
	return derived
}
