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

// The most bytes of each part of a passkey. The first is WebAuthn's own limit.
const (
	maxCredential = 1023
	maxPublicKey  = 1024
)

// Passkey is the public half of a WebAuthn credential.
type Passkey struct {
	RelyingParty string
	// Credential is its id, and PublicKey its SubjectPublicKeyInfo, each in base64url without padding.
	Credential, PublicKey string

	public crypto.PublicKey
}

// domain is a host name that is no IP address, which WebAuthn does not take.
var domain = regexp.MustCompile(`^([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*$`)

// NewPasskey checks what a browser said of a new credential.
func NewPasskey(relyingParty, credential, publicKey string) (Passkey, error) {
	if len(relyingParty) > 253 || !domain.MatchString(relyingParty) {
		return Passkey{}, fmt.Errorf("its relying party %.60q is not a host name in lower case, such as localhost", relyingParty)
	}
	if _, err := unpack("credential id", credential, maxCredential); err != nil {
		return Passkey{}, err
	}
	der, err := unpack("public key", publicKey, maxPublicKey)
	if err != nil {
		return Passkey{}, err
	}
	public, _ := x509.ParsePKIXPublicKey(der)
	if !usable(public) {
		return Passkey{}, errors.New("its public key is not for ES256, Ed25519, or RS256 with 2048 to 4096 bits")
	}
	der, err = x509.MarshalPKIXPublicKey(public) // one spelling, so that no key can pass for two
	return Passkey{relyingParty, credential, base64.RawURLEncoding.EncodeToString(der), public}, err
}

// ParsePasskey reads what [Passkey.String] wrote.
func ParsePasskey(line string) (Passkey, error) {
	parts := strings.Split(line, ":")
	if len(parts) != 5 || parts[0] != "pk1" {
		return Passkey{}, errors.New("it is not of the form pk1:FINGERPRINT:HOST:CREDENTIAL:KEY")
	}
	k, err := NewPasskey(parts[2], parts[3], parts[4])
	if err == nil && k.String() != line {
		return Passkey{}, errors.New("it does not fit its fingerprint")
	}
	return k, err
}

// String is the passkey on one line, as a release and the record have it.
func (k Passkey) String() string {
	return strings.Join([]string{"pk1", k.Fingerprint(), k.RelyingParty, k.Credential, k.PublicKey}, ":")
}

// Fingerprint is a short name for the passkey, which covers all of it.
func (k Passkey) Fingerprint() string {
	return strings.TrimPrefix(canon.Digest("passkey", []string{k.RelyingParty, k.Credential, k.PublicKey}), "sha256:")[:16]
}

func usable(public crypto.PublicKey) bool {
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

func (k Passkey) signed(message, signature []byte) bool {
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

// unpack takes only the one spelling, since the text stays in the record and the decoder would skip line breaks.
func unpack(what, text string, most int) ([]byte, error) {
	if text == "" || len(text) > base64.RawURLEncoding.EncodedLen(most) {
		return nil, fmt.Errorf("its %s must have from 1 to %d bytes", what, most)
	}
	data, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || base64.RawURLEncoding.EncodeToString(data) != text {
		return nil, fmt.Errorf("its %s is not base64url without padding", what)
	}
	return data, nil
}
