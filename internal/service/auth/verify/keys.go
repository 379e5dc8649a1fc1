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

// Limits on a provider's keys.
const (
	// KeySetTTL is how long a key set is trusted, and so how long a key outlives its withdrawal.
	KeySetTTL = 10 * time.Minute
	// MinRefreshInterval is the least time between two fetches, since a stranger can name any key.
	MinRefreshInterval = 10 * time.Second
	// FetchTimeout is for the discovery document and the key set together, and MaxDocumentSize the size of each.
	FetchTimeout    = 5 * time.Second
	MaxDocumentSize = 1 << 20
	// MinRSABits is the size of the smallest RSA key.
	MinRSABits = 2048
)

// keyCache is one provider's key set. A token with a known key never waits for a fetch.
type keyCache struct {
	current atomic.Pointer[keySet]

	mu          sync.Mutex
	lastAttempt time.Time
	lastErr     error
}

type keySet struct {
	keys      []jose.JSONWebKey
	fetchedAt time.Time
	providerMetadata
}

// providerMetadata is what a provider says of itself.
type providerMetadata struct {
	Issuer       string   `json:"issuer"`
	Keys         string   `json:"jwks_uri"`
	Authorize    string   `json:"authorization_endpoint"`
	Token        string   `json:"token_endpoint"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported"`
	SubjectTypes []string `json:"subject_types_supported"`
	Scopes       []string `json:"scopes_supported"`
	SendsIssuer  bool     `json:"authorization_response_iss_parameter_supported"`
}

func (s *keySet) isFresh(now time.Time) bool { return s != nil && now.Sub(s.fetchedAt) < KeySetTTL }

// matchingKeys lists the keys that may have signed under a header.
func (s *keySet) matchingKeys(h jose.Header, now time.Time) []jose.JSONWebKey {
	if !s.isFresh(now) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.keys), func(k jose.JSONWebKey) bool {
		return h.KeyID != "" && k.KeyID != h.KeyID || k.Algorithm != "" && k.Algorithm != h.Algorithm
	})
}

func (c *keyCache) find(ctx context.Context, issuer string, h jose.Header, now time.Time) ([]jose.JSONWebKey, error) {
	if keys := c.current.Load().matchingKeys(h, now); len(keys) > 0 {
		return keys, nil
	}
	failure := c.refresh(ctx, issuer, now)
	if keys := c.current.Load().matchingKeys(h, now); len(keys) > 0 {
		return keys, nil
	} else if failure != nil {
		return nil, fmt.Errorf("the key set of %s cannot be fetched: %w", issuer, failure)
	}
	return nil, fmt.Errorf("%s has no key %.100q for %s", issuer, h.KeyID, h.Algorithm)
}

func (c *keyCache) discover(ctx context.Context, issuer string, now time.Time) (*providerMetadata, error) {
	if !c.current.Load().isFresh(now) {
		if err := c.refresh(ctx, issuer, now); err != nil {
			return nil, fmt.Errorf("the discovery document of %s cannot be fetched: %w", issuer, err)
		}
	}
	return &c.current.Load().providerMetadata, nil
}

// refresh fetches unless that has just been tried, and gives the outcome of the last try.
func (c *keyCache) refresh(ctx context.Context, issuer string, now time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.lastAttempt) >= MinRefreshInterval {
		set := &keySet{fetchedAt: now}
		// A caller who leaves must not spend the one fetch that others wait for.
		set.keys, c.lastErr = fetchKeys(context.WithoutCancel(ctx), issuer, &set.providerMetadata)
		if c.lastErr == nil {
			c.current.Store(set)
		}
		c.lastAttempt = now
	}
	return c.lastErr
}

func fetchKeys(ctx context.Context, issuer string, discovery *providerMetadata) (keys []jose.JSONWebKey, err error) {
	ctx, cancel := context.WithTimeout(ctx, FetchTimeout)
	defer cancel()
	if err := fetchJSON(ctx, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration", discovery); err != nil {
		return nil, err
	} else if discovery.Issuer != issuer {
		return nil, fmt.Errorf("its discovery document names the issuer %.200q", discovery.Issuer)
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	err = fetchJSON(ctx, discovery.Keys, &set)
	for _, raw := range set.Keys { // a key of a kind that is not known here must not spoil the others
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && isStrongPublicKey(&key) && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, key)
		}
	}
	return keys, err
}

func isStrongPublicKey(key *jose.JSONWebKey) bool {
	weak, isRSA := key.Key.(*rsa.PublicKey)
	return key.Valid() && key.IsPublic() && (!isRSA || weak.N.BitLen() >= MinRSABits)
}

var noRedirectClient = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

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
		return fmt.Errorf("%s answers with the status %d", address, response.StatusCode)
	} else if err := json.UnmarshalRead(io.LimitReader(response.Body, MaxDocumentSize), into); err != nil {
		return fmt.Errorf("%s is not JSON of up to %d MiB: %w", address, MaxDocumentSize>>20, err)
	}
	return nil
}

// algEd25519 is the newer name of EdDSA on the usual curve. Clients send it, and go-jose does not know it.
const algEd25519 = jose.SignatureAlgorithm("Ed25519")

type ed25519Verifier ed25519.PublicKey

func (k ed25519Verifier) VerifyPayload(payload, signature []byte, algorithm jose.SignatureAlgorithm) error {
	if algorithm != algEd25519 && algorithm != jose.EdDSA || !ed25519.Verify(ed25519.PublicKey(k), payload, signature) {
		return jose.ErrCryptoFailure
	}
	return nil
}

// verificationKey is a sound key in the form that checks a signature.
func verificationKey(key *jose.JSONWebKey) any {
	if public, is := key.Key.(ed25519.PublicKey); is {
		return ed25519Verifier(public)
	}
	return key.Key
}
