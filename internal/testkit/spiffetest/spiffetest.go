// Package spiffetest is a SPIFFE trust domain for tests.
package spiffetest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/spiffe/go-spiffe/v2/bundle/spiffebundle"
	"github.com/spiffe/go-spiffe/v2/spiffeid"

	"github.com/doorsill/doorsill/internal/testkit/servertest"
)

// Authority signs the SVIDs of example.org.
type Authority struct {
	// Root is the authority's certificate. Bundle holds that certificate and the JWT key.
	Root   *x509.Certificate
	Bundle *spiffebundle.Bundle

	t   testing.TB
	key *ecdsa.PrivateKey
}

// New creates an authority with a new key.
func New(t testing.TB) *Authority {
	a := &Authority{t: t, Root: &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign, NotAfter: time.Now().Add(time.Hour)}}
	a.Root.Subject.CommonName, a.key = rand.Text(), a.newKey()
	a.Root = servertest.Must(x509.ParseCertificate(a.issue(a.Root, a.key)))(t)
	a.Bundle = spiffebundle.FromX509Authorities(spiffeid.RequireTrustDomainFromString("example.org"), []*x509.Certificate{a.Root})
	servertest.Check(t, a.Bundle.AddJWTAuthority("one", a.key.Public()))
	return a
}

func (a *Authority) newKey() *ecdsa.PrivateKey {
	return servertest.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(a.t)
}

func (a *Authority) issue(template *x509.Certificate, key *ecdsa.PrivateKey) []byte {
	return servertest.Must(x509.CreateCertificate(rand.Reader, template, a.Root, key.Public(), a.key))(a.t)
}

// X509 writes an SVID and its key into a folder, and returns their paths. It is also valid for a server on loopback.
func (a *Authority) X509(folder, id string, lasts time.Duration) (certificate, key string) {
	private := a.newKey()
	leaf := &x509.Certificate{
		URIs: []*url.URL{servertest.Must(url.Parse(id))(a.t)}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature, NotAfter: time.Now().Add(lasts),
	}
	write := func(name, kind string, der []byte) string {
		path := filepath.Join(folder, name)
		servertest.Check(a.t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
		return path
	}
	return write("svid.pem", "CERTIFICATE", a.issue(leaf, private)), write("svid.key", "PRIVATE KEY", servertest.Must(x509.MarshalPKCS8PrivateKey(private))(a.t))
}

// JWT returns a JWT SVID. If lasts is zero, it has no expiry.
func (a *Authority) JWT(id string, lasts time.Duration, audience ...string) string {
	claims := jwt.Claims{Subject: id, Audience: audience}
	if lasts != 0 {
		claims.Expiry = jwt.NewNumericDate(time.Now().Add(lasts))
	}
	signer := servertest.Must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: a.key, KeyID: "one"}}, nil))(a.t)
	return servertest.Must(jwt.Signed(signer).Claims(claims).Serialize())(a.t)
}
