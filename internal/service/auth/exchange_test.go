package auth_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/service/auth"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func (s site) postExchange(changes url.Values, headers ...string) httpReply {
	form := url.Values{"grant_type": {api.TokenExchange}, "subject_token": {s.subjectToken()}, "subject_token_type": {api.JWT}}
	maps.Copy(form, changes)
	return send(s.t, "POST", s.URLs.Agent+"/oauth/token", form.Encode(), append(headers, "Content-Type", "application/x-www-form-urlencoded")...)
}

func authorizationDetails(fields string) url.Values {
	return url.Values{"authorization_details": {`[{"type":"doorsill_grant",` + fields + `}]`}}
}

func TestTokenExchangeNarrowsGrant(t *testing.T) {
	s, ctx, expiry := start(t, server.Config{}), t.Context(), unixIn(10*time.Minute)
	form := authorizationDetails(`"actions":["pay"],"max_amount":{"currency":"GBP","value":100},"ttl":"30m"`)
	maps.Copy(form, url.Values{
		"subject_token": {s.subjectToken(claims{"exp": expiry})},
		"actor_token":   {s.subjectToken(claims{"sub": "payer", "client_id": "payer"})}, "actor_token_type": {api.JWT},
		"resource": {s.URLs.Agent, s.URLs.Agent + "/mcp"}, "client_id": {"ignored"},
	})
	reply := s.postExchange(form)
	var made api.Exchanged
	Check(t, json.Unmarshal([]byte(reply.body), &made))
	Want(t, "200 no-store Bearer "+api.AccessToken, reply.status, reply.header.Get("Cache-Control"), made.TokenType, made.IssuedTokenType)
	g, echoed := s.grants()[0], made.Details[0]
	Want(t, "person:ISSUER#u1 agent:ISSUER#payer [pay] 100.00 GBP 2 1", s.maskIssuer(echoed.Requestor),
		s.maskIssuer(echoed.Agent), echoed.Actions, echoed.MaxAmount, *echoed.Depth, len(echoed.Constraints))
	Want(t, fmt.Sprintln(made.Grant, expiry)+" [] true", fmt.Sprintln(g.ID, g.ExpiresAt.Unix()), g.Ancestors, made.ExpiresIn <= 600)
	for want, p := range map[string]api.Proposal{
		"200 verified": Pay("A", "GB-1", 100), "403 amount_over_ceiling": Pay("B", "GB-1", 101),
		"403 outside_grant": Pay("C", "FR-1", 1), "422 unknown_action": Do("note", 1),
	} {
		Want(t, want, Outcome(Must(s.agent(made.AccessToken).Propose(ctx, p, client.Options{Wait: Patience}))(t)))
	}
	Want(t, "3600", Must(s.agent("").Exchange(ctx, client.Exchange{Subject: s.subjectToken(claims{"exp": unixIn(9 * time.Hour)})}))(t).ExpiresIn)
}

func TestRuntimeRegistrationCapsExchangedGrant(t *testing.T) {
	s, ctx := start(t, server.Config{}), t.Context()
	earlier := Must(s.agent("").Exchange(ctx, client.Exchange{Subject: s.subjectToken()}))(t)
	registration := api.Registration{Capabilities: []string{"read"}, Clearance: api.Public, Cost: "1"}
	Want(t, "1", Must(s.Admin.RegisterRuntime(ctx, earlier.Details[0].Agent, registration))(t).Revoked)
	Want(t, "401", Status(s.agent(earlier.AccessToken).Actions(ctx)))
	Want(t, "public", Must(s.agent("").Exchange(ctx, client.Exchange{Subject: s.subjectToken()}))(t).Details[0].Clearance)
	Must(s.agent(s.subjectToken()).Actions(ctx))(t)
	Want(t, "4 public", len(s.grants()), s.grants()[0].Clearance) // includes the site's own grant
}

