package verify

import (
	"context"
	"crypto/ed25519"
	"crypto/rsa"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/internal/release/identity"
)

// Limits on fetching and caching a provider's keys.
const (
	// KeySetTTL is how long a key set is cached, and so how long a withdrawn key stays valid.
	KeySetTTL = 10 * time.Minute
	// MinRefreshInterval rate limits fetches, since anyone can send a token with an unknown key.
	MinRefreshInterval = 10 * time.Second
	// MaxDocumentSize limits the discovery document and the key set, in bytes each.
	MaxDocumentSize = 1 << 20
	// fetchTimeout covers the discovery document and the key set together.
	fetchTimeout = 5 * time.Second
	minRSABits   = 2048
)

// keyCache caches one provider's discovery document and key set. A token with a cached key never
// waits for a fetch.
//
// The go-oidc library is not a substitute. Its key cache never expires a withdrawn key, fetches
// again for every bad signature, and accepts short RSA keys and encryption keys. Its discovery
// follows redirects, reads a response of any size, and accepts JSON with duplicate names.
type keyCache struct {
	issuer  string
	current atomic.Pointer[keySet]

	mu          sync.Mutex // held during a fetch
	lastAttempt time.Time
	lastErr     error
}

type keySet struct {
	keys      []jose.JSONWebKey
	metadata  providerMetadata
	fetchedAt time.Time
}

// providerMetadata is the part of an OpenID Connect discovery document that is used here.
type providerMetadata struct {
	Issuer       string   `json:"issuer"`
	JWKSURL      string   `json:"jwks_uri"`
	AuthURL      string   `json:"authorization_endpoint"`
	TokenURL     string   `json:"token_endpoint"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported"`
	SubjectTypes []string `json:"subject_types_supported"`
	Scopes       []string `json:"scopes_supported"`
	SendsIssuer  bool     `json:"authorization_response_iss_parameter_supported"`
}

func (s *keySet) isFresh(now time.Time) bool { return s != nil && now.Sub(s.fetchedAt) < KeySetTTL }

// matchingKeys returns the unexpired keys that match a token's kid and alg.
func (s *keySet) matchingKeys(h jose.Header, now time.Time) []jose.JSONWebKey {
	if !s.isFresh(now) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.keys), func(k jose.JSONWebKey) bool {
		return h.KeyID != "" && k.KeyID != h.KeyID || k.Algorithm != "" && k.Algorithm != h.Algorithm
	})
}

// find returns the keys that match a token's header. It refreshes the cache if there are none.
func (c *keyCache) find(ctx context.Context, h jose.Header, now time.Time) ([]jose.JSONWebKey, error) {
	if keys := c.current.Load().matchingKeys(h, now); len(keys) > 0 {
		return keys, nil
	}
	err := c.refresh(ctx, now)
	if keys := c.current.Load().matchingKeys(h, now); len(keys) > 0 {
		return keys, nil
	}
	if err != nil {
		return nil, fmt.Errorf("the key set of %s cannot be fetched: %.500w", c.issuer, err)
	}
	return nil, fmt.Errorf("%s has no key %.100q for %s", c.issuer, h.KeyID, h.Algorithm)
}

func (c *keyCache) metadata(ctx context.Context, now time.Time) (*providerMetadata, error) {
	if !c.current.Load().isFresh(now) {
		if err := c.refresh(ctx, now); err != nil {
			return nil, fmt.Errorf("the discovery document of %s cannot be fetched: %.500w", c.issuer, err)
		}
	}
	return &c.current.Load().metadata, nil
}

// refresh fetches the key set, at most once per [MinRefreshInterval]. It returns the error of the
// latest attempt.
func (c *keyCache) refresh(ctx context.Context, now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.lastAttempt) < MinRefreshInterval {
		return c.lastErr
	}
	// A caller that disconnects must not cancel the fetch that others are waiting for.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), fetchTimeout)
	defer cancel()
	set, err := fetchKeySet(ctx, c.issuer)
	c.lastAttempt = now
	c.lastErr = err
	if err != nil {
		return err
	}
	set.fetchedAt = now
	c.current.Store(set)
	return nil
}

func fetchKeySet(ctx context.Context, issuer string) (*keySet, error) {
	set := &keySet{}
	discoveryURL := strings.TrimSuffix(issuer, "/") + "/.well-known/openid-configuration"
	if err := fetchJSON(ctx, discoveryURL, &set.metadata); err != nil {
		return nil, err
	}
	if set.metadata.Issuer != issuer {
		return nil, fmt.Errorf("its discovery document names the issuer %.200q", set.metadata.Issuer)
	}
	var document struct {
		Keys []jsontext.Value `json:"keys"`
	}
	if err := fetchJSON(ctx, set.metadata.JWKSURL, &document); err != nil {
		return nil, err
	}
	for _, raw := range document.Keys {
		var key jose.JSONWebKey
		err := key.UnmarshalJSON(raw) // a key that cannot be parsed does not invalidate the others
		if err == nil && isStrongPublicKey(&key) && (key.Use == "" || key.Use == "sig") {
			set.keys = append(set.keys, key)
		}
	}
	return set, nil
}

var noRedirectClient = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// fetchJSON accepts only a secure URL, the status 200, and a body of up to [MaxDocumentSize].
func fetchJSON(ctx context.Context, address string, into any) error {
	if _, err := identity.ParseSecureURL(address); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := noRedirectClient.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s returned status %d", address, response.StatusCode)
	}
	if err := json.UnmarshalRead(io.LimitReader(response.Body, MaxDocumentSize), into); err != nil {
		return fmt.Errorf("%s did not return valid JSON of up to %d MiB: %w", address, MaxDocumentSize>>20, err)
	}
	return nil
}

func isStrongPublicKey(key *jose.JSONWebKey) bool {
	rsaKey, isRSA := key.Key.(*rsa.PublicKey)
	return key.Valid() && key.IsPublic() && (!isRSA || rsaKey.N.BitLen() >= minRSABits)
}

// algEd25519 is the newer name for EdDSA with Ed25519. Clients send it, but go-jose lacks it.
const algEd25519 = jose.SignatureAlgorithm("Ed25519")

// ed25519Verifier is a [jose.OpaqueVerifier] that accepts both names of the algorithm.
type ed25519Verifier ed25519.PublicKey

func (k ed25519Verifier) VerifyPayload(payload, signature []byte, algorithm jose.SignatureAlgorithm) error {
	if algorithm != algEd25519 && algorithm != jose.EdDSA || !ed25519.Verify(ed25519.PublicKey(k), payload, signature) {
		return jose.ErrCryptoFailure
	}
	return nil
}

// verificationKey converts a key to the form in which go-jose checks a signature with it.
func verificationKey(key *jose.JSONWebKey) any {
	if public, ok := key.Key.(ed25519.PublicKey); ok {
		return ed25519Verifier(public)
	}
	return key.Key
}
