package auth_test

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestInvalidTokenIsRejectedAndCauseOnlyLogged(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, server.Config{}), t.Context()
	key, encode := s.key.Load(), base64.RawURLEncoding.EncodeToString
	bad := func(audience string) map[string]string {
		public := Must(x509.MarshalPKIXPublicKey(key.Public().Key))(t)
		return map[string]string{
			"no expiry":             s.token(audience, claims{"exp": nil}),
			"no time of issue":      s.token(audience, claims{"iat": nil}),
			"expired at":            s.token(audience, claims{"exp": unixIn(-time.Second)}),
			"not valid yet":         s.token(audience, claims{"nbf": unixIn(time.Hour)}),
			"is not valid":          s.token(audience, claims{"iat": unixIn(5 * time.Minute)}),
			"its audience is":       s.token("https://elsewhere.example.com"),
			"its audience is []":    s.token(audience, claims{"aud": nil}),
			"its audience names":    s.token(audience, claims{"aud": []string{s.URLs.Agent, s.URLs.Operator}}),
			"is not a provider":     s.token(audience, claims{"iss": s.URL + "/"}),
			"no claim sub":          s.token(audience, claims{"sub": nil}),
			"more than 200":         s.token(audience, claims{"sub": strings.Repeat("u", 200)}),
			"not to a DPoP key":     s.token(audience, claims{"cnf": claims{"x5t#S256": "abc"}}),
			"claims are malformed":  s.token(audience, claims{"exp": "tomorrow"}),
			"not a well-formed JWT": "one.two.three",
			`none\" is not`:         encode([]byte(`{"alg":"none"}`)) + "." + encode(Must(json.Marshal(s.defaultClaims(audience)))(t)) + ".",
			`HS256\" is not`: sign(t,
				jose.SigningKey{Algorithm: jose.HS256, Key: jose.JSONWebKey{Key: public, KeyID: key.KeyID}}, nil, s.defaultClaims(audience)),
			"signature is invalid": sign(t,
				jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: newKey(t), KeyID: key.KeyID}}, nil, s.defaultClaims(audience)),
			"has no key": sign(t,
				jose.SigningKey{Algorithm: jose.ES256, Key: jose.JSONWebKey{Key: newKey(t), KeyID: "other"}}, nil, s.defaultClaims(audience)),
			"logout+jwt": sign(t, jose.SigningKey{Algorithm: jose.ES256, Key: key},
				new(jose.SignerOptions).WithType("logout+jwt"), s.defaultClaims(audience)),
		}
	}
	before, forPeople := s.Dump(), bad(s.URLs.Operator)
	for cause, token := range bad(s.URLs.Agent) {
		s.wantRejected(cause)(client.Operator{URL: s.URLs.Operator, Token: forPeople[cause]}.People(ctx))
		s.wantRejected(cause)(s.agent(token).Actions(ctx))
		Want(t, notAccepted, errorOf(s.agent("").Exchange(ctx, client.Exchange{Subject: token})))
		s.wantLogged(cause)
		Want(t, notAccepted, errorOf(s.agent("").Exchange(ctx, client.Exchange{Subject: s.subjectToken(), Actor: token})))
		s.wantLogged(cause)
		Want(t, "false", strings.Contains(s.log(), strings.Split(token, ".")[1]))
	}
	Want(t, "true 1", string(before) == string(s.Dump()), s.fetches.Load())
}

func TestCredentialIsRejectedAtOtherDoors(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	exchanged := Must(s.agent("").Exchange(t.Context(), client.Exchange{Subject: s.subjectToken()}))(t).AccessToken
	for token, want := range map[string]string{
		s.subjectToken(): "[200 401 401]", exchanged: "[200 401 401]", s.person().Token: "[401 200 401]", s.token(s.URLs.Worker): "[401 401 401]",
	} {
		var got []int
		for _, url := range []string{s.URLs.Agent + "/v0/actions", s.URLs.Operator + "/v0/people", s.URLs.Worker + "/v0/none"} {
			got = append(got, send(t, "GET", url, "", "Authorization", "Bearer "+token).status)
		}
		Want(t, want, got)
	}
	for _, token := range []string{s.AdminToken, s.Worker().Token, s.person().Token} {
		Want(t, notAccepted, errorOf(s.agent("").Exchange(t.Context(), client.Exchange{Subject: token})))
	}
}

func TestUnreachableProviderDoesNotAffectBuiltInTokens(t *testing.T) {
	t.Parallel()
	s := start(t, server.Config{})
	s.Close()
	s.wantRejected("cannot be fetched")(s.person().People(t.Context()))
	Want(t, "200 reported", Outcome(s.Propose(Do("note", "still here"), Patience)))
}
