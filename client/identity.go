package client

import (
	"context"
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/cryptosigner"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/doorsill/doorsill/api"
)

// Key is a DPoP key (RFC 9449). A token that is bound to it is of no use without it.
type Key struct {
	// Thumbprint names it, as in [api.NewGrant].
	Thumbprint string
	signer     jose.Signer
}

// NewKey takes an ECDSA, Ed25519 or RSA key, which may be kept in hardware.
func NewKey(private crypto.Signer) (*Key, error) {
	var algorithm jose.SignatureAlgorithm
	switch public := private.Public().(type) {
	case *ecdsa.PublicKey:
		algorithm = map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[public.Params().BitSize]
	case ed25519.PublicKey:
		algorithm = jose.EdDSA
	case *rsa.PublicKey:
		algorithm = jose.PS256
	}
	thumbprint, err := (&jose.JSONWebKey{Key: private.Public()}).Thumbprint(crypto.SHA256)
	if err != nil {
		return nil, err
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: cryptosigner.Opaque(private)}, (&jose.SignerOptions{EmbedJWK: true}).WithType("dpop+jwt"))
	if err != nil {
		return nil, err
	}
	return &Key{base64.RawURLEncoding.EncodeToString(thumbprint), signer}, nil
}

// Proof is the DPoP header of one request. The address has no query, and the token may be empty.
func (k *Key) Proof(method, address, token string) (string, error) {
	claims := map[string]any{"jti": rand.Text(), "iat": time.Now().Unix(), "htm": method, "htu": address}
	if sum := sha256.Sum256([]byte(token)); token != "" {
		claims["ath"] = base64.RawURLEncoding.EncodeToString(sum[:])
	}
	return jwt.Signed(k.signer).Claims(claims).Serialize()
}

// SVIDSource gives a JWT SVID for the door's URL. It is asked for each request, since one lasts only minutes.
type SVIDSource interface {
	SVID() (string, error)
}

// SVIDFile is the path of a file that is kept supplied with one.
type SVIDFile string

// SVID reads the file.
func (f SVIDFile) SVID() (string, error) {
	read, err := os.ReadFile(string(f))
	token := strings.TrimSpace(string(read))
	if err == nil && token == "" { // as it is while it is being written
		err = fmt.Errorf("%s holds no SVID", f)
	}
	return token, err
}

// identify puts the door's credentials on a request.
func (d Door) identify(r *http.Request) error {
	scheme := "Bearer "
	if d.Key != nil {
		proof, err := d.Key.Proof(r.Method, r.URL.Scheme+"://"+r.URL.Host+r.URL.EscapedPath(), d.Token)
		if err != nil {
			return err
		}
		scheme = "DPoP "
		r.Header.Set("DPoP", proof)
	}
	if d.Token != "" {
		r.Header.Set("Authorization", scheme+d.Token)
	}
	if d.SVID == nil {
		return nil
	}
	svid, err := d.SVID.SVID()
	r.Header.Set(api.SVIDHeader, svid)
	return err
}

const tokenPath = "/oauth/token"

// Exchange asks for a grant in return for other tokens (RFC 8693).
type Exchange struct {
	// Subject is the requestor's token from a provider, or a grant's token.
	Subject string
	// Actor is the agent's token from a provider, or its JWT SVID. It may be empty.
	Actor string
	// Terms and TTL narrow the grant. What they leave out is as wide as is allowed.
	Terms api.Terms
	TTL   time.Duration
}

// Exchange needs no Token. The one that it gets is bound to Key, if there is one. A refusal is an [*api.OAuthError].
func (a Agent) Exchange(ctx context.Context, e Exchange) (api.Exchanged, error) {
	details, err := json.Marshal([]api.AuthorizationDetail{{Type: api.GrantDetail, Terms: e.Terms, TTL: api.Duration(e.TTL)}})
	if err != nil {
		return api.Exchanged{}, err
	}
	form := url.Values{"grant_type": {api.TokenExchange}, "subject_token": {e.Subject}, "subject_token_type": {api.AccessToken}, "authorization_details": {string(details)}}
	a.Token = ""
	if e.Actor != "" {
		form["actor_token"], form["actor_token_type"] = []string{e.Actor}, []string{api.JWT}
	}
	return call[api.Exchanged](ctx, Door(a), post(tokenPath, form))
}