func TestInvalidExchangeReturnsOAuthError(t *testing.T) {
	s := start(t, server.Config{})
	for want, forms := range map[string][]url.Values{
		"400 unsupported_grant_type": {{"grant_type": {"password"}}},
		"400 invalid_scope":          {{"scope": {"read"}}},
		"400 invalid_target":         {{"resource": {s.URLs.Operator}}, {"audience": {s.URLs.Agent, "other"}}},
		"413 invalid_request":        {{"pad": {strings.Repeat("x", door.MaxAnonymousBody)}}},
		"400 invalid_request": {
			{"grant_type": nil}, {"subject_token": {""}}, {"subject_token_type": {"saml2"}}, {"subject_token": {s.subjectToken(), s.subjectToken()}},
			{"actor_token": {s.subjectToken()}}, {"actor_token_type": {api.JWT}}, {"requested_token_type": {api.IDToken}},
			{"subject_token": {s.subjectToken(claims{"client_id": nil})}},
		},
		"400 invalid_authorization_details": {
			{"authorization_details": {"["}}, {"authorization_details": {"[]"}},
			{"authorization_details": {`[{"type":"payment"}]`}}, authorizationDetails(`"uses":1},{"type":"doorsill_grant"`),
			authorizationDetails(`"colour":"é\\"`), authorizationDetails(`"Uses":1`), authorizationDetails(`"uses":1,"uses":2`),
			authorizationDetails(`"uses":0`), authorizationDetails(`"depth":-1`), authorizationDetails(`"depth":3`),
			authorizationDetails(`"actions":[]`),
			authorizationDetails(`"actions":["*"]`), authorizationDetails(`"actions":["look"]`), authorizationDetails(`"ttl":"61m"`),
			authorizationDetails(`"ttl":"soon"`), authorizationDetails(`"clearance":"restricted"`), authorizationDetails(`"clearance":"odd"`),
			authorizationDetails(`"max_amount":{"currency":"GBP","value":"901"}`),
			authorizationDetails(`"requestor":"person:admin"`), authorizationDetails(`"agent":"agent:payer"`),
			authorizationDetails(`"constraints":[{"arg":"account","match":["*"]}]`),
			authorizationDetails(`"constraints":[{"arg":"x","actions":["zzz"],"min":1}]`),
		},
	} {
		for _, form := range forms {
			var refusal api.OAuthError
			reply := s.postExchange(form)
			Check(t, json.Unmarshal([]byte(reply.body), &refusal))
			if got := fmt.Sprint(reply.status, " ", refusal.Code); got != want ||
				strings.ContainsAny(refusal.Description, `"\é`) || strings.Contains(reply.body, "paced") {
				t.Errorf("%.200v: got %d %s, want %s", form, reply.status, reply.body, want)
			}
		}
	}
	Want(t, "405 400 1", send(t, "GET", s.URLs.Agent+"/oauth/token", "").status,
		send(t, "POST", s.URLs.Agent+"/oauth/token", "{}").status, len(s.grants()))
}

func TestExchangeAndMetadataAreOffByDefault(t *testing.T) {
	t.Parallel()
	s := site{Start(t, server.Config{Rate: 2}), newIssuer(t), t}
	Want(t, "unsupported_grant_type: token exchange is not turned on here",
		errorOf(s.agent("").Exchange(t.Context(), client.Exchange{Subject: s.Agent.Token})))
	Want(t, "404", send(t, "GET", s.URLs.Agent+"/.well-known/oauth-protected-resource", "").status)
	s.wantRejected("not a provider")(s.agent(s.subjectToken()).Actions(t.Context()))
	var reply httpReply
	var flood []<-chan httpReply
	for range 20 { // the rate limiter queues some of these, and rejects the rest
		flood = append(flood, Later(func() httpReply { return s.postExchange(nil) }))
	}
	for _, later := range flood {
		if got := Receive(t, later); got.status == 429 {
			reply = got
		}
	}
	Want(t, "429 1 true 0", reply.status, reply.header.Get("Retry-After"), strings.Contains(reply.body, api.TemporarilyUnavailable), s.fetches.Load())
}

