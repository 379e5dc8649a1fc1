// Package verify checks the credentials of external issuers: OpenID Connect tokens, SPIFFE SVIDs
// and DPoP proofs. It does not use the store, issue credentials or check permissions.
//
// Its errors state the exact cause, so log them and do not send them to the caller. They never
// contain a token.
package verify

import (
	"crypto/x509"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// maxClockSkew is how far an issuer's clock may be ahead. It is not applied to expiry times.
const maxClockSkew = time.Minute

// Algorithms lists the accepted signature algorithms for tokens and proofs. All are asymmetric.
var Algorithms = []jose.SignatureAlgorithm{
	jose.ES256, jose.ES384, jose.ES512, jose.EdDSA, algEd25519, jose.PS256, jose.PS384, jose.PS512, jose.RS256, jose.RS384, jose.RS512,
}

// Verifier checks credentials against the identity section of one release. It caches the
// providers' keys and the trust bundles, so a new Verifier fetches them again.
type Verifier struct {
	*identity.Config
	keys    map[*identity.Provider]*keyCache
	bundles map[string]*bundleCache
}

// NewVerifier returns a Verifier with empty caches.
func NewVerifier(c *identity.Config) *Verifier {
	v := &Verifier{Config: c, keys: map[*identity.Provider]*keyCache{}, bundles: map[string]*bundleCache{}}
	for _, p := range c.Providers {
		v.keys[p] = &keyCache{issuer: p.Issuer}
	}
	for domain, paths := range c.TrustBundles {
		v.bundles[domain] = &bundleCache{paths: paths}
	}
	return v
}

// Credentials is everything in a request that can authenticate it.
type Credentials struct {
	// Token is the token in the Authorization header.
	Token string
	// DPoPScheme is true if that header's scheme is DPoP and not Bearer.
	DPoPScheme bool
	// Proofs has the values of the DPoP headers. A proof must match Method and Path.
	Proofs       []string
	Method, Path string
	// SVID is a JWT SVID.
	SVID string
	// Certificates is the TLS client's certificate chain, which has not been verified.
	Certificates []*x509.Certificate
}

// HasSVID reports whether there is a JWT SVID, or a client certificate with a SPIFFE id. It
// verifies neither.
func (c Credentials) HasSVID() bool {
	if c.SVID != "" {
		return true
	}
	return len(c.Certificates) > 0 && len(c.Certificates[0].URIs) > 0 &&
		strings.HasPrefix(c.Certificates[0].URIs[0].String(), identity.SPIFFE)
}

// IsJWT reports whether a token comes from an external issuer. Built-in tokens have no dots.
func IsJWT(token string) bool { return strings.Contains(token, ".") }
