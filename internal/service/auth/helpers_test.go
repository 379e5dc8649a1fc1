package auth_test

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

func TestMain(m *testing.M) { pgtest.MainParallel(m) }

type claims = map[string]any

func newKey(t *testing.T) *ecdsa.PrivateKey {
	return Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))(t)
}

// sign signs the claims after applying the changes. A nil value deletes a claim.
func sign(t *testing.T, key jose.SigningKey, options *jose.SignerOptions, all claims, changes ...claims) string {
	for _, change := range changes {
		maps.Copy(all, change)
	}
	maps.DeleteFunc(all, func(_ string, v any) bool { return v == nil })
	return Must(jwt.Signed(Must(jose.NewSigner(key, options))(t)).Claims(all).Serialize())(t)
}

func unixIn(span time.Duration) int64 { return time.Now().Add(span).Unix() }

// fakeIssuer is an OpenID provider that signs any claims, including invalid ones.
type fakeIssuer struct {
	*httptest.Server
	t       *testing.T
	key     atomic.Pointer[jose.JSONWebKey]
	fetches atomic.Int64
	down    atomic.Bool
	// pairwise makes its discovery document look like Entra's.
	pairwise      atomic.Bool
	tokenEndpoint atomic.Pointer[http.HandlerFunc]
}

func newIssuer(t *testing.T) *fakeIssuer {
	i := &fakeIssuer{t: t}
	i.rotate()
	i.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/token" {
			i.tokenEndpoint.Load().ServeHTTP(w, r)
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

func (i *fakeIssuer) rotate() { i.key.Store(&jose.JSONWebKey{Key: newKey(i.t), KeyID: rand.Text()}) }

func (i *fakeIssuer) defaultClaims(audience string) claims {
	return claims{
		"iss": i.URL, "sub": "u1", "aud": audience, "client_id": "editor", "groups": []string{"finance"},
		"jti": rand.Text(), "iat": unixIn(-time.Minute), "exp": unixIn(30 * time.Minute),
	}
}

func (i *fakeIssuer) token(audience string, changes ...claims) string {
	return sign(i.t, jose.SigningKey{Algorithm: jose.ES256, Key: i.key.Load()}, nil, i.defaultClaims(audience), changes...)
}

const identitySection = `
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
	*fakeIssuer
	t *testing.T
}

func start(t *testing.T, config server.Config) site {
	s := site{Start(t, config), newIssuer(t), t}
	s.reloadWith(Release + identitySection)
	return s
}

func (s site) reloadWith(release string, oldnew ...string) {
	s.t.Helper()
	release = strings.NewReplacer(oldnew...).Replace(release)
	s.Rewrite(strings.NewReplacer("AGENT", s.URLs.Agent, "OPERATOR", s.URLs.Operator, "WORKER", s.URLs.Worker, "ISSUER", s.URL).Replace(release))
	Must(s.Reload(s.t.Context()))(s.t)
}

func (s site) person(changes ...claims) client.Operator {
	return client.Operator{URL: s.URLs.Operator, Token: s.token(s.URLs.Operator, changes...)}
}

func (s site) subjectToken(changes ...claims) string { return s.token(s.URLs.Agent, changes...) }

func (s site) agent(token string) client.Agent { return client.Agent{URL: s.URLs.Agent, Token: token} }

// maskIssuer replaces the issuer's URL, whose port varies, with ISSUER.
func (s site) maskIssuer(v any) string { return strings.ReplaceAll(fmt.Sprint(v), s.URL, "ISSUER") }

func (s site) grants() []api.Grant {
	return Must(s.Admin.Grants(s.t.Context(), client.Page{}))(s.t).Grants
}

func (s site) log() string {
	return string(Must(os.ReadFile(filepath.Join(s.Config.Data, "log")))(s.t))
}

// wantLogged checks the logged cause of the last rejected credential.
func (s site) wantLogged(cause string) {
	s.t.Helper()
	log := s.log()
	if last := log[max(strings.LastIndex(log, "a credential was refused"), 0):]; !strings.Contains(last, cause) {
		s.t.Errorf("the log does not say %q: %s", cause, last)
	}
}

// wantRejected checks that a call got the generic 401, and that the cause was logged.
func (s site) wantRejected(cause string) func(any, error) {
	return func(_ any, err error) {
		s.t.Helper()
		if p, is := errors.AsType[*api.Problem](err); !is || p.Status != http.StatusUnauthorized || !strings.HasSuffix(p.Detail, "has no valid one") {
			s.t.Errorf("for %q: got %v, want a plain 401", cause, err)
		}
		s.wantLogged(cause)
	}
}

const notAccepted = "invalid_request: the subject token or the actor is not accepted"

func errorOf(_ any, err error) error { return err }

type httpReply struct {
	status int
	header http.Header
	body   string
}

// send makes an HTTP request. headers alternates names and values.
func send(t *testing.T, method, url, body string, headers ...string) httpReply {
	request := Must(http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body)))(t)
	for n := 0; n < len(headers); n += 2 {
		request.Header.Add(headers[n], headers[n+1])
	}
	response, err := http.DefaultClient.Do(request)
	Check(t, err)
	defer response.Body.Close()
	return httpReply{response.StatusCode, response.Header, string(Must(io.ReadAll(response.Body))(t))}
}
