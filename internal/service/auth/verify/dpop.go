package verify

import (
	"crypto"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/identity"
)

const (
	// ProofMaxAge is how far a proof's iat may be from the current time, in either direction.
	ProofMaxAge = time.Minute
	// maxProofSize limits a proof in bytes, and so also the size of the key in its header.
	maxProofSize = 4 << 10
)

var errProofSignature = errors.New("the DPoP proof is not signed by a strong public key in its header")

// Proof is a DPoP proof that matches its request. The caller must still check it for replay.
type Proof struct {
	// Key is the thumbprint of the key that signed it.
	Key string
	// ID is a digest of the key and the jti, so that one client cannot use up another's ids.
	ID       string
	IssuedAt time.Time
}

// VerifyProof checks the DPoP proof of a request at a door (RFC 9449, section 4.3). If the request
// has a token, the proof must contain its hash.
func (v *Verifier) VerifyProof(door string, creds Credentials, now time.Time) (*Proof, error) {
	switch {
	case len(creds.Proofs) != 1:
		return nil, fmt.Errorf("the request has %d DPoP proofs, and needs one", len(creds.Proofs))
	case len(creds.Proofs[0]) > maxProofSize:
		return nil, fmt.Errorf("the DPoP proof is larger than %d KiB", maxProofSize>>10)
	}
	signed, err := jwt.ParseSigned(creds.Proofs[0], Algorithms)
	if err != nil {
		return nil, fmt.Errorf("the DPoP proof: %w", sanitizeParseError(err))
	}
	var claims struct {
		ID        string           `json:"jti"`
		Method    string           `json:"htm"`
		URL       string           `json:"htu"`
		TokenHash string           `json:"ath"`
		IssuedAt  *jwt.NumericDate `json:"iat"`
	}
	header := signed.Headers[0]
	key := header.JSONWebKey
	tokenHash := sha256.Sum256([]byte(creds.Token))
	if header.ExtraHeaders[jose.HeaderType] != "dpop+jwt" {
		return nil, errors.New("the DPoP proof does not have the type dpop+jwt")
	}
	if key == nil || !isStrongPublicKey(key) {
		return nil, errProofSignature
	}
	if err := signed.Claims(verificationKey(key), &claims); err != nil {
		return nil, errProofSignature
	}
	switch {
	case claims.ID == "":
		return nil, errors.New("the DPoP proof has no jti")
	case claims.Method != creds.Method:
		return nil, fmt.Errorf("the DPoP proof is for the method %.20q", claims.Method)
	case creds.Token != "" && claims.TokenHash != base64.RawURLEncoding.EncodeToString(tokenHash[:]):
		return nil, errors.New("the DPoP proof is not for this token")
	}
	if u, err := url.Parse(claims.URL); err != nil || identity.NormalizeOrigin(u) != v.URLs[door] || u.Path != creds.Path {
		return nil, fmt.Errorf("the DPoP proof is not for %.200q", v.URLs[door]+creds.Path)
	}
	thumbprint, err := key.Thumbprint(crypto.SHA256)
	if err != nil {
		return nil, err
	}
	p := &Proof{Key: base64.RawURLEncoding.EncodeToString(thumbprint), IssuedAt: claims.IssuedAt.Time()}
	p.ID = canon.Digest("proof", []any{p.Key, claims.ID})
	return p, p.CheckFresh(now)
}

// CheckFresh checks that the proof was issued within [ProofMaxAge] of now.
func (p *Proof) CheckFresh(now time.Time) error {
	if now.Sub(p.IssuedAt).Abs() > ProofMaxAge {
		return fmt.Errorf("the DPoP proof was not made within %s of now", ProofMaxAge)
	}
	return nil
}
