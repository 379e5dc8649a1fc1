package auth_test

import (
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/server"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// juniorRule edits the release so that only a junior's payments need approval.
var juniorRule = []string{`args.amount > money("500 GBP")`, `'"junior" in requestor.roles'`, "platform: admin", "trainees: junior"}

func (s site) grantFor(requestor string) api.Credential {
	terms := api.Terms{Requestor: requestor, Agent: "agent:payer", Actions: []string{"*"}}
	return Must(s.Admin.IssueGrant(s.t.Context(), api.NewGrant{Terms: terms, TTL: api.Duration(time.Hour)}))(s.t)
}

// pay proposes a small payment, and returns the decision and its first reason.
func (s site) pay(token, invoice string) string {
	s.t.Helper()
	d := Must(s.agent(token).Propose(s.t.Context(), Pay(invoice, "GB-"+invoice, 10), client.Options{Wait: Patience}))(s.t)
	if len(d.Reasons) == 0 {
		return string(d.Decision)
	}
	return string(d.Decision) + " " + string(d.Reasons[0].Code)
}

func TestRemovalRevokesGrantsAndStopsWaitingIntents(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := start(t, server.Config{Database: database}), t.Context()
		s.reloadWith(Release+identitySection, juniorRule...)
		Must(s.Admin.EnrolPerson(ctx, api.Person{ID: "person:jo", Roles: []string{"junior"}}))(t)
		root := s.grantFor("person:jo")
		child := Must(s.agent(root.Token).Delegate(ctx, api.NewGrant{Terms: api.Terms{Agent: "agent:helper"}}))(t)
		waiting := Must(s.agent(child.Token).Propose(ctx, Pay("A", "GB-A", 10), client.Options{}))(t).Intent
		Must(s.Admin.RemovePerson(ctx, "person:jo"))(t)
		Want(t, "stopped", Must(s.Admin.Intent(ctx, waiting.ID))(t).State)
		Want(t, "blocked grant_revoked blocked grant_revoked 0", s.pay(root.Token, "B"), s.pay(child.Token, "C"), len(s.Target.Effects()))
		Want(t, "admitted 1", s.pay(s.Agent.Token, "D"), len(s.Target.Effects()))

		unenrolled := s.grantFor("person:guest")
		Must(s.Admin.RemovePerson(ctx, "person:guest"))(t)
		Want(t, "blocked grant_revoked 404", s.pay(unenrolled.Token, "E"), Status(s.Admin.RemovePerson(ctx, "person:guest")))
	})
}

func TestRemovalByProviderDoesNotWidenAuthority(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, server.Config{}), t.Context()
	s.reloadWith(Release+identitySection, juniorRule...)
	junior, roleless := s.subjectToken(claims{"groups": "trainees"}), s.subjectToken(claims{"groups": nil, "iat": unixIn(-time.Second)})
	exchanged := Must(s.agent("").Exchange(ctx, client.Exchange{Subject: junior}))(t).AccessToken
	Want(t, "needs_approval approval_required", s.pay(junior, "A"))
	Want(t, "403", Status(s.agent(roleless).Actions(ctx)))
	Want(t, "blocked grant_revoked blocked grant_revoked", s.pay(junior, "B"), s.pay(exchanged, "C"))
	Want(t, "403 0", Status(s.agent(s.subjectToken(claims{"groups": "trainees"})).Actions(ctx)), len(s.Target.Effects()))
	Want(t, "admitted", s.pay(s.subjectToken(claims{"sub": "never-enrolled", "groups": nil}), "D"))

	s.reloadWith(Release + identitySection) // no rule reads roles, so having none allows no more
	Want(t, "admitted", s.pay(roleless, "E"))
	s.reloadWith(Release+identitySection, juniorRule...)
	Want(t, "needs_approval approval_required 2",
		s.pay(s.subjectToken(claims{"groups": "trainees", "iat": unixIn(5 * time.Second)}), "F"), len(s.Target.Effects()))
}

func TestStartupRevokesOrphanedGrants(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := start(t, server.Config{Database: database}), t.Context()
		orphan, returned := s.grantFor("person:jo"), s.grantFor("person:kim")
		// Version 0.1.0 recorded a removal and revoked nothing.
		db := Must(server.OpenStore(ctx, s.Config.Data, s.Config.Database))(t)
		defer func() { Check(t, db.Close()) }()
		Check(t, db.Write(ctx, func(tx *store.WriteTx) error {
			tx.Record(kernel.Event{Type: evidence.PersonRemoved, Subject: "person:jo"},
				kernel.Event{Type: evidence.PersonRemoved, Subject: "person:kim"})
			return nil
		}))
		Must(s.Admin.EnrolPerson(ctx, api.Person{ID: "person:kim"}))(t)
		child := Must(s.agent(orphan.Token).Delegate(ctx, api.NewGrant{Terms: api.Terms{Agent: "agent:helper"}}))(t)
		reissued := s.grantFor("person:jo")
		Check(t, s.Stop(ctx))
		s.Site = s.Replica()
		Want(t, "blocked grant_revoked blocked grant_revoked 0", s.pay(orphan.Token, "A"), s.pay(child.Token, "B"), len(s.Target.Effects()))
		Want(t, "admitted admitted", s.pay(returned.Token, "C"), s.pay(reissued.Token, "D"))
	})
}

func TestSessionEndsWhenItsProviderIsNoLongerTrusted(t *testing.T) {
	t.Parallel()
	s, ctx := start(t, server.Config{}), t.Context()
	authenticator := s.newAuthenticator()
	session := Must(authenticator.RedeemCode(ctx, s.signInCode(s.person())))(t)
	Must(authenticator.AuthenticateSession(ctx, session.Token))(t)
	s.reloadWith(Release)
	Want(t, "you are not signed in, or your session has ended", errorOf(s.newAuthenticator().AuthenticateSession(ctx, session.Token)))
}
