package auth_test

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// oneApprover edits the release so that a large payment needs one controller.
var oneApprover = []string{"count: 2", "count: 1"}

func entraToken(user, app string) claims {
	return claims{"sub": user + "-at-" + app, "oid": "oid-" + user, "tid": "tenant", "uti": "u", "client_id": nil, "azp": app}
}

func oktaAccessToken(user string) claims {
	return claims{"sub": user + "@example.com", "uid": "00u" + user, "ver": 1, "client_id": nil, "cid": "editor"}
}

func oktaIDToken(user string) claims {
	return claims{"sub": "00u" + user, "ver": 1, "client_id": "console"}
}

func (s site) proposeLarge(subject claims) (client.Agent, *api.Intent) {
	requestor := s.agent(s.subjectToken(subject))
	intent := Must(requestor.Propose(s.t.Context(), Pay("INV-1", "GB-1", 600), client.Options{}))(s.t).Intent
	Want(s.t, "awaiting_approval", intent.State)
	return requestor, intent
}

func (s site) approve(o client.Operator, i *api.Intent) (api.Intent, error) {
	return o.Approve(s.t.Context(), i.ID, api.Opinion{Digest: i.Digest})
}

func TestPersonWithTwoSubjectsCannotApproveOwnRequest(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		request, self, other claims
		id                   string
	}{
		"Entra": {entraToken("ann", "editor"), entraToken("ann", "console"), entraToken("bo", "console"), "oid-ann"},
		"Okta":  {oktaAccessToken("ann"), oktaIDToken("ann"), oktaIDToken("bo"), "00uann"},
	} {
		t.Run(name, func(t *testing.T) {
			s := start(t, server.Config{})
			s.reloadWith(Release+identitySection, oneApprover...)
			requestor, intent := s.proposeLarge(c.request)
			Want(t, "403", Status(s.approve(s.person(c.self), intent)))
			Want(t, fmt.Sprintf("[{person:ISSUER#%s [controller]}]", c.id), s.people())
			Must(s.approve(s.person(c.other), intent))(t)
			Want(t, "verified 1", Must(requestor.Intent(t.Context(), intent.ID, Patience))(t).State, len(s.Target.Effects()))
		})
	}
}

func TestPersonAtTwoIssuersCountsOnce(t *testing.T) {
	s, second := start(t, server.Config{}), newIssuer(t)
	s.reloadWith(Release + identitySection + "    - {issuer: '" + second.URL +
		"', for: operators, roles: {claim: groups, map: {finance: controller}}}\n")
	atSecond := func(user string) client.Operator {
		return client.Operator{URL: s.URLs.Operator, Token: second.token(s.URLs.Operator, entraToken(user, "console"))}
	}
	requestor, intent := s.proposeLarge(entraToken("ann", "editor"))
	Want(t, "403", Status(s.approve(atSecond("ann"), intent)))
	Must(s.approve(s.person(entraToken("bo", "console")), intent))(t)
	Want(t, "awaiting_approval", Must(s.approve(atSecond("bo"), intent))(t).State)
	Must(s.approve(atSecond("cy"), intent))(t)
	Want(t, "verified 1", Must(requestor.Intent(t.Context(), intent.ID, Patience))(t).State, len(s.Target.Effects()))
}

func TestMachineTokensAreWorkloads(t *testing.T) {
	s, ctx := start(t, server.Config{}), t.Context()
	for name, machine := range map[string]claims{
		"Keycloak":                 {"sub": "k1", "preferred_username": "service-account-editor"},
		"Keycloak without profile": {"sub": "k2", "clientHost": "10.0.0.1"},
		"Keycloak, lightweight":    {"sub": "k3", "jti": "trrtcc:1"},
		"Entra with idtyp":         {"sub": "e1", "idtyp": "app"},
		"Entra without idtyp":      {"sub": "e2", "oid": "e2", "tid": "tenant"},
		"Auth0":                    {"sub": "a1", "gty": "client-credentials"},
		"Auth0, RFC 9068":          {"sub": "editor@clients"},
		"Okta with a custom sub":   {"sub": "o1", "cid": "editor", "ver": 1},
	} {
		s.wantRejected("held by a program")(s.person(machine).People(ctx))
		Must(s.agent(s.subjectToken(machine)).Actions(ctx))(t)
		Want(t, fmt.Sprint(name, " workload:ISSUER#", machine["sub"]), name, s.maskIssuer(s.grants()[0].Requestor))
	}
	Want(t, "[]", s.people())
	for _, person := range []claims{
		{"sub": "k4", "jti": "onrtac:1", "preferred_username": "ann"},
		{"sub": "e3", "oid": "e3", "tid": "tenant", "scp": "use"},
		{"sub": "auth0|1", "gty": "password"},
	} {
		Must(s.person(person).People(ctx))(t)
	}
}

func TestEntraTokenNeedsOID(t *testing.T) {
	s := site{Start(t, server.Config{}), newIssuer(t), t}
	s.pairwise.Store(true)
	s.reloadWith(Release + identitySection + "      console: {client_id: console}\n")
	s.wantRejected("scope profile")(s.person(entraToken("ann", "console"), claims{"oid": nil, "tid": nil}).People(t.Context()))
	redirect, _, err := s.newAuthenticator().BeginSignIn(t.Context(), s.URL, "")
	Check(t, err)
	Want(t, "openid profile", Must(url.Parse(redirect))(t).Query().Get("scope"))
}

func TestGroupOverageIsRefusedAndRemovesNobody(t *testing.T) {
	s, ctx := start(t, server.Config{}), t.Context()
	Must(s.person().People(ctx))(t)
	for _, overage := range []claims{{"_claim_names": claims{"groups": "src1"}}, {"hasgroups": true}} {
		s.wantRejected("leaves out its claim groups")(s.agent(s.subjectToken(overage, claims{"groups": nil, "iat": unixIn(0)})).Actions(ctx))
		Want(t, "[{person:ISSUER#u1 [controller]}]", s.people())
	}
	Must(s.person(claims{"_claim_names": claims{"address": "src1"}}).People(ctx))(t)
}

// A token without oid gets the id that 0.1.0 gave to a token with it, which stands in for old data.
func TestFormerIDIsRetiredAtNextSignIn(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := start(t, server.Config{Database: database}), t.Context()
		former := claims{"sub": "bo-at-console"}
		oldGrant := s.grantFor("person:" + s.URL + "#bo-at-console")
		_, intent := s.proposeLarge(entraToken("ann", "editor"))
		Must(s.approve(s.person(former), intent))(t)
		Want(t, "awaiting_approval", Must(s.approve(s.person(entraToken("bo", "console")), intent))(t).State)
		Want(t, "[{person:ISSUER#oid-ann [controller]} {person:ISSUER#oid-bo [controller]}]", s.people())
		Want(t, "403 0", Must(s.agent(oldGrant.Token).Propose(ctx, Pay("INV-2", "GB-2", 1), client.Options{}))(t).Status(), len(s.Target.Effects()))

		Must(s.person(claims{"sub": "cy-at-console"}).People(ctx))(t)
		Must(s.Admin.RemovePerson(ctx, "person:"+s.URL+"#cy-at-console"))(t)
		s.wantRejected("was removed")(s.person(entraToken("cy", "console"), claims{"iat": unixIn(-time.Second)}).People(ctx))
		Must(s.person(entraToken("cy", "console"), claims{"iat": unixIn(5 * time.Second)}).People(ctx))(t)
	})
}
