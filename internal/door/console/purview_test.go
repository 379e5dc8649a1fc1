package console_test

import (
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/testkit/pgtest"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

func TestARoleReachesOnlyTheIntentsThatAskedForIt(t *testing.T) {
	pgtest.Each(t, func(t *testing.T, database string) {
		s, ctx := newScene(t, database), t.Context()
		controller, stranger := s.person("controller", "controller"), s.person("stranger")
		inRun := func(p api.Proposal) api.Proposal { p.Run = "r"; return p }
		asked := s.made(inRun(s.payment("INV-1", 5000, "acme")), api.AwaitingApproval)
		small, doubted := s.made(inRun(s.payment("INV-2", 500, "acme")), api.Verified), s.doubted("INV-3")
		blocked := s.Propose(inRun(proposal("payment.release", map[string]any{"invoice": "INV-1001", "amount": "9 GBP", "beneficiary": "acme"})), 0).Candidate
		unknown := s.Propose(proposal("no.such_action", nil), 0).Candidate
		later := s.waiting("INV-4", 5000)

		for _, id := range []string{small.ID, doubted.ID, blocked, unknown} {
			Want(t, "404 404 404 404 404", Status(controller.Intent(ctx, id)), Status(controller.Timeline(ctx, id, client.Page{})),
				Status(controller.Envelope(ctx, id)), Status(controller.Receipts(ctx, id)), s.reader(controller).get("/intents/"+id).StatusCode)
		}
		Want(t, "403 403 403", Status(controller.Cancel(ctx, doubted.ID)), Status(controller.Compensate(ctx, small.ID)),
			Status(controller.Resolve(ctx, doubted.ID, api.Resolution{Outcome: api.Applied, Note: "Seen."})))
		s.reader(controller).get("/").shows(t, 200, "Waiting for you 2", "!INV-3")

		first := Must(controller.Search(ctx, api.Search{}, client.Page{Limit: 1}))(t)
		second := Must(controller.Search(ctx, api.Search{}, client.Page{Limit: 1, After: first.Next}))(t)
		Want(t, later.ID+" "+asked.ID+" true", first.Stories[0].ID, second.Stories[0].ID, second.Next == "")
		Want(t, "2", len(Must(controller.Intents(ctx, "", client.Page{}))(t).Intents))
		run := kernel.RunID("person:clerk", "r")
		Want(t, "1 404", len(Must(controller.Run(ctx, run))(t).Candidates), Status(stranger.Run(ctx, run)))
		Want(t, "0 6", len(Must(stranger.Search(ctx, api.Search{}, client.Page{}))(t).Stories), len(Must(s.person("clerk").Search(ctx, api.Search{}, client.Page{}))(t).Stories))
	})
}
