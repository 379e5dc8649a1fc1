// Package softkey implements a WebAuthn authenticator and the browser's part of the protocol in software, for tests and
// for the simulated people in scenarios. It shares no code with the verifier, so that it can test it.
package softkey

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/release/passkey"
)

// Authenticator holds one credential. To produce an invalid assertion, a test changes the fields of a copy.
type Authenticator struct {
	RelyingParty, Origin string
	Credential           string
	Signer               crypto.Signer
	Flags                byte
	// Client overrides fields of the client data. Extensions is appended to the authenticator data.
	Client     map[string]any
	Extensions []byte
}

// The WebAuthn flags for "user present" and "user verified".
const (
	Present  = 0x01
	Verified = 0x04
)

var base64url = base64.RawURLEncoding.EncodeToString

// New creates a credential for http://localhost:7411. The algorithm is ES256, EdDSA or RS256.
func New(algorithm string) Authenticator {
	a := Authenticator{
		RelyingParty: "localhost", Origin: "http://localhost:7411", Credential: base64url([]byte(rand.Text())),
		Flags: Present | Verified,
	}
	switch algorithm {
	case "ES256":
		a.Signer = must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	case "EdDSA":
		a.Signer = ed25519.NewKeyFromSeed([]byte(rand.Text() + rand.Text())[:ed25519.SeedSize])
	case "RS256":
		a.Signer = must(rsa.GenerateKey(rand.Reader, 2048))
	}
	return a
}

// PublicKey returns the key as a browser's getPublicKey() does, in base64url.
func (a Authenticator) PublicKey() string {
	return base64url(must(x509.MarshalPKIXPublicKey(a.Signer.Public())))
}

// Line returns the text that lists this passkey in a release.
func (a Authenticator) Line() string {
	return must(passkey.Encode(a.RelyingParty, a.Credential, a.PublicKey()))
}

// Key returns the passkey as a loaded release holds it.
func (a Authenticator) Key() passkey.Key { return must(evidence.ParsePasskey(a.Line())) }

// Assert signs a challenge, which is in base64url.
func (a Authenticator) Assert(challenge string) *api.Assertion {
	fields := map[string]any{"type": "webauthn.get", "challenge": challenge, "origin": a.Origin, "crossOrigin": false}
	maps.Copy(fields, a.Client)
	client := must(json.Marshal(fields))
	party, clientHash := sha256.Sum256([]byte(a.RelyingParty)), sha256.Sum256(client)
	data := slices.Concat(party[:], []byte{a.Flags, 0, 0, 0, 0}, a.Extensions)
	hash := crypto.SHA256
	if _, signsUnhashed := a.Signer.(ed25519.PrivateKey); signsUnhashed {
		hash = 0
	}
	signature := must(crypto.SignMessage(a.Signer, rand.Reader, slices.Concat(data, clientHash[:]), hash))
	return &api.Assertion{
		Credential: a.Credential, AuthenticatorData: base64url(data), ClientData: base64url(client),
		Signature: base64url(signature),
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
