package identity_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestMain(m *testing.M) { pgtest.Main(m) }

type claims = map[string]any

func newKey(t *testing.T) *ecdsa.PrivateKey {
	return Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
}

// sign lays changes over some claims, where nil takes one out.
func sign(t *testing.T, key jose.SigningKey, options *jose.SignerOptions, all claims, changes ...claims) string {
	for _, change := range changes {
		maps.Copy(all, change)
	}
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	return Must(jwt.Signed(Must(jose.NewSigner(key, options))(t)).Claims(all).Serialize())(t)
}

func in(span time.Duration) int64 { return time.Now().Add(span).Unix() }

// issuer is a provider that signs whatever a test likes, as no real one would.
type issuer struct {
	*httptest.Server
	t       *testing.T
	key     atomic.Pointer[jose.JSONWebKey]
	fetches atomic.Int64
	down    atomic.Bool
	// pairwise has it describe itself as Entra does.
	pairwise atomic.Bool
	// exchange is its token endpoint.
	exchange atomic.Pointer[http.HandlerFunc]
}

func newIssuer(t *testing.T) *issuer {
	i := &issuer{t: t}
	i.rotate()
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			i.exchange.Load().ServeHTTP(w, r)
			return
		} else if r.URL.Path != "/keys" {
			i.fetches.Add(1)
		}
		if i.down.Load() {
			w.WriteHeader(http.StatusBadGateway)
		}
		base, subjects := "http://"+r.Host, "public"
		if i.pairwise.Load() {
			subjects = "pairwise"
		}
		_ = json.NewEncoder(w).Encode(claims{
			"issuer": base, "jwks_uri": base + "/keys", "keys": []any{claims{"kty": "novel"}, i.key.Load().Public()},
			"subject_types_supported": []string{subjects}, "scopes_supported": []string{"openid", "profile"},
			"authorization_endpoint": base + "/authorize", "token_endpoint": base + "/token", "authorization_response_iss_parameter_supported": true,
		})
	}))
	t.Cleanup(i.Close)
	return i
}

func (i *issuer) rotate() { i.key.Store(&jose.JSONWebKey{Key: newKey(i.t), KeyID: rand.Text()}) }

func (i *issuer) usual(audience string) claims {
	return claims{
		"iss": i.URL, "sub": "u1", "aud": audience, "client_id": "editor", "groups": []string{"finance"},
		"jti": rand.Text(), "iat": in(-time.Minute), "exp": in(30 * time.Minute),
	}
}

func (i *issuer) token(audience string, changes ...claims) string {
	return sign(i.t, jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, nil, i.usual(audience), changes...)
}

const trusting = `
identity:
  urls: {agent: "AGENT", operator: "OPERATOR", worker: "WORKER"}
  exchange: {actions: [pay, note], ttl: 1h, max_amount: 900 GBP, depth: 2, constraints: [{actions: pay, arg: account, match: "GB-*"}]}
  providers:
    - issuer: ISSUER
      for: [operators, requestors, actors]
      operator_clients: [editor, console]
      roles: {claim: groups, map: {finance: controller, platform: admin}}
`

// site is a server that trusts an issuer.
type site struct {
	*Site
	*issuer
	t *testing.T
}

func start(t *testing.T, config server.Config) site {
	s := site{Start(t, config), newIssuer(t), t}
	s.trust(Release + trusting)
	return s
}

func (s site) trust(release string, oldnew ...string) {
	s.t.Helper()
	release = strings.NewReplacer(oldnew...).Replace(release)
	s.Rewrite(strings.NewReplacer("AGENT", s.URLs.Agent, "OPERATOR", s.URLs.Operator, "WORKER", s.URLs.Worker, "ISSUER", s.URL).Replace(release))
	Must(s.Reload(s.t.Context()))(s.t)
}

func (s site) person(changes ...claims) client.Operator {
	return client.Operator{URL: s.URLs.Operator, Token: s.token(s.URLs.Operator, changes...)}
}

func (s site) subject(changes ...claims) string { return s.token(s.URLs.Agent, changes...) }

func (s site) agent(token string) client.Agent { return client.Agent{URL: s.URLs.Agent, Token: token} }

// named hides the issuer's port.
func (s site) named(v any) string { return strings.ReplaceAll(fmt.Sprint(v), s.URL, "ISSUER") }

func (s site) grants() []api.Grant {
	return Must(s.Admin.Grants(s.t.Context(), client.Page{}))(s.t).Grants
}

func (s site) log() string {
	return string(Must(os.ReadFile(filepath.Join(s.Config.Data, "log")))(s.t))
}

// logged checks the cause of the last refusal.
func (s site) logged(cause string) {
	s.t.Helper()
	log := s.log()
	if last := log[max(strings.LastIndex(log, "a credential was refused"), 0):]; !strings.Contains(last, cause) {
		s.t.Errorf("the log does not say %q: %s", cause, last)
	}
}

// refused checks that a call got the one reply that every bad credential gets.
func (s site) refused(cause string) func(any, error) {
	return func(_ any, err error) {
		s.t.Helper()
		if p, is := errors.AsType[*api.Problem](err); !is || p.Status != http.StatusUnauthorized || !strings.HasSuffix(p.Detail, "and this is not one") {
			s.t.Errorf("for %q: got %v, want a plain 401", cause, err)
		}
		s.logged(cause)
	}
}

const notAccepted = "invalid_request: the subject token or the actor is not accepted"

func failure(_ any, err error) error { return err }

type answer struct {
	status int
	header http.Header
	body   string
}

// send takes headers as names and values in turn.
func send(t *testing.T, method, url, body string, headers ...string) answer {
	request := Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))(t)
	for n := 0; n < len(headers); n += 2 {
		request.Header.Add(headers[n], headers[n+1])
	}
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	defer response.Body.Close()
	return answer{response.StatusCode, response.Header, string(Must(io.ReadAll(response.Body))(t))}
}
