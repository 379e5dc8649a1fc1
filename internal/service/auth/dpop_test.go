package auth_test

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

func (s site) agentWithKey(private crypto.Signer, token string) client.Agent {
	return client.Agent{URL: s.URLs.Agent, Token: token, Key: Must(client.NewKey(private))(s.t)}
}

func TestDPoPProofValidation(t *testing.T) {
	t.Parallel()
	s, key := start(t, server.Config{}), newKey(t)
	made := Must(s.agentWithKey(key, "").Exchange(t.Context(), client.Exchange{Subject: s.subjectToken()}))(t)
	address, covered := s.URLs.Agent+"/v0/intents", sha256.Sum256([]byte(made.AccessToken))
	embedding := func() *jose.SignerOptions { return &jose.SignerOptions{EmbedJWK: true} }
	signed := func(key any, options *jose.SignerOptions, changes claims) []string {
		usual := claims{"jti": rand.Text(), "iat": unixIn(0), "htm": "GET", "htu": address, "ath": base64.RawURLEncoding.EncodeToString(covered[:])}
		return []string{"DPoP", sign(t, jose.SigningKey{Algorithm: jose.ES256, Key: key}, options, usual, changes)}
	}
	proof := func(changes claims) []string { return signed(key, embedding().WithType("dpop+jwt"), changes) }
	naming := func(jwk any) *jose.SignerOptions {
		return new(jose.SignerOptions).WithType("dpop+jwt").WithHeader("jwk", jose.JSONWebKey{Key: jwk})
	}
	ask := func(headers []string) httpReply {
		return send(t, "GET", address+"?limit=1", "", append(headers, "Authorization", "DPoP "+made.AccessToken)...)
	}
	used := proof(claims{"htu": "HTTP" + address[4:] + "?other#part", "iat": unixIn(-50 * time.Second)})
	Want(t, "DPoP 200", made.TokenType, ask(used).status)
	for _, c := range []struct {
		cause   string
		headers []string
	}{
		{"used before", used}, {"has 0 DPoP", nil}, {"has 2 DPoP", slices.Concat(proof(nil), proof(nil))},
		{"no jti", proof(claims{"jti": nil})}, {"for the method", proof(claims{"htm": "POST"})},
		{"larger than", proof(claims{"jti": strings.Repeat("x", 4096)})},
		{"is not for \\\"http", proof(claims{"htu": s.URLs.Agent + "/v0/actions"})}, {"not for this token", proof(claims{"ath": nil})},
		{"is not for \\\"http", proof(claims{"htu": s.URLs.Operator + "/v0/intents"})}, {"not for this token", proof(claims{"ath": "other"})},
		{"not made within", proof(claims{"iat": unixIn(-70 * time.Second)})}, {"the type dpop+jwt", signed(key, embedding(), nil)},
		{"not made within", proof(claims{"iat": unixIn(70 * time.Second)})},
		{"bound to a key that", signed(newKey(t), embedding().WithType("dpop+jwt"), nil)},
		{"not made within", proof(claims{"iat": nil})}, {"not signed by", signed(newKey(t), naming(key.Public()), nil)},
		{"well-formed", signed(key, naming(key), nil)},
	} {
		reply := ask(c.headers)
		Want(t, "401 true", reply.status, strings.HasSuffix(reply.header.Values("WWW-Authenticate")[1], `error="invalid_token"`))
		s.wantLogged(c.cause)
	}
	s.wantRejected("sent as Bearer")(s.agent(made.AccessToken).Actions(t.Context()))
	s.wantRejected("is not bound")(s.agentWithKey(key, s.Agent.Token).Actions(t.Context()))
}

func TestChildGrantKeepsDPoPBinding(t *testing.T) {
	t.Parallel()
	s, ctx, key := start(t, server.Config{}), t.Context(), Must(rsa.GenerateKey(rand.Reader, 2048))(t)
	another := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	bound := claims{"cnf": claims{"jkt": s.agentWithKey(key, "").Key.Thumbprint}}
	holder := s.agentWithKey(key, s.subjectToken(bound))
	child := Must(holder.Delegate(ctx, api.NewGrant{Terms: api.Terms{Agent: "agent:helper"}}))(t).Token
	exchanged := Must(holder.Exchange(ctx, client.Exchange{Subject: child}))(t).AccessToken
	for _, token := range []string{holder.Token, child, exchanged} {
		Must(s.agentWithKey(key, token).Actions(ctx))(t)
		for _, thief := range []client.Agent{s.agent(token), s.agentWithKey(another, token)} {
			Want(t, "401 "+notAccepted, Status(thief.Delegate(ctx, api.NewGrant{Terms: api.Terms{Agent: "agent:x"}})),
				errorOf(thief.Exchange(ctx, client.Exchange{Subject: token})))
		}
	}
	Want(t, notAccepted, errorOf(s.agent("").Exchange(ctx, client.Exchange{Subject: s.subjectToken(), Actor: holder.Token})))

	handed := Must(holder.Delegate(ctx,
		api.NewGrant{Terms: api.Terms{Agent: "agent:helper"}, Key: s.agentWithKey(another, "").Key.Thumbprint}))(t).Token
	Want(t, "<nil> 401", errorOf(s.agentWithKey(another, handed).Actions(ctx)), Status(s.agentWithKey(key, handed).Actions(ctx)))

	person := s.person(bound)
	s.wantRejected("sent as Bearer")(person.People(ctx))
	person.Key = holder.Key
	Must(person.People(ctx))(t)
}

func TestDPoPProofIsSingleUseAcrossReplicasAndPruned(t *testing.T) {
	t.Parallel()
	s := site{Start(t, server.Config{Database: pgtest.Database(t)}), newIssuer(t), t}
	doors, db := []string{s.URLs.Agent, s.Replica().URLs.Agent}, s.SQL()
	s.reloadWith(Release + identitySection)
	Must(db.Exec(`INSERT INTO proofs (id, ends_at) VALUES ('old', 1)`))(t)
	key := s.agentWithKey(newKey(t), "").Key
	token := s.subjectToken(claims{"cnf": claims{"jkt": key.Thumbprint}})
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
		Want(t, want, send(t, "GET", doors[1]+"/v0/actions", "", "Authorization", "DPoP "+token, "DPoP",
			Must(key.Proof("GET", door+"/v0/actions", token))(t)).status)
	}
	proof = Must(key.Proof("POST", doors[0]+"/oauth/token", ""))(t)
	Want(t, "200", s.postExchange(url.Values{"subject_token": {token}}, "DPoP", proof).status)
	Want(t, "true", strings.Contains(s.postExchange(url.Values{"subject_token": {token}}, "DPoP", proof).body, api.InvalidProof))
	var kept int
	Check(t, db.QueryRow(`SELECT count(*) FROM proofs`).Scan(&kept))
	Want(t, "3", kept)
}
