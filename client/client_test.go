package client_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/server"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestAgentProposesFollowsAndUndoesIntents(t *testing.T) {
	s, ctx := Start(t, server.Config{}), t.Context()
	Want(t, "look", Must(s.Agent.Actions(ctx))(t).Actions[0].Name)

	pay := Pay("a", "a", 1)
	pay.StateHash = Must(s.Agent.ReadState(ctx, api.StateQuery{Action: "pay", Args: pay.Args}))(t).StateHash
	keyed := client.Options{Wait: Patience, IdempotencyKey: "k"}
	paid := Must(s.Agent.Propose(ctx, pay, keyed))(t)
	Want(t, "200 verified "+paid.Candidate, Outcome(paid), Must(s.Agent.Propose(ctx, pay, keyed))(t).Candidate)
	Want(t, "422", Status(s.Agent.Propose(ctx, Pay("b", "b", 1), keyed)))
	Want(t, "403 already_done", Outcome(s.Propose(Pay("a", "a", 2), 0)))
	Want(t, "verified verified", Must(s.Agent.Intent(ctx, paid.Intent.ID, 0))(t).State, Must(s.Agent.Reconcile(ctx, paid.Intent.ID))(t).State)
	Want(t, "409 404", Status(s.Agent.Compensate(ctx, paid.Intent.ID, 0)), Status(s.Agent.Intent(ctx, "a/b?c", 0)))

	noted := s.Propose(Do("note", "n"), Patience).Intent.ID
	undo := Must(s.Agent.Compensate(ctx, noted, Patience))(t)
	Want(t, "reported "+noted, undo.State, undo.Compensates)
	Want(t, "stopped", Must(s.Agent.Cancel(ctx, s.Propose(Do("ship", "s"), 0).Intent.ID))(t).State)
	Want(t, "[a n undone]", s.Target.Effects())
}

func TestOperatorApprovesRejectsAndResolvesIntents(t *testing.T) {
	s, ctx := Start(t, server.Config{}), t.Context()
	controller := func(id string) client.Operator {
		return client.Operator{URL: s.URLs.Operator + "/", Token: Must(s.Admin.EnrolPerson(ctx, api.Person{ID: id, Roles: []string{"controller"}}))(t).Token}
	}
	first, second := controller("person:first"), controller("person:second")
	large := func(name string) (string, api.Opinion) {
		i := Must(first.Intent(ctx, s.Propose(Pay(name, name, 600), 0).Intent.ID))(t)
		return i.ID, api.Opinion{Digest: i.Digest}
	}

	id, opinion := large("a")
	Want(t, "403 409", Status(s.Admin.Approve(ctx, id, opinion)), Status(first.Approve(ctx, id, api.Opinion{Digest: "another"})))
	Want(t, "1 0", len(Must(first.Approve(ctx, id, opinion))(t).Review.Approvals), len(Must(first.RevokeApproval(ctx, id))(t).Review.Approvals))
	Want(t, "awaiting_approval queued", Must(first.Approve(ctx, id, opinion))(t).State, Must(second.Approve(ctx, id, opinion))(t).State)
	Want(t, "verified verified", Must(s.Agent.Intent(ctx, id, Patience))(t).State, Must(first.Reconcile(ctx, id))(t).State)
	timeline := Must(first.Timeline(ctx, id, client.Page{Limit: 1}))(t)
	Want(t, "candidate.recorded decision.made", timeline.Events[0].Type, Must(first.Timeline(ctx, id, client.Page{After: timeline.Next}))(t).Events[0].Type)

	id, opinion = large("b")
	Want(t, "stopped", Must(first.Reject(ctx, id, opinion))(t).State)
	id, _ = large("c")
	Want(t, "stopped", Must(s.Admin.Cancel(ctx, id))(t).State)
	id = s.Propose(Do("note", Doubtful), Patience).Intent.ID
	Want(t, id, Must(s.Admin.Intents(ctx, "open", client.Page{}))(t).Intents[0].ID)
	Want(t, "reported", Must(s.Admin.Resolve(ctx, id, api.Resolution{Outcome: api.Applied, Note: "seen"}))(t).State)
	Want(t, "2 4", len(Must(first.Intents(ctx, "stopped,open", client.Page{}))(t).Intents), len(Must(s.Admin.Intents(ctx, "", client.Page{}))(t).Intents))
}

