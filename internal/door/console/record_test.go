package console_test

import (
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// erasedPages creates and erases proposals with different outcomes, and returns their paths by name.
func (s *fixture) erasedPages() map[string]string {
	ctx, t := s.t.Context(), s.t
	failed, rejected := s.escalatedPayment("INV-3001"), s.waitingPayment("INV-3002", 5000)
	Must(s.Admin.Resolve(ctx, failed.ID, api.Resolution{Outcome: api.NotApplied, Note: "A private note.", Force: true}))(t)
	Must(s.person("treasurer", "controller").Reject(ctx, rejected.ID, api.Opinion{Digest: rejected.Digest, Note: "A private note."}))(t)
	s.ERP.Add("INV-3003", treasury.GBP(100), "acme")
	pages := map[string]string{
		"failed": failed.ID, "rejected": rejected.ID,
		"done": s.proposeUntil(proposal("invoice.reschedule", map[string]any{"invoice": "INV-3003", "due": "2030-03-01"}), api.Verified).ID,
		"blocked": s.Propose(proposal("payment.release", map[string]any{"invoice": "INV-3003", "amount": "900 GBP", "beneficiary": "acme"}),
			0).Candidate,
	}
	for name, id := range pages {
		Must(s.Admin.Erase(ctx, api.Erasure{ID: id}))(t)
		pages[name] = "/intents/" + id
	}
	return pages
}

func TestErasedContentIsLabelled(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "")
	pages, r := s.erasedPages(), s.httpClient(s.Admin)
	for _, path := range pages {
		r.get(path).wantText(t, 200, "Its content has been erased.", ", erased", "had its content erased", "!INV-300", "!private", "!null", "!{}")
	}
	r.get(pages["done"]).wantText(t, 200, "Done: invoice.reschedule, erased", "Not through Doorsill", "!Can be undone", "!Undo…")
	r.get(pages["failed"]).wantText(t, 200, "Request erased", "resolved it as")
	r.get(pages["rejected"]).wantText(t, 200, "Approval rejected")
	r.get(pages["blocked"]).wantText(t, 200, "precondition_failed")
}

func TestRestoredIntentIsNotShownAsSent(t *testing.T) {
	t.Parallel()
	s := newFixture(t, "")
	waiting, doubted := s.waitingPayment("INV-1", 5000), s.escalatedPayment("INV-2")
	s.Restore()
	r := s.httpClient(s.Admin)
	r.get("/intents/"+waiting.ID).wantText(t, 200, "May have been sent: Pay 5000.00 GBP",
		"Whatever was approved, rejected or sent in the lost part", "None is on record.",
		"Sending is halted.", "Did it happen?", "!Attempted", "!What was sent", "!Nothing has been sent")
	r.get("/intents/"+doubted.ID).wantText(t, 200, "Attempted: Pay 750.00 GBP", "What was sent", "!None is on record.")
	r.post("/intents/"+waiting.ID, "do", api.NotApplied, "note", "The bank has none.", "force", "on").wantText(t, 200, "Failed",
		"Proposed: Pay", "!Attempted")
	Want(t, "[]", s.paid())
}
