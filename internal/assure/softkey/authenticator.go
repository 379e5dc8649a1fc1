// Package softkey is an authenticator and its browser in software, for tests and simulated people. It shares no code with the verifier.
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

// Authenticator holds one credential. A test changes a copy's fields to have it answer wrongly.
type Authenticator struct {
	RelyingParty, Origin string
	Credential           string
	Signer               crypto.Signer
	Flags                byte
	// Client is laid over the client data, and Extensions follows the authenticator data.
	Client     map[string]any
	Extensions []byte
}

// The flags of an authenticator that has seen and verified its user.
const (
	Present  = 0x01
	Verified = 0x04
)

var text = base64.RawURLEncoding.EncodeToString

// New makes a credential for http://localhost:7411, with ES256, EdDSA or RS256.
func New(algorithm string) Authenticator {
	a := Authenticator{RelyingParty: "localhost", Origin: "http://localhost:7411", Credential: text([]byte(rand.Text())), Flags: Present | Verified}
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

// PublicKey is what getPublicKey() gives, in base64url.
func (a Authenticator) PublicKey() string {
	return text(must(x509.MarshalPKIXPublicKey(a.Signer.Public())))
}

// Line lists it in a release.
func (a Authenticator) Line() string {
	return must(passkey.Encode(a.RelyingParty, a.Credential, a.PublicKey()))
}

// Key is it as a release has it.
func (a Authenticator) Key() passkey.Key { return must(evidence.ParsePasskey(a.Line())) }

// Assert answers a challenge, which is in base64url.
func (a Authenticator) Assert(challenge string) *api.Assertion {
	fields := map[string]any{"type": "webauthn.get", "challenge": challenge, "origin": a.Origin, "crossOrigin": false}
	maps.Copy(fields, a.Client)
	client := must(json.Marshal(fields))
	party, clientHash := sha256.Sum256([]byte(a.RelyingParty)), sha256.Sum256(client)
	data := slices.Concat(party[:], []byte{a.Flags, 0, 0, 0, 0}, a.Extensions)
	hash := crypto.SHA256
	if _, whole := a.Signer.(ed25519.PrivateKey); whole {
		hash = 0
	}
	signature := must(crypto.SignMessage(a.Signer, rand.Reader, slices.Concat(data, clientHash[:]), hash))
	return &api.Assertion{Credential: a.Credential, AuthenticatorData: text(data), ClientData: text(client), Signature: text(signature)}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
