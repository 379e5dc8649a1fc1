package identity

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
)

// Limits on a provider's keys.
const (
	// KeysFor is how long a key set is trusted, and so how long a key outlives its withdrawal.
	KeysFor = 10 * time.Minute
	// RefetchAfter is the least time between two fetches, since a stranger can name any key.
	RefetchAfter = 10 * time.Second
	// FetchTimeout is for the discovery document and the key set together, and MaxDocument the size of each.
	FetchTimeout = 5 * time.Second
	MaxDocument  = 1 << 20
	// MinRSABits is the size of the smallest RSA key.
	MinRSABits = 2048
)

// keyCache is one provider's key set. A token with a known key never waits for a fetch.
type keyCache struct {
	held atomic.Pointer[keySet]

	fetching sync.Mutex
	tried    time.Time
	failure  error
}

type keySet struct {
	keys    []jose.JSONWebKey
	fetched time.Time
	discovery
}

// discovery is what a provider says of itself.
type discovery struct {
	Issuer       string   `json:"issuer"`
	Keys         string   `json:"jwks_uri"`
	Authorize    string   `json:"authorization_endpoint"`
	Token        string   `json:"token_endpoint"`
	AuthMethods  []string `json:"token_endpoint_auth_methods_supported"`
	SubjectTypes []string `json:"subject_types_supported"`
	Scopes       []string `json:"scopes_supported"`
	NamesItself  bool     `json:"authorization_response_iss_parameter_supported"`
}

func (s *keySet) fresh(now time.Time) bool { return s != nil && now.Sub(s.fetched) < KeysFor }

// fitting lists the keys that may have signed under a header.
func (s *keySet) fitting(h jose.Header, now time.Time) []jose.JSONWebKey {
	if !s.fresh(now) {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.keys), func(k jose.JSONWebKey) bool {
		return h.KeyID != "" && k.KeyID != h.KeyID || k.Algorithm != "" && k.Algorithm != h.Algorithm
	})
}

func (c *keyCache) find(ctx context.Context, issuer string, h jose.Header, now time.Time) ([]jose.JSONWebKey, error) {
	if keys := c.held.Load().fitting(h, now); len(keys) > 0 {
		return keys, nil
	}
	failure := c.refetch(ctx, issuer, now)
	if keys := c.held.Load().fitting(h, now); len(keys) > 0 {
		return keys, nil
	} else if failure != nil {
		return nil, fmt.Errorf("the key set of %s cannot be fetched: %w", issuer, failure)
	}
	return nil, fmt.Errorf("%s has no key %.100q for %s", issuer, h.KeyID, h.Algorithm)
}

func (c *keyCache) discover(ctx context.Context, issuer string, now time.Time) (*discovery, error) {
	if !c.held.Load().fresh(now) {
		if err := c.refetch(ctx, issuer, now); err != nil {
			return nil, fmt.Errorf("the discovery document of %s cannot be fetched: %w", issuer, err)
		}
	}
	return &c.held.Load().discovery, nil
}

// refetch fetches unless that has just been tried, and gives the outcome of the last try.
func (c *keyCache) refetch(ctx context.Context, issuer string, now time.Time) error {
	c.fetching.Lock()
	defer c.fetching.Unlock()
	if now.Sub(c.tried) >= RefetchAfter {
		set := &keySet{fetched: now}
		// A caller who leaves must not spend the one fetch that others wait for.
		if set.keys, c.failure = fetchKeys(context.WithoutCancel(ctx), issuer, &set.discovery); c.failure == nil {
			c.held.Store(set)
		}
		c.tried = now
	}
	return c.failure
}

func fetchKeys(ctx context.Context, issuer string, discovery *discovery) (keys []jose.JSONWebKey, err error) {
	ctx, cancel := context.WithTimeout(ctx, FetchTimeout)
	defer cancel()
	if err := fetch(ctx, strings.TrimSuffix(issuer, "/")+"/.well-known/openid-configuration", discovery); err != nil {
		return nil, err
	} else if discovery.Issuer != issuer {
		return nil, fmt.Errorf("its discovery document names the issuer %.200q", discovery.Issuer)
	}
	var set struct {
		Keys []jsontext.Value `json:"keys"`
	}
	err = fetch(ctx, discovery.Keys, &set)
	for _, raw := range set.Keys { // a key of a kind that is not known here must not spoil the others
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && sound(&key) && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, key)
		}
	}
	return keys, err
}

func sound(key *jose.JSONWebKey) bool {
	weak, isRSA := key.Key.(*rsa.PublicKey)
	return key.Valid() && key.IsPublic() && (!isRSA || weak.N.BitLen() >= MinRSABits)
}

var direct = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

func fetch(ctx context.Context, address string, into any) error {
	if _, err := secure(address); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return err
	}
	response, err := direct.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers with the status %d", address, response.StatusCode)
	} else if err := json.UnmarshalRead(io.LimitReader(response.Body, MaxDocument), into); err != nil {
		return fmt.Errorf("%s is not JSON of up to %d MiB: %w", address, MaxDocument>>20, err)
	}
	return nil
}

// edwards is the newer name of EdDSA on the usual curve. Clients send it, and go-jose does not know it.
const edwards = jose.SignatureAlgorithm("Ed25519")

type edwardsKey ed25519.PublicKey

func (k edwardsKey) VerifyPayload(payload, signature []byte, algorithm jose.SignatureAlgorithm) error {
	if algorithm != edwards && algorithm != jose.EdDSA || !ed25519.Verify(ed25519.PublicKey(k), payload, signature) {
		return jose.ErrCryptoFailure
	}
	return nil
}

// verifier is a sound key in the form that checks a signature.
func verifier(key *jose.JSONWebKey) any {
	if public, is := key.Key.(ed25519.PublicKey); is {
		return edwardsKey(public)
	}
	return key.Key
}
