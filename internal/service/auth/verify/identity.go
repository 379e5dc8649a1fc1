// Package identity checks what outside issuers say of a caller: a provider's
// JWT, a SPIFFE SVID, a DPoP proof.
// It knows no store and issues nothing; what a caller may do is not its to say.
//
// Its errors give the cause, so they are for the log and not for the caller.
// None holds a token.
package verify

import (
	"crypto/x509"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/internal/release/identity"
)


// maxClockSkew is how far an issuer's clock may be ahead. An expiry gets no such grace.
const maxClockSkew = time.Minute

// Algorithms are those that a token or a proof may be signed with. None has a shared secret.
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
		v.keys[p] = &keyCache{}
	}
	for domain, paths := range c.TrustBundles {
		v.bundles[domain] = &bundleCache{paths: paths}
	}
	return v
}

// Credentials is all that a request offers as proof of who makes it.
type Credentials struct {
	// Token is that of the Authorization header, and Bound says that its scheme was DPoP.
	Token      string
	DPoPScheme bool
	// Proofs has the DPoP headers, which must name Method and Path.
	Proofs       []string
	Method, Path string
	// SVID is a JWT SVID, and Certificates the chain whose key the TLS client holds.
	SVID         string
	Certificates []*x509.Certificate
}

// IsJWT tells a token of an outside issuer from a built-in one.
func IsJWT(token string) bool { return strings.Contains(token, ".") }
