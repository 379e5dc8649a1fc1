package accounts_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	accounts "github.com/doorsill/doorsill/examples/limit-change"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const purpose = "limit-review"

// fixture is a real server in front of a new accounts system, with case-314 at version 8.
type fixture struct {
	*accounts.System
	server *server.Server
	admin  client.Operator
	t      *testing.T
}

func newFixture(t *testing.T) fixture {
	const anyPort, day = "127.0.0.1:0", 24 * time.Hour
	system := accounts.New()
	target := httptest.NewServer(system)
	t.Cleanup(target.Close)
	s := Must(server.Start(t.Context(), server.Config{
		Release: "doorsill.yaml", Data: t.TempDir(), Environ: []string{"ACCOUNTS_URL=" + target.URL},
		Listen: server.Doors{Agent: anyPort, Worker: anyPort, Operator: anyPort},
	}))(t)
	t.Cleanup(func() { _ = s.Stop(t.Context()) })
	admin := client.Operator{URL: s.URLs.Operator, Token: s.AdminToken}
	for range 7 {
		Must(admin.PutCase(t.Context(), "case-314", api.CaseUpdate{Status: "open"}))(t)
	}
	data := []byte(`{"account": "GB-42", "previous_limit": "1000 GBP", "approved_limit": "1800 GBP"}`)
	Want(t, "8", Must(admin.PutCase(t.Context(), "case-314", api.CaseUpdate{Status: "approved", Data: data}))(t).Version)
	for _, claim := range []api.NewClaim{
		{ID: "policy-44", Content: []byte(`{"max_limit": "5000 GBP"}`), Purposes: []string{purpose}, ValidUntil: time.Now().Add(day)},
		{ID: "policy-12", Content: []byte(`{"max_limit": "10000 GBP"}`), Purposes: []string{"marketing"}, ValidUntil: time.Now().Add(-day)},
		{ID: "policy-low", Content: []byte(`{"max_limit": "1500 GBP"}`), Purposes: []string{purpose}, ValidUntil: time.Now().Add(day), About: "new accounts"},
	} {
		claim.Kind, claim.Source, claim.ValidFrom = "limits-policy", "Credit policy", time.Now().Add(-2*day)
		Must(admin.AddClaim(t.Context(), "case-314", claim))(t)
	}
	return fixture{system, s, admin, t}
}

func (f fixture) grant() client.Agent {
	made := Must(f.admin.IssueGrant(f.t.Context(), api.NewGrant{TTL: api.Duration(time.Hour), Terms: api.Terms{
		Requestor: "person:clerk", Agent: "agent:reviewer", Actions: []string{"limit.change"}, Resources: []string{"account:GB-42"},
		Case: "case-314", Purposes: []string{purpose}, MaxAmount: &api.Money{Currency: "GBP", Value: "2500"}, Uses: new(int64(1)),
	}}))(f.t)
	return client.Agent{URL: f.server.URLs.Agent, Token: made.Token}
}

func (f fixture) change(agent client.Agent, args string, version int64, claims ...string) api.Decision {
	return Must(agent.Propose(f.t.Context(), api.Proposal{
		Action: "limit.change", Args: []byte(`{"account": "GB-42", ` + args + `}`), Purpose: purpose, Case: "case-314", CaseVersion: version, Claims: claims,
	}, client.Options{Wait: time.Minute}))(f.t)
}

func (f fixture) post(body string) int {
	w := httptest.NewRecorder()
	f.ServeHTTP(w, httptest.NewRequest(http.MethodPost, "/accounts/GB-42/limit", strings.NewReader(body)))
	return w.Code
}

func (f fixture) writes() (all []string) {
	for _, w := range f.Ledger() {
		all = append(all, fmt.Sprintf("%s@%d:%d", w.Limit.Value, w.Version, w.Status))
	}
	return all
}

func codes(why []api.Reason) (all []api.Code) {
	for _, r := range why {
		all = append(all, r.Code)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func refusal(_ api.Intent, err error) any {
	if problem, is := errors.AsType[*api.Problem](err); is {
		return codes(problem.Reasons)
	}
	return err
}

func TestRefusalsLeaveTheLedgerAndTheGrantUntouched(t *testing.T) {
	f := newFixture(t)
	agent := f.grant()
	for _, c := range []struct {
		args    string
		version int64
		claims  string
		want    string
	}{
		{`"limit": "6000 GBP"`, 7, "policy-12", "[amount_over_ceiling case_stale claim_expired claim_purpose precondition_failed]"},
		{`"limit": "2400 GBP"`, 8, "policy-44", "[precondition_failed]"},
		{`"limit": "-1800 GBP"`, 8, "policy-44", "[invalid_arguments]"},
		{`"limit": "1800 EUR"`, 8, "policy-44", "[amount_over_ceiling precondition_failed]"},
		{`"limit": "1800 GBP", "override": true`, 8, "policy-44", "[invalid_arguments]"},
		{`"limit": "1800 GBP"`, 8, "", "[claim_missing]"},
		{`"limit": "1800 GBP"`, 8, "policy-low", "[precondition_failed]"},
	} {
		d := f.change(agent, c.args, c.version, strings.Fields(c.claims)...)
		Want(t, "blocked "+c.want+" []", d.Decision, codes(d.Reasons), f.writes())
	}
	Want(t, "200 [1800.00@1:200]", f.change(agent, `"limit": "1800 GBP"`, 8, "policy-44").Status(), f.writes())
}

func TestALostReplyIsOneWriteAndItsUndoNeedsAnotherGrant(t *testing.T) {
	f := newFixture(t)
	agent := f.grant()
	f.LoseReply()
	i := f.change(agent, `"limit": "1800 GBP"`, 8, "policy-44").Intent
	Want(t, "verified 1 unanswered [1800.00@1:200]", i.State, len(i.Attempts), i.Attempts[0].Delivery, f.writes())

	Want(t, "[grant_used_up] [1800.00@1:200]", refusal(agent.Compensate(t.Context(), i.ID, time.Minute)), f.writes())
	undo := Must(f.grant().Compensate(t.Context(), i.ID, time.Minute))(t)
	Want(t, "verified [1800.00@1:200 1000.00@2:200]", undo.State, f.writes())
}

func TestAnUndoLeavesALaterLimitAlone(t *testing.T) {
	f := newFixture(t)
	i := f.change(f.grant(), `"limit": "1800 GBP"`, 8, "policy-44").Intent
	Want(t, "200", f.post(`{"version": 2, "limit": {"currency": "GBP", "value": "300.00"}}`))
	Want(t, "[precondition_failed] [1800.00@1:200 300.00@2:200]", refusal(f.grant().Compensate(t.Context(), i.ID, time.Minute)), f.writes())
}

func TestTheLedgerShowsEverySend(t *testing.T) {
	f := fixture{System: accounts.New()}
	write := func(version int) int {
		return f.post(fmt.Sprintf(`{"version": %d, "reference": "same", "limit": {"currency": "GBP", "value": "5.00"}}`, version))
	}
	Want(t, "200 412 200 400", write(1), write(1), write(2), f.post(`{`))
	Want(t, "[5.00@1:200 5.00@1:412 5.00@2:200 @0:400]", f.writes())
}