func TestOperatorManagesPeopleHaltsAndGrants(t *testing.T) {
	s, ctx := Start(t, server.Config{}), t.Context()
	Must(s.Admin.EnrolPerson(ctx, api.Person{ID: "person:a/b"}))(t)
	Want(t, "2 person:a/b 1", len(Must(s.Admin.People(ctx))(t).People), Must(s.Admin.RemovePerson(ctx, "person:a/b"))(t).ID, len(Must(s.Admin.People(ctx))(t).People))

	Must(s.Admin.Halt(ctx, api.HaltRequest{Connector: "bank"}))(t)
	Want(t, "bank 409 halted", Must(s.Admin.Halts(ctx))(t).Halts[0].Connector, Outcome(s.Propose(Pay("a", "a", 1), 0)))
	Want(t, "[]", Must(s.Admin.Resume(ctx, api.HaltRequest{Connector: "bank"}))(t).Halts)

	grant := Must(s.Admin.Grants(ctx, client.Page{}))(t).Grants[0]
	Want(t, "false", Must(s.Admin.RevokeGrant(ctx, grant.ID))(t).RevokedAt.IsZero())
	Want(t, "403 grant_revoked 401", Outcome(s.Propose(Pay("a", "a", 1), 0)), Status(s.Agent.Actions(ctx)))
}

func TestWorkerClaimsAndReportsAnOrder(t *testing.T) {
	s, ctx := Start(t, server.Config{}), t.Context()
	worker, id := s.Worker(), s.Propose(Do("ship", "s"), 0).Intent.ID
	lease := Must(worker.Claim(ctx, api.Claim{Nonce: "once"}, Patience))(t)
	Want(t, `{"parcel":"s"} once <nil>`, string(lease.WorkOrder.Request), lease.WorkOrder.Nonce, Must(worker.Claim(ctx, api.Claim{}, 0))(t))
	outcome := api.Outcome{Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryAnswered, Result: []byte(`{"ok":true}`)}
	Want(t, "{false} reported", Must(worker.Report(ctx, outcome))(t), Must(s.Agent.Intent(ctx, id, 0))(t).State)
	Must(s.Admin.RemoveWorker(ctx, "workload:courier"))(t)
	Want(t, "401", Status(worker.Report(ctx, outcome)))
}

// The zero Decision could be mistaken for a real one, so a proxy's response must never be decoded as a decision.
func TestResponseFromAProxyIsAnError(t *testing.T) {
	for _, status := range []int{200, 204, 302, 403, 502} {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			w.Header().Set("Location", "/elsewhere")
			if r.URL.Path != "/elsewhere" {
				w.WriteHeader(status)
			}
			_, _ = io.WriteString(w, `{"message": "no upstream"}`)
		}))
		defer proxy.Close()
		if d, err := (client.Agent{URL: proxy.URL}).Propose(t.Context(), Pay("a", "a", 1), client.Options{}); err == nil {
			t.Errorf("status %d was decoded as the decision %s, want an error", status, Outcome(d))
		}
		if _, err := (client.Operator{URL: proxy.URL}).Halt(t.Context(), api.HaltRequest{}); err == nil && status != 200 {
			t.Errorf("status %d was accepted as a successful halt", status)
		}
	}
}

func TestNoRedirectIsFollowed(t *testing.T) {
	var paths []string
	door := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		paths = append(paths, r.URL.Path)
		http.Redirect(w, r, "/elsewhere", http.StatusFound)
	}))
	_, err := client.Operator{URL: door.URL, Token: "dsp_x", HTTP: door.Client()}.Cancel(t.Context(), "int_1")
	door.Close()
	if err == nil || !slices.Equal(paths, []string{"/v0/intents/int_1/cancel"}) {
		t.Errorf("requested %v with error %v, want one request and an error", paths, err)
	}
}
