package verify

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/spiffe/go-spiffe/v2/bundle/jwtbundle"
	"github.com/spiffe/go-spiffe/v2/bundle/spiffebundle"
	"github.com/spiffe/go-spiffe/v2/bundle/x509bundle"
	"github.com/spiffe/go-spiffe/v2/spiffeid"
	"github.com/spiffe/go-spiffe/v2/svid/jwtsvid"
	"github.com/spiffe/go-spiffe/v2/svid/x509svid"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// ErrBundleUnreadable means that a trust bundle cannot be read, for example while it is being
// rewritten. The SVID may still be valid.
var ErrBundleUnreadable = errors.New("a trust bundle cannot be read")

// VerifySVID returns the SPIFFE id that a request proves at a door. A JWT SVID takes precedence
// over a certificate, which may belong to a proxy. Call it for every request, since a connection
// can outlive its certificate and the trust bundle.
func (v *Verifier) VerifySVID(door string, creds Credentials, now time.Time) (_ string, err error) {
	var id spiffeid.ID
	source := &bundleSource{domains: v.bundles}
	switch {
	case creds.SVID != "":
		id, err = v.verifyJWTSVID(door, creds.SVID, source, now)
	case len(creds.Certificates) > 0:
		id, _, err = x509svid.Verify(creds.Certificates, source, x509svid.WithTime(now))
	default:
		err = errors.New("the request has no SVID")
	}
	if err != nil {
		return "", fmt.Errorf("%.500w", cmp.Or(source.err, err))
	}
	return id.String(), nil
}

func (v *Verifier) verifyJWTSVID(door, token string, source *bundleSource, now time.Time) (id spiffeid.ID, err error) {
	if _, err := jwt.ParseSigned(token, Algorithms); err != nil {
		return id, fmt.Errorf("the JWT SVID: %w", sanitizeParseError(err))
	}
	if v.URLs[door] == "" { // go-spiffe would accept any audience
		return id, fmt.Errorf("a JWT SVID needs identity.urls.%s as its audience", door)
	}
	svid, err := jwtsvid.ParseAndValidate(token, source, v.Audiences(door))
	if err != nil {
		return id, err
	}
	if !now.Before(svid.Expiry) {
		return id, errors.New("the JWT SVID has expired")
	}
	return svid.ID, v.CheckAudience(svid.Audience, door, nil)
}

// bundleSource provides go-spiffe with the current trust bundles for one verification. It saves
// the error of a lookup, because go-spiffe does not return it.
type bundleSource struct {
	domains map[string]*bundleCache
	err     error
}

func (b *bundleSource) find(name spiffeid.TrustDomain) *spiffebundle.Bundle {
	cache := b.domains[name.Name()]
	if cache == nil {
		b.err = fmt.Errorf("the trust domain %q is not listed under identity.spiffe", name)
		return spiffebundle.New(name)
	}
	bundle, err := cache.loadBundle(name)
	if err != nil {
		b.err = fmt.Errorf("%w: %w", ErrBundleUnreadable, err)
		return spiffebundle.New(name)
	}
	return bundle
}

func (b *bundleSource) GetX509BundleForTrustDomain(name spiffeid.TrustDomain) (*x509bundle.Bundle, error) {
	found := b.find(name)
	return found.X509Bundle(), b.err
}

func (b *bundleSource) GetJWTBundleForTrustDomain(name spiffeid.TrustDomain) (*jwtbundle.Bundle, error) {
	found := b.find(name)
	return found.JWTBundle(), b.err
}

// IsSVID reports whether a JWT claims a SPIFFE id. It verifies nothing.
func IsSVID(token string) bool {
	var claims jwt.Claims
	signed, err := jwt.ParseSigned(token, Algorithms)
	return err == nil && signed.UnsafeClaimsWithoutVerification(&claims) == nil && strings.HasPrefix(claims.Subject, identity.SPIFFE)
}

// bundleCache caches the parsed bundle of one trust domain.
type bundleCache struct {
	paths []string

	mu       sync.Mutex
	contents [][]byte
	parsed   *spiffebundle.Bundle
}

// loadBundle reads the files on every call, and parses them only if they have changed. They are
// small, and a rotation can leave a file's modification time and size the same.
func (b *bundleCache) loadBundle(domain spiffeid.TrustDomain) (*spiffebundle.Bundle, error) {
	contents, err := identity.ReadBundleFiles(b.paths)
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.parsed == nil || !slices.EqualFunc(contents, b.contents, bytes.Equal) {
		parsed, err := identity.ParseBundle(domain, b.paths, contents)
		if err != nil {
			return nil, err
		}
		b.contents, b.parsed = contents, parsed
	}
	return b.parsed, nil
}
