package identity_test

import (
	"crypto"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/sha256"
	"encoding/base64"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func (s site) holding(private crypto.Signer, token string) client.Agent {
	return client.Agent{URL: s.URLs.Agent, Token: token, Key: Must(client.NewKey(private))(s.t)}
}

func TestEachPartOfAProofIsChecked(t *testing.T) {
	s, key := start(t, server.Config{}), newKey(t)
	made := Must(s.holding(key, "").Exchange(t.Context(), client.Exchange{Subject: s.subject()}))(t)
	address, covered := s.URLs.Agent+"/v0/intents", sha256.Sum256([]byte(made.AccessToken))
	embedding := func() *jose.SignerOptions { return &jose.SignerOptions{EmbedJWK: true} }
	signed := func(key any, options *jose.SignerOptions, changes claims) []string {
		usual := claims{"jti": rand.Text(), "iat": in(0), "htm": "GET", "htu": address, "ath": base64.RawURLEncoding.EncodeToString(covered[:])}
		return []string{"DPoP", sign(t, jose.SigningKey{Algorithm: jose.ES256, Key: key}, options, usual, changes)}
	}
	proof := func(changes claims) []string { return signed(key, embedding().WithType("dpop+jwt"), changes) }
	naming := func(jwk any) *jose.SignerOptions {
		return new(jose.SignerOptions).WithType("dpop+jwt").WithHeader("jwk", jose.JSONWebKey{Key: jwk})
	}
	ask := func(headers []string) answer {
		return send(t, "GET", address+"?limit=1", "", append(headers, "Authorization", "DPoP "+made.AccessToken)...)
	}
	used := proof(claims{"htu": "HTTP" + address[4:] + "?other#part", "iat": in(-50 * time.Second)})
	Want(t, "DPoP 200", made.TokenType, ask(used).status)
	for _, c := range []struct {
		cause   string
		headers []string
	}{
		{"used before", used}, {"has 0 DPoP", nil}, {"has 2 DPoP", slices.Concat(proof(nil), proof(nil))},
		{"no jti", proof(claims{"jti": nil})}, {"for the method", proof(claims{"htm": "POST"})}, {"larger than", proof(claims{"jti": strings.Repeat("x", 4096)})},
		{"is not for \\\"http", proof(claims{"htu": s.URLs.Agent + "/v0/actions"})}, {"not for this token", proof(claims{"ath": nil})},
		{"is not for \\\"http", proof(claims{"htu": s.URLs.Operator + "/v0/intents"})}, {"not for this token", proof(claims{"ath": "other"})},
		{"not made within", proof(claims{"iat": in(-70 * time.Second)})}, {"the type dpop+jwt", signed(key, embedding(), nil)},
		{"not made within", proof(claims{"iat": in(70 * time.Second)})}, {"bound to a key that", signed(newKey(t), embedding().WithType("dpop+jwt"), nil)},
		{"not made within", proof(claims{"iat": nil})}, {"not signed by", signed(newKey(t), naming(key.Public()), nil)}, {"well-formed", signed(key, naming(key), nil)},
	} {
		reply := ask(c.headers)
		Want(t, "401 true", reply.status, strings.HasSuffix(reply.header.Values("WWW-Authenticate")[1], `error="invalid_token"`))
		s.logged(c.cause)
	}
	s.refused("came as Bearer")(s.agent(made.AccessToken).Actions(t.Context()))
	s.refused("is not bound")(s.holding(key, s.Agent.Token).Actions(t.Context()))
}

func TestNoChildShedsABinding(t *testing.T) {
	s, ctx, key := start(t, server.Config{}), t.Context(), Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	another := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	bound := claims{"cnf": claims{"jkt": s.holding(key, "").Key.Thumbprint}}
	holder := s.holding(key, s.subject(bound))
	child := Must(holder.Delegate(ctx, api.NewGrant{Terms: api.Terms{Agent: "agent:helper"}}))(t).Token
	exchanged := Must(holder.Exchange(ctx, client.Exchange{Subject: child}))(t).AccessToken
	for _, token := range []string{holder.Token, child, exchanged} {
		Must(s.holding(key, token).Actions(ctx))(t)
		for _, thief := range []client.Agent{s.agent(token), s.holding(another, token)} {
			Want(t, "401 "+notAccepted, Status(thief.Delegate(ctx, api.NewGrant{Terms: api.Terms{Agent: "agent:x"}})), failure(thief.Exchange(ctx, client.Exchange{Subject: token})))
		}
	}
	Want(t, notAccepted, failure(s.agent("").Exchange(ctx, client.Exchange{Subject: s.subject(), Actor: holder.Token})))

	handed := Must(holder.Delegate(ctx, api.NewGrant{Terms: api.Terms{Agent: "agent:helper"}, Key: s.holding(another, "").Key.Thumbprint}))(t).Token
	Want(t, "<nil> 401", failure(s.holding(another, handed).Actions(ctx)), Status(s.holding(key, handed).Actions(ctx)))

	person := s.person(bound)
	s.refused("came as Bearer")(person.People(ctx))
	person.Key = holder.Key
	Must(person.People(ctx))(t)
}

func TestAProofIsTakenOnceAcrossReplicasAndLaterForgotten(t *testing.T) {
	s := site{Start(t, server.Config{Database: pgtest.Database(t)}), newIssuer(t), t}
	doors, db := []string{s.URLs.Agent, s.Replica().URLs.Agent}, s.SQL()
	s.trust(Release + trusting)
	Must(db.Exec(`INSERT INTO proofs (id, ends_at) VALUES ('old', 1)`))(t)
	key := s.holding(newKey(t), "").Key
	token := s.subject(claims{"cnf": claims{"jkt": key.Thumbprint}})
	proof := Must(key.Proof("GET", doors[0]+"/v0/actions", token))(t)
	statuses := make([]int, 8)
	var racers sync.WaitGroup
	for n := range statuses {
		racers.Go(func() {
			statuses[n] = send(t, "GET", doors[n%2]+"/v0/actions", "", "Authorization", "DPoP "+token, "DPoP", proof).status
		})
	}
	racers.Wait()
	Want(t, "[200 401 401 401 401 401 401 401]", slices.Sorted(slices.Values(statuses)))

	// A proof names the public URL, whichever replica and Host the request reaches.
	for door, want := range map[string]string{doors[0]: "200", doors[1]: "401"} {
		Want(t, want, send(t, "GET", doors[1]+"/v0/actions", "", "Authorization", "DPoP "+token, "DPoP", Must(key.Proof("GET", door+"/v0/actions", token))(t)).status)
	}
	proof = Must(key.Proof("POST", doors[0]+"/oauth/token", ""))(t)
	Want(t, "200", s.post(url.Values{"subject_token": {token}}, "DPoP", proof).status)
	Want(t, "true", strings.Contains(s.post(url.Values{"subject_token": {token}}, "DPoP", proof).body, api.InvalidProof))
	var kept int
	Check(t, db.QueryRow(`SELECT count(*) FROM proofs`).Scan(&kept))
	Want(t, "3", kept)
}
