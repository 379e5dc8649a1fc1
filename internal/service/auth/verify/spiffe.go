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

// ErrBundleUnreadable says that a trust bundle cannot be read, as while it is being written. That is no verdict on the SVID.
var ErrBundleUnreadable = errors.New("a trust bundle cannot be read")

// VerifySVID is the SPIFFE id that a request proves at a door. A JWT goes before a certificate, which may be a proxy's.
// It is checked for each request, since a connection may outlive its certificate and its bundle.
func (c *Verifier) VerifySVID(door string, shown Credentials, now time.Time) (_ string, err error) {
	var id spiffeid.ID
	trusted := &bundleSource{domains: c.bundles}
	switch {
	case shown.SVID != "":
		id, err = c.verifyJWTSVID(door, shown.SVID, trusted, now)
	case len(shown.Certificates) > 0:
		id, _, err = x509svid.Verify(shown.Certificates, trusted, x509svid.WithTime(now))
	default:
		err = errors.New("the request has no SVID")
	}
	if err != nil {
		return "", fmt.Errorf("%.500w", cmp.Or(trusted.err, err))
	}
	return id.String(), nil
}

func (c *Verifier) verifyJWTSVID(door, token string, trusted *bundleSource, now time.Time) (id spiffeid.ID, err error) {
	if _, err := jwt.ParseSigned(token, Algorithms); err != nil {
		return id, fmt.Errorf("the JWT SVID: %w", sanitizeParseError(err))
	} else if c.URLs[door] == "" { // go-spiffe would take any audience
		return id, fmt.Errorf("a JWT SVID needs identity.urls.%s as its audience", door)
	}
	svid, err := jwtsvid.ParseAndValidate(token, trusted, c.Audiences(door))
	if err != nil {
		return id, err
	} else if !now.Before(svid.Expiry) {
		return id, errors.New("the JWT SVID has expired")
	}
	return svid.ID, c.CheckAudience(svid.Audience, door, nil)
}

// bundleSource gives go-spiffe the authorities of a trust domain as its files have them now.
// It keeps a failure, which go-spiffe would not pass on.
type bundleSource struct {
	domains map[string]*bundleCache
	err     error
}

func (b *bundleSource) find(name spiffeid.TrustDomain) *spiffebundle.Bundle {
	if d := b.domains[name.Name()]; d == nil {
		b.err = fmt.Errorf("the trust domain %q is not under identity.spiffe", name)
	} else if bundle, err := d.loadBundle(name); err != nil {
		b.err = fmt.Errorf("%w: %w", ErrBundleUnreadable, err)
	} else {
		return bundle
	}
	return spiffebundle.New(name)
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

// bundleCache is the bundle of one trust domain, as it was last parsed.
type bundleCache struct {
	paths []string

	mu       sync.Mutex
	contents [][]byte
	parsed   *spiffebundle.Bundle
}

// loadBundle reads the files each time, and parses them if they have changed. They are
// small, and a file's time and size can stay the same across a rotation.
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
