package auth_test

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/internal/release/identity"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const operatorURL = "https://people.example.com"

func configWithIssuer(t *testing.T, issuer string) *verify.Verifier {
	const section = `{urls: {operator: %q}, providers: [{issuer: %q, for: operators, roles: {claim: groups, map: {a: b}}}]}`
	return verify.NewVerifier(Must(loadIdentity(t, fmt.Sprintf(section, operatorURL, issuer)))(t).Identity)
}

func TestUnsafeDiscoveryOrKeySetIsRejected(t *testing.T) {
	i, weak := newIssuer(t), Must(rsa.GenerateKey(rand.Reader, 1024))(t)
	forEncrypting := i.key.Load().Public()
	forEncrypting.Use = "enc"
	for _, c := range []struct {
		want    string
		changes func(base string) claims
	}{
		{"<nil>", func(string) claims { return nil }},
		{"names the issuer", func(string) claims { return claims{"issuer": i.URL} }},
		{"names the issuer", func(base string) claims { return claims{"issuer": nil, "ISSUER": base} }},
		{"duplicate", func(string) claims { return claims{"pad": json.RawMessage(`{"a":1,"a":2}`)} }},
		{"must be https", func(base string) claims { return claims{"jwks_uri": "ftp" + base[4:]} }},
		{"status 302", func(base string) claims { return claims{"jwks_uri": base + "/moved"} }},
		{"up to 1 MiB", func(string) claims { return claims{"pad": strings.Repeat("x", verify.MaxDocumentSize)} }},
		{"has no key", func(string) claims { return claims{"keys": []any{forEncrypting}} }},
		{"has no key", func(string) claims {
			return claims{"keys": []any{jose.JSONWebKey{Key: weak.Public(), KeyID: forEncrypting.KeyID}}}
		}},
	} {
		provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/moved" {
				http.Redirect(w, r, "/", http.StatusFound)
				return
			}
			base := "http://" + r.Host
			document := claims{"issuer": base, "jwks_uri": base, "keys": []any{i.key.Load().Public()}}
			maps.Copy(document, c.changes(base))
			_ = json.NewEncoder(w).Encode(document)
		}))
		_, err := configWithIssuer(t, provider.URL).Verify(t.Context(), identity.Operators,
			i.token(operatorURL, claims{"iss": provider.URL}), time.Now())
		provider.Close()
		if !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("got %v, want %s", err, c.want)
		}
	}
}

func TestKeySetIsCachedAndRefreshIsRateLimited(t *testing.T) {
	i, began := newIssuer(t), time.Now()
	config := configWithIssuer(t, i.URL)
	at := func(after time.Duration, token, want string) {
		t.Helper()
		_, err := config.Verify(t.Context(), identity.Operators, token, began.Add(after))
		Want(t, want, err == nil, i.fetches.Load())
	}
	old := i.token(operatorURL)
	at(0, old, "true 1")
	i.rotate()
	rotated := i.token(operatorURL)
	at(verify.MinRefreshInterval-1, rotated, "false 1")
	at(verify.MinRefreshInterval-1, old, "true 1")
	at(verify.MinRefreshInterval, rotated, "true 2")
	at(verify.MinRefreshInterval, old, "false 2")
	i.down.Store(true)
	at(2*verify.MinRefreshInterval, old, "false 3")
	stale := verify.MinRefreshInterval + verify.KeySetTTL
	at(stale-1, rotated, "true 3")
	at(stale, rotated, "false 4")
	i.down.Store(false)
	at(stale+1, rotated, "false 4")
	at(stale+verify.MinRefreshInterval, rotated, "true 5")
}
