package compat

import (
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// checkUpgrade continues the work that populate left under an earlier version. It runs on the fixtures of every
// version, so a step may rely only on what that version's notes contain.
func (s *site) checkUpgrade() {
	t := s.t
	for path, saved := range s.Replies {
		reportBreaks(t, lostValues(path, decoded(t, saved), decoded(t, s.get(path))))
	}
	Want(t, "409 halted", Outcome(s.propose("payer", pay("halted", "1"))))
	Must(s.admin.Resume(t.Context(), api.HaltRequest{Connector: "bank"}))(t)
	s.awaitState("queued", api.Verified)
	s.checkRefusals()
	s.finishIntents()

	var added []string
	for _, e := range s.bank.entries()[len(s.Ledger):] {
		added = append(added, fmt.Sprint(e.Name, " ", e.Amount))
	}
	Want(t, "[queued 200000 awaiting_approval 300000 foreseen 60000 undo reported 0 in the run 100]", added)

	write(t, s.path("later.jsonl"), s.doorsill("evidence", "export"))
	if replayed := audit(t, s.folder, "later.jsonl"); replayed <= s.Replayed {
		t.Errorf("%d decisions replay, and %d did before more were made", replayed, s.Replayed)
	}
}

// checkRefusals checks that the database still knows what was done, spent and revoked.
func (s *site) checkRefusals() {
	t := s.t
	for _, name := range []string{"verified", "erased"} {
		again := s.propose("payer", pay(name, "100"))
		Want(t, "200 verified true", Outcome(again), again.Duplicate && again.Intent.ID == s.Intents[name])
		Want(t, "403 already_done", Outcome(s.propose("payer", pay(name, "101"))))
	}
	Want(t, "409 prior_unknown", Outcome(s.propose("payer", pay("unknown", "101"))))
	Want(t, "409 prior_unknown", Outcome(s.propose("payer", Do("note", "escalated")))) // another action, which only the fence stops
	Want(t, "409 consequence_open", Outcome(s.propose("payer", pay("awaiting_approval", "101"))))
	Want(t, "403 grant_used_up", Outcome(s.propose("once", pay("twice", "1"))))
	Want(t, "403 grant_revoked", Outcome(s.propose("revoked", pay("revoked", "1"))))
	Want(t, "403 claim_superseded", Outcome(s.propose("payer", citing("terms-1", pay("superseded", "1")))))

	// Of 10000, five payments of 100, one of 2000 and one of 3000 are spent or held.
	over := s.propose("payer", pay("over", "4500.01"))
	Want(t, "blocked true", over.Decision, slices.ContainsFunc(over.Reasons, func(r api.Reason) bool { return r.Code == api.BudgetExhausted }))
	for _, pounds := range []string{"4500", "501"} { // the second waits only under the pushed release
		s.begin(pounds, "payer", pay(pounds, pounds))
		Want(t, "awaiting_approval", s.intent(pounds).State)
		Must(s.admin.Cancel(t.Context(), s.Intents[pounds]))(t)
	}
}

func (s *site) finishIntents() {
	t, ctx := s.t, s.t.Context()
	s.approve("awaiting_approval", "treasurer")
	s.awaitState("awaiting_approval", api.Verified)

	Want(t, "false", Must(s.courier().Report(ctx, s.Unreported))(t).Late)
	s.awaitState("sending", api.Verified)

	s.bank.clearFaults()
	for _, name := range []string{"verifying", "unknown"} {
		_, _ = s.admin.Reconcile(ctx, s.Intents[name]) // a poll may have closed it already
		s.awaitState(name, api.Verified)
	}
	Must(s.admin.Resolve(ctx, s.Intents["escalated"], api.Resolution{Outcome: api.Applied, Note: "the bank put it right"}))(t)
	s.awaitState("escalated", api.Reported)

	s.begin("foreseen", "payer", pay("foreseen", "600"))
	s.awaitState("foreseen", api.Verified)
	Want(t, "reported", Must(s.agent("payer").Compensate(ctx, s.Intents["reported"], 20*time.Second))(t).State)

	before := Must(s.agent("payer").Run(ctx, "month-end"))(t)
	s.begin("in the run", "payer", inRun(pay("in the run", "1")))
	s.awaitState("in the run", api.Verified)
	Want(t, fmt.Sprint(s.intent("verified").Review.Run, " ", before.Steps+1), s.intent("in the run").Review.Run, Must(s.agent("payer").Run(ctx, "month-end"))(t).Steps)
}