func TestMayActAndPolicyRestrictExchange(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, server.Config{}), t.Context()
	s.reloadWith(strings.Replace(Release, "policy:\n",
		"policy:\n  - {name: staff, grants: exchanged, when: size(requestor.roles) == 0, then: block}\n", 1) + identitySection)
	exchange := func(changes claims, actor string) error {
		return errorOf(s.agent("").Exchange(ctx, client.Exchange{Subject: s.subjectToken(changes), Actor: actor}))
	}
	payer := s.subjectToken(claims{"sub": "payer", "client_id": "runtime"})
	for _, may := range []claims{{"sub": "payer"}, {"sub": "payer", "iss": s.URL}, {"client_id": "runtime"}} {
		Check(t, exchange(claims{"may_act": may}, payer))
		Want(t, notAccepted, exchange(claims{"may_act": may}, ""))
		s.wantRejected("may_act")(s.agent(s.subjectToken(claims{"may_act": may})).Actions(ctx))
	}
	for _, may := range []claims{{"sub": "other"}, {"sub": "payer", "iss": "https://other.example.com"},
		{"sub": "payer", "client_id": "other"}, {"email": "payer"}} {
		Want(t, notAccepted, exchange(claims{"may_act": may}, payer))
		s.wantLogged("may_act")
	}
	Want(t, "invalid_authorization_details: rule staff forbids this grant", exchange(claims{"sub": "u2", "groups": nil}, ""))
	Want(t, "403", Status(s.agent(s.subjectToken(claims{"sub": "editor"})).Actions(ctx))) // a workload has no roles
}

func TestExchangedChildGrantIsRevokedWithParent(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, server.Config{}), t.Context()
	parent := s.Grant(api.Terms{Actions: []string{"look"}})
	child := Must(s.agent("").Exchange(ctx, client.Exchange{Subject: parent.Token, Actor: s.subjectToken(claims{"sub": "helper"})}))(t)
	g := s.grants()[0]
	Want(t, "person:clerk agent:ISSUER#helper [look] "+parent.ID, g.Requestor, s.maskIssuer(g.Agent), g.Actions, g.Ancestors[0].Grant)
	Want(t, "true", strings.Contains(errorOf(s.agent("").Exchange(ctx,
		client.Exchange{Subject: parent.Token, Terms: api.Terms{Actions: []string{"pay"}}})).Error(), "can only narrow"))
	Must(s.Admin.RevokeGrant(ctx, parent.ID))(t)
	Want(t, "401 "+notAccepted, Status(s.agent(child.AccessToken).Actions(ctx)),
		errorOf(s.agent("").Exchange(ctx, client.Exchange{Subject: parent.Token})))
}

func TestExchangeIsRateLimitedPerRequestor(t *testing.T) {
	s, made := start(t, server.Config{}), 0
	var reply httpReply
	for ; made < 10_000 && reply.status != 429; made++ {
		reply = s.postExchange(authorizationDetails(`"workloads":["misspelt"]`)) // counts against the limit without a commit
	}
	Want(t, "true true", made > 2*auth.ExchangeRateLimit, strings.Contains(reply.body, "one requestor may get"))
	Want(t, "200", s.postExchange(url.Values{"subject_token": {s.subjectToken(claims{"sub": "u2"})}}).status)
}

func TestExchangedGrantsAndTheirChildrenShareOneRateLimit(t *testing.T) {
	s, ctx := start(t, server.Config{Rate: 5}), t.Context()
	exchange := func(subject string) string {
		return Must(s.agent("").Exchange(ctx, client.Exchange{Subject: subject}))(t).AccessToken
	}
	first, second, other := exchange(s.subjectToken()), exchange(s.subjectToken()), exchange(s.subjectToken(claims{"sub": "u2"}))
	child := exchange(second)
	began, passed := time.Now(), 0
	for _, token := range slices.Repeat([]string{first, second, child}, 10) {
		if errorOf(s.agent(token).Actions(ctx)) == nil {
			passed++
		}
	}
	Want(t, "true <nil>", float64(passed) <= 5*(2+time.Since(began).Seconds()), errorOf(s.agent(other).Actions(ctx)))
}
