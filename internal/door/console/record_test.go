package console_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// erased gives the pages of stories that ended in different ways, and then lost their content.
func (s *scene) erased() map[string]string {
	ctx, t := s.t.Context(), s.t
	failed, rejected := s.doubted("INV-3001"), s.waiting("INV-3002", 5000)
	Must(s.Admin.Resolve(ctx, failed.ID, api.Resolution{Outcome: api.NotApplied, Note: "A private note.", Force: true}))(t)
	Must(s.person("treasurer", "controller").Reject(ctx, rejected.ID, api.Opinion{Digest: rejected.Digest, Note: "A private note."}))(t)
	s.ERP.Add("INV-3003", treasury.GBP(100), "acme")
	pages := map[string]string{
		"failed": failed.ID, "rejected": rejected.ID,
		"done":    s.made(proposal("invoice.reschedule", map[string]any{"invoice": "INV-3003", "due": "2030-03-01"}), api.Verified).ID,
		"blocked": s.Propose(proposal("payment.release", map[string]any{"invoice": "INV-3003", "amount": "900 GBP", "beneficiary": "acme"}), 0).Candidate,
	}
	for name, id := range pages {
		Must(s.Admin.Erase(ctx, api.Erasure{ID: id}))(t)
		pages[name] = "/intents/" + id
	}
	return pages
}

func TestErasedContentIsSaidToBeErased(t *testing.T) {
	s := newScene(t, "")
	pages, r := s.erased(), s.reader(s.Admin)
	for _, path := range pages {
		r.get(path).shows(t, 200, "Its content has been erased.", ", erased", "had its content erased", "!INV-300", "!private", "!null", "!{}")
	}
	r.get(pages["done"]).shows(t, 200, "Done: invoice.reschedule, erased", "Not through Doorsill", "!Can be undone", "!Undo…")
	r.get(pages["failed"]).shows(t, 200, "Request erased", "resolved it as")
	r.get(pages["rejected"]).shows(t, 200, "Approval rejected")
	r.get(pages["blocked"]).shows(t, 200, "precondition_failed")
}

func TestARestoredIntentClaimsNoSend(t *testing.T) {
	s := newScene(t, "")
	waiting, doubted := s.waiting("INV-1", 5000), s.doubted("INV-2")
	s.Restore()
	r := s.reader(s.Admin)
	r.get("/intents/"+waiting.ID).shows(t, 200, "May have been sent: Pay 5000.00 GBP", "Whatever was approved, rejected or sent in the lost part", "None is on record.",
		"Sending is halted.", "Did it happen?", "!Attempted", "!What was sent", "!Nothing has been sent")
	r.get("/intents/"+doubted.ID).shows(t, 200, "Attempted: Pay 750.00 GBP", "What was sent", "!None is on record.")
	r.post("/intents/"+waiting.ID, "do", api.NotApplied, "note", "The bank has none.", "force", "on").shows(t, 200, "Failed", "Proposed: Pay", "!Attempted")
	Want(t, "[]", s.paid())
}

func TestNoReplyTellsOfAnIntentBeyondAPersonsRoles(t *testing.T) {
	s, ctx := newScene(t, ""), t.Context()
	done, stranger := s.made(s.payment("INV-1", 500, "acme"), api.Verified), s.person("stranger")
	edit := s.made(proposal("terms.edit", map[string]any{"invoice": "INV-1", "text": "New terms\n"}), api.AwaitingApproval)
	for _, i := range []api.Intent{done, edit, s.waiting("INV-2", 5000), s.doubted("INV-3")} {
		opinion := api.Opinion{Digest: i.Digest}
		for _, reply := range []string{
			fmt.Sprint(stranger.Approve(ctx, i.ID, opinion)), fmt.Sprint(stranger.Reject(ctx, i.ID, opinion)), fmt.Sprint(stranger.RevokeApproval(ctx, i.ID)),
			fmt.Sprint(stranger.Cancel(ctx, i.ID)), fmt.Sprint(stranger.Resolve(ctx, i.ID, api.Resolution{Outcome: api.Applied, Note: "Seen."})), fmt.Sprint(stranger.Compensate(ctx, i.ID)),
		} {
			if !strings.Contains(reply, "person:stranger does not have permission to access this intent") {
				t.Errorf("%s %s: %s", i.Action, i.State, reply)
			}
		}
		Want(t, "403 "+string(i.State), Status(stranger.Approve(ctx, i.ID, opinion)), s.state(i.ID))
	}
	s.reader(s.Admin).get("/intents/"+done.ID).shows(t, 200, "person:stranger asked to cancel it, and was refused")

	Must(s.person("treasurer", "controller").Approve(ctx, edit.ID, api.Opinion{Digest: edit.Digest}))(t)
	reply := Must(s.person("treasurer").RevokeApproval(ctx, edit.ID))(t) // who has since lost the role
	Want(t, "awaiting_approval true true 0", reply.State, reply.Review == nil, reply.Summary+reply.Action+reply.Digest == "", len(Must(s.Admin.Intent(ctx, edit.ID))(t).Review.Approvals))
}
