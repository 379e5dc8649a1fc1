package auth_test

import (
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// people lists the enrolled people, except the admin.
func (s site) people() string {
	return s.maskIssuer(Must(s.Admin.People(s.t.Context()))(s.t).People[1:])
}

func TestOnlyMappedClaimValuesBecomeRoles(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, server.Config{}), t.Context()
	Want(t, "403", Status(s.person(claims{"sub": "admin", "iat": unixIn(-time.Hour), "groups": []string{"admin", "controller"}}).People(ctx)))
	Want(t, "[]", s.people())
	for subject, groups := range map[string]any{"admin": "finance", "a b%": []any{7, "finance", "platform"},
		"z": claims{"platform": claims{}, "finance": false}} {
		Must(s.person(claims{"sub": subject, "groups": groups}).People(ctx))(t)
	}
	Want(t, "[{person:ISSUER#a%20b%25 [admin controller]} {person:ISSUER#admin [controller]} {person:ISSUER#z [admin]}]", s.people())
	Want(t, "400", Status(s.Admin.EnrolPerson(ctx, api.Person{ID: "person:" + s.URL + "#z"})))
}

func TestSameSubjectAtTwoProvidersIsTwoPrincipals(t *testing.T) {
	t.Parallel()
	s, ctx, other := start(t, server.Config{}), t.Context(), newIssuer(t)
	s.reloadWith(Release + identitySection + "    - {issuer: '" + other.URL +
		"', for: operators, subject: email, operator_clients: console, roles: {claim: [realm, roles], map: {finance: viewer}}}\n")
	theirs := func(changes claims) (api.People, error) {
		usual := claims{"email": "u1", "email_verified": true, "client_id": "console", "realm": claims{"roles": []string{"finance"}}}
		return client.Operator{URL: s.URLs.Operator, Token: other.token(s.URLs.Operator, usual, changes)}.People(ctx)
	}
	Must(s.person().People(ctx))(t)
	Must(theirs(nil))(t)
	Want(t, "true true", strings.Contains(s.people(), "ISSUER#u1 [controller]"), strings.Contains(s.people(), other.URL+"#u1 [viewer]"))
	s.wantRejected("not verified")(theirs(claims{"email_verified": false}))
	s.wantRejected("operator_clients")(theirs(claims{"client_id": "editor"}))
	s.wantRejected("has no key")(theirs(claims{"iss": s.URL}))
	s.wantRejected("not a provider for requestors")(s.agent(other.token(s.URLs.Agent)).Actions(ctx))
	s.wantRejected("held by a program")(s.person(claims{"sub": "editor"}).People(ctx))
	s.wantRejected("held by a program")(s.person(claims{"act": claims{"sub": "editor"}}).People(ctx))
}

func TestOlderTokenDoesNotRestoreRole(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx, now := start(t, server.Config{Database: database}), t.Context(), time.Now().Unix()
		issued := func(ago int64, groups ...string) client.Operator {
			return s.person(claims{"iat": now - ago, "groups": groups})
		}
		isAdmin := func(o client.Operator) bool { return Status(o.RemoveWorker(ctx, "workload:none")) == 404 }
		first := issued(50, "finance", "platform")
		Want(t, "true", isAdmin(first))
		before := s.Dump()
		Want(t, "true true", isAdmin(first), string(before) == string(s.Dump()))
		Want(t, "false false", isAdmin(issued(40, "finance")), isAdmin(first))
		Want(t, "false false", isAdmin(issued(20, "finance")), isAdmin(issued(30, "finance", "platform")))
		Want(t, "false [{person:ISSUER#u1 [controller]}]", isAdmin(issued(20, "finance", "platform")), s.people())
		Want(t, "403 [{person:ISSUER#u1 [controller]}]", Status(issued(60).People(ctx)), s.people())
		Want(t, "403 403 []", Status(issued(10).People(ctx)), Status(first.People(ctx)), s.people())
		Want(t, "2 1", strings.Count(s.log(), "person.enrolled subject=person:"+s.URL), strings.Count(s.log(), "person.removed"))
	})
}

func TestProviderPersonApprovalCountsUntilRemoval(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := start(t, server.Config{Database: database}), t.Context()
		requestor := s.agent(s.subjectToken())
		intent := Must(requestor.Propose(ctx, Pay("INV-1", "GB-1", 600), client.Options{}))(t).Intent
		approve := func(changes claims) (api.Intent, error) {
			return s.person(changes).Approve(ctx, intent.ID, api.Opinion{Digest: intent.Digest})
		}
		Want(t, "403", Status(approve(nil))) // the same person at both doors
		Must(approve(claims{"sub": "u2"}))(t)
		Must(s.Admin.RemovePerson(ctx, "person:"+s.URL+"#u2"))(t)
		s.wantRejected("was removed")(approve(claims{"sub": "u2", "iat": unixIn(-time.Second)}))
		s.wantRejected("was removed")(s.agent(s.subjectToken(claims{"sub": "u2"})).Actions(ctx))
		Want(t, "awaiting_approval", Must(approve(claims{"sub": "u3"}))(t).State)
		Must(approve(claims{"sub": "u2", "iat": unixIn(5 * time.Second)}))(t)
		Want(t, "verified", Must(requestor.Intent(ctx, intent.ID, Patience))(t).State)

		roleless := s.agent(s.subjectToken(claims{"sub": "u4", "groups": nil}))
		Must(roleless.Actions(ctx))(t)
		Must(s.Admin.RemovePerson(ctx, "person:"+s.URL+"#u4"))(t)
		s.wantRejected("was removed")(roleless.Actions(ctx))
	})
}
