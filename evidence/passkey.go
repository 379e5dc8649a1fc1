package evidence

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
)

// The size limits, in bytes, of the parts of a passkey. WebAuthn itself sets the first.
const (
	maxCredential = 1023
	maxPublicKey  = 1024
)

// Passkey is the public part of a WebAuthn credential.
type Passkey struct {
	RelyingParty string
	// Credential is the credential id, and PublicKey its SubjectPublicKeyInfo. Both are base64url without padding.
	Credential, PublicKey string

	public crypto.PublicKey
}

// domain matches a host name. It excludes IP addresses, which WebAuthn does not accept.
var domain = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*$`)

// NewPasskey validates the values that a browser returned for a new credential.
func NewPasskey(relyingParty, credential, publicKey string) (Passkey, error) {
	if len(relyingParty) > 253 || !domain.MatchString(relyingParty) {
		return Passkey{}, fmt.Errorf("its relying party %.60q is not a host name in lower case, such as localhost", relyingParty)
	}
	if _, err := decodeBase64("credential id", credential, maxCredential); err != nil {
		return Passkey{}, err
	}
	der, err := decodeBase64("public key", publicKey, maxPublicKey)
	if err != nil {
		return Passkey{}, err
	}
	public, _ := x509.ParsePKIXPublicKey(der)
	if !isSupportedKey(public) {
		return Passkey{}, errors.New("its public key is not for ES256, Ed25519, or RS256 with 2048 to 4096 bits")
	}
	der, err = x509.MarshalPKIXPublicKey(public) // normalise the encoding, so that one key cannot count as two
	return Passkey{relyingParty, credential, base64.RawURLEncoding.EncodeToString(der), public}, err
}

// ParsePasskey parses the output of [Passkey.String].
func ParsePasskey(line string) (Passkey, error) {
	parts := strings.Split(line, ":")
	if len(parts) != 5 || parts[0] != "pk1" {
		return Passkey{}, errors.New("it is not of the form pk1:FINGERPRINT:HOST:CREDENTIAL:KEY")
	}
	k, err := NewPasskey(parts[2], parts[3], parts[4])
	if err == nil && k.String() != line {
		return Passkey{}, errors.New("it does not match its fingerprint")
	}
	return k, err
}

// String returns the one-line form of the passkey that releases and the record use.
func (k Passkey) String() string {
	return strings.Join([]string{"pk1", k.Fingerprint(), k.RelyingParty, k.Credential, k.PublicKey}, ":")
}

// Fingerprint returns a short hash of the relying party, the credential id and the public key.
func (k Passkey) Fingerprint() string {
	return strings.TrimPrefix(canon.Digest("passkey", []string{k.RelyingParty, k.Credential, k.PublicKey}), "sha256:")[:16]
}

func isSupportedKey(public crypto.PublicKey) bool {
	switch key := public.(type) {
	case *ecdsa.PublicKey:
		return key.Curve == elliptic.P256()
	case *rsa.PublicKey:
		return key.N.BitLen() >= 2048 && key.N.BitLen() <= 8*maxSignature
	case ed25519.PublicKey:
		return true
	}
	return false
}

func (k Passkey) verifySignature(message, signature []byte) bool {
	switch sum := sha256.Sum256(message); key := k.public.(type) {
	case *ecdsa.PublicKey:
		return ecdsa.VerifyASN1(key, sum[:], signature)
	case *rsa.PublicKey:
		return rsa.VerifyPKCS1v15(key, crypto.SHA256, sum[:], signature) == nil
	case ed25519.PublicKey:
		return ed25519.Verify(key, message, signature)
	}
	return false
}

// decodeBase64 accepts only canonical base64url. The decoder alone would skip line breaks, and the text is kept in the
// record.
func decodeBase64(what, text string, most int) ([]byte, error) {
	if text == "" || len(text) > base64.RawURLEncoding.EncodedLen(most) {
		return nil, fmt.Errorf("its %s must have from 1 to %d bytes", what, most)
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || base64.RawURLEncoding.EncodeToString(data) != text {
		return nil, fmt.Errorf("its %s is not base64url without padding", what)
	}
	return data, nil
}
