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
	// ProofMaxAge is how far the time of a proof may be from now, either way.
	ProofMaxAge = time.Minute
	// maxProofSize is its size, which also bounds that of its key.
	maxProofSize = 4 << 10
)

// Proof is a DPoP proof that fits its request. Whether it has been seen before is the store's to say.
type Proof struct {
	// Key is the thumbprint of the key that signed it.
	Key string
	// ID names it among the proofs of every key, so that nobody can use up another's.
	ID       string
	IssuedAt time.Time
}

// VerifyProof checks the proof of a request at a door (RFC 9449, section 4.3). It must cover the token, if there is one.
func (c *Verifier) VerifyProof(door string, shown Credentials, now time.Time) (*Proof, error) {
	switch {
	case len(shown.Proofs) != 1:
		return nil, fmt.Errorf("the request has %d DPoP proofs, and needs one", len(shown.Proofs))
	case len(shown.Proofs[0]) > maxProofSize:
		return nil, fmt.Errorf("the DPoP proof is larger than %d KiB", maxProofSize>>10)
	}
	signed, err := jwt.ParseSigned(shown.Proofs[0], Algorithms)
	if err != nil {
		return nil, fmt.Errorf("the DPoP proof: %w", sanitizeParseError(err))
	}
	var claims struct {
		ID       string           `json:"jti"`
		Method   string           `json:"htm"`
		URL      string           `json:"htu"`
		Token    string           `json:"ath"`
		IssuedAt *jwt.NumericDate `json:"iat"`
	}
	header, covered := signed.Headers[0], sha256.Sum256([]byte(shown.Token))
	switch key := header.JSONWebKey; {
	case header.ExtraHeaders[jose.HeaderType] != "dpop+jwt":
		return nil, errors.New("the DPoP proof does not have the type dpop+jwt")
	case key == nil || !isStrongPublicKey(key) || signed.Claims(verificationKey(key), &claims) != nil:
		return nil, errors.New("the DPoP proof is not signed by a sound public key in its header")
	case claims.ID == "":
		return nil, errors.New("the DPoP proof has no jti")
	case claims.Method != shown.Method:
		return nil, fmt.Errorf("the DPoP proof is for the method %.20q", claims.Method)
	case shown.Token != "" && claims.Token != base64.RawURLEncoding.EncodeToString(covered[:]):
		return nil, errors.New("the DPoP proof is not for this token")
	}
	if u, err := url.Parse(claims.URL); err != nil || identity.NormalizeOrigin(u) != c.URLs[door] || u.Path != shown.Path {
		return nil, fmt.Errorf("the DPoP proof is not for %.200q", c.URLs[door]+shown.Path)
	}
	thumbprint, err := header.JSONWebKey.Thumbprint(crypto.SHA256)
	if err != nil {
		return nil, err
	}
	p := &Proof{Key: base64.RawURLEncoding.EncodeToString(thumbprint), IssuedAt: claims.IssuedAt.Time()}
	p.ID = canon.Digest("proof", []any{p.Key, claims.ID})
	return p, p.CheckFresh(now)
}

// CheckFresh checks the proof's time.
func (p *Proof) CheckFresh(now time.Time) error {
	if now.Sub(p.IssuedAt).Abs() > ProofMaxAge {
		return fmt.Errorf("the DPoP proof was not made within %s of now", ProofMaxAge)
	}
	return nil
}
