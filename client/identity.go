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

// Key is a DPoP key (RFC 9449). A token that is bound to the key cannot be used without it.
type Key struct {
	// Thumbprint identifies the key. Use it as the Key of an [api.NewGrant].
	Thumbprint string
	signer     jose.Signer
}

// NewKey wraps an ECDSA, Ed25519 or RSA private key, which may be stored in hardware.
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
	options := (&jose.SignerOptions{EmbedJWK: true}).WithType("dpop+jwt")
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: cryptosigner.Opaque(private)}, options)
	if err != nil {
		return nil, err
	}
	return &Key{base64.RawURLEncoding.EncodeToString(thumbprint), signer}, nil
}

// Proof returns the DPoP header for one request. The address must have no query. The token may be empty.
func (k *Key) Proof(method, address, token string) (string, error) {
	claims := map[string]any{"jti": rand.Text(), "iat": time.Now().Unix(), "htm": method, "htu": address}
	if token != "" {
		sum := sha256.Sum256([]byte(token))
		claims["ath"] = base64.RawURLEncoding.EncodeToString(sum[:])
	}
	return jwt.Signed(k.signer).Claims(claims).Serialize()
}

// SVIDSource supplies a JWT SVID whose audience is the door's URL. It is called for each request, because an SVID
// expires within minutes.
type SVIDSource interface {
	SVID() (string, error)
}

// SVIDFile is the path of a file in which another process keeps a current JWT SVID.
type SVIDFile string

// SVID reads the file.
func (f SVIDFile) SVID() (string, error) {
	read, err := os.ReadFile(string(f))
	token := strings.TrimSpace(string(read))
	if err == nil && token == "" { // the file can be empty while it is being rewritten
		err = fmt.Errorf("%s holds no SVID", f)
	}
	return token, err
}

// setCredentials adds the token, the DPoP proof and the SVID to a request.
func (d Door) setCredentials(r *http.Request) error {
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

// Exchange is a request to exchange other tokens for a grant (RFC 8693).
type Exchange struct {
	// Subject is the requestor's token from an identity provider, or a grant's token.
	Subject string
	// Actor is the agent's token from an identity provider, or its JWT SVID. It may be empty.
	Actor string
	// Terms and TTL narrow the grant. Whatever they omit is as broad as the server allows.
	Terms api.Terms
	TTL   time.Duration
}

// Exchange exchanges tokens for a grant. It ignores a.Token. If a.Key is set, the new token is bound to it. A refusal
// is an [*api.OAuthError].
func (a Agent) Exchange(ctx context.Context, e Exchange) (api.Exchanged, error) {
	details, err := json.Marshal([]api.AuthorizationDetail{{Type: api.GrantDetail, Terms: e.Terms, TTL: api.Duration(e.TTL)}})
	if err != nil {
		return api.Exchanged{}, err
	}
	form := url.Values{
		"grant_type": {api.TokenExchange}, "authorization_details": {string(details)},
		"subject_token": {e.Subject}, "subject_token_type": {api.AccessToken},
	}
	a.Token = ""
	if e.Actor != "" {
		form["actor_token"], form["actor_token_type"] = []string{e.Actor}, []string{api.JWT}
	}
	return post[api.Exchanged](ctx, a, "/oauth/token", form)
}
