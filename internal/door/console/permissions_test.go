package console_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestApproverRoleReadsOnlyIntentsThatNeedIt(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := newFixture(t, database), t.Context()
		controller, stranger := s.person("controller", "controller"), s.person("stranger")
		inRun := func(p api.Proposal) api.Proposal { p.Run = "r"; return p }
		asked := s.proposeUntil(inRun(s.payment("INV-1", 5000, "acme")), api.AwaitingApproval)
		small, doubted := s.proposeUntil(inRun(s.payment("INV-2", 500, "acme")), api.Verified), s.escalatedPayment("INV-3")
		blocked := s.Propose(inRun(proposal("payment.release", map[string]any{"invoice": "INV-1001", "amount": "9 GBP", "beneficiary": "acme"})),
			0).Candidate
		unknown := s.Propose(proposal("no.such_action", nil), 0).Candidate
		later := s.waitingPayment("INV-4", 5000)

		for _, id := range []string{small.ID, doubted.ID, blocked, unknown} {
			Want(t, "404 404 404 404 404", Status(controller.Intent(ctx, id)), Status(controller.Timeline(ctx, id, client.Page{})),
				Status(controller.Envelope(ctx, id)), Status(controller.Receipts(ctx, id)), s.httpClient(controller).get("/intents/"+id).StatusCode)
		}
		Want(t, "403 403 403", Status(controller.Cancel(ctx, doubted.ID)), Status(controller.Compensate(ctx, small.ID)),
			Status(controller.Resolve(ctx, doubted.ID, api.Resolution{Outcome: api.Applied, Note: "Seen."})))
		s.httpClient(controller).get("/").wantText(t, 200, "Waiting for you 2", "!INV-3")

		first := Must(controller.Search(ctx, api.Search{}, client.Page{Limit: 1}))(t)
		second := Must(controller.Search(ctx, api.Search{}, client.Page{Limit: 1, After: first.Next}))(t)
		Want(t, later.ID+" "+asked.ID+" true", first.Stories[0].ID, second.Stories[0].ID, second.Next == "")
		Want(t, "2", len(Must(controller.Intents(ctx, "", client.Page{}))(t).Intents))
		run := kernel.RunID("person:clerk", "r")
		Want(t, "1 404", len(Must(controller.Run(ctx, run))(t).Candidates), Status(stranger.Run(ctx, run)))
		Want(t, "0 6", len(Must(stranger.Search(ctx, api.Search{}, client.Page{}))(t).Stories),
			len(Must(s.person("clerk").Search(ctx, api.Search{}, client.Page{}))(t).Stories))
	})
}

func TestRefusalsRevealNothingWithoutPermission(t *testing.T) {
	t.Parallel()
	s, ctx := newFixture(t, ""), t.Context()
	done, stranger := s.proposeUntil(s.payment("INV-1", 500, "acme"), api.Verified), s.person("stranger")
	edit := s.proposeUntil(proposal("terms.edit", map[string]any{"invoice": "INV-1", "text": "New terms\n"}), api.AwaitingApproval)
	for _, i := range []api.Intent{done, edit, s.waitingPayment("INV-2", 5000), s.escalatedPayment("INV-3")} {
		opinion := api.Opinion{Digest: i.Digest}
		for _, reply := range []string{
			fmt.Sprint(stranger.Approve(ctx, i.ID, opinion)), fmt.Sprint(stranger.Reject(ctx, i.ID, opinion)),
			fmt.Sprint(stranger.RevokeApproval(ctx, i.ID)),
			fmt.Sprint(stranger.Cancel(ctx, i.ID)), fmt.Sprint(stranger.Resolve(ctx, i.ID, api.Resolution{Outcome: api.Applied, Note: "Seen."})),
			fmt.Sprint(stranger.Compensate(ctx, i.ID)),
		} {
			if !strings.Contains(reply, "person:stranger does not have permission to access this intent") {
				t.Errorf("%s %s: %s", i.Action, i.State, reply)
			}
		}
		Want(t, "403 "+string(i.State), Status(stranger.Approve(ctx, i.ID, opinion)), s.state(i.ID))
	}
	s.httpClient(s.Admin).get("/intents/"+done.ID).wantText(t, 200, "person:stranger asked to cancel it, and was refused")

	Must(s.person("treasurer", "controller").Approve(ctx, edit.ID, api.Opinion{Digest: edit.Digest}))(t)
	reply := Must(s.person("treasurer").RevokeApproval(ctx, edit.ID))(t) // enrolled again, without the role
	Want(t, "awaiting_approval true true 0", reply.State, reply.Review == nil, reply.Summary+reply.Action+reply.Digest == "",
		len(Must(s.Admin.Intent(ctx, edit.ID))(t).Review.Approvals))
}

func TestReadPermissionsByRole(t *testing.T) {
	t.Parallel()
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := newFixture(t, database), t.Context()
		payment := s.waitingPayment("INV-1", 5000)
		moved := s.proposeUntil(proposal("invoice.reschedule", map[string]any{"invoice": "INV-1004", "due": "2030-03-01"}), api.Verified)
		Must(s.Admin.PutCase(ctx, "case-1", api.CaseUpdate{Status: "open", Owner: "person:clerk"}))(t)
		for name, want := range map[string]string{
			"auditor": "2 2 0 0 0 0 2 1 0 0 200", "clerk": "2 2 0 0 0 0 2 1 0 403 403", "caseworker": "0 0 404 404 404 404 0 1 0 403 403",
			"controller": "1 1 0 404 404 404 0 0 404 403 403", "stranger": "0 0 404 404 404 404 0 0 404 403 403",
		} {
			p := s.person(name, name)
			r := s.httpClient(p)
			Want(t, want, len(Must(p.Intents(ctx, "", client.Page{}))(t).Intents), len(Must(p.Search(ctx, api.Search{}, client.Page{}))(t).Stories),
				Status(p.Intent(ctx, payment.ID)), Status(p.Intent(ctx, moved.ID)), Status(p.Envelope(ctx, moved.ID)),
				Status(p.Timeline(ctx, moved.ID, client.Page{})),
				len(Must(p.Grants(ctx, client.Page{}))(t).Grants), len(Must(p.Cases(ctx, client.Page{}))(t).Cases), Status(p.Case(ctx, "case-1")),
				Status(p.Export(ctx)), r.get("/overview").StatusCode)
			for _, path := range []string{"", "/receipts.jsonl", "/envelope.json"} {
				Want(t, http.StatusText(max(Status(p.Intent(ctx, moved.ID)), 200)), http.StatusText(r.get("/intents/"+moved.ID+path).StatusCode))
			}
		}
		s.httpClient(s.person("controller", "controller")).get("/").wantText(t, 200, "Waiting for you 1", "!Waiting for others")
		s.httpClient(s.person("clerk", "controller")).get("/").wantText(t, 200, "Waiting for you 0", "Waiting for others 1")
		s.httpClient(s.person("stranger")).get("/").wantText(t, 200, "!INV-1")
	})
}
