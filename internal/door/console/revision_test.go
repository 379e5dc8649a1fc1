package console_test

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/cli/demo/treasury"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// field returns the value of a hidden field of the page.
func (p page) field(name string) string {
	return regexp.MustCompile(`name="` + name + `" value="([^"]*)"`).FindStringSubmatch(p.html)[1]
}

// waitSettled waits until an intent is unknown after the given number of attempts, none of which can still arrive.
func (s *fixture) waitSettled(id string, attempts int) api.Intent {
	s.t.Helper()
	for limit := time.Now().Add(Patience); time.Now().Before(limit); time.Sleep(20 * time.Millisecond) {
		asked := time.Now()
		i := Must(s.Admin.Intent(s.t.Context(), id))(s.t)
		if i.State == api.Unknown && len(i.Attempts) == attempts && asked.After(i.Attempts[attempts-1].Deadline.Add(600*time.Millisecond)) {
			return i
		}
	}
	s.t.Fatalf("%s never settled after %d attempts", id, attempts)
	return api.Intent{}
}

// lostPayment proposes a payment whose first attempt never arrives, and cannot be read back.
func (s *fixture) lostPayment(invoice string) api.Intent {
	s.release = strings.NewReplacer("timeout: 10s", "timeout: 1s", "escalate_after: 100ms", "escalate_after: 1h",
		"settles_within: 20s", "settles_within: 500ms").Replace(s.release)
	s.reloadWith("")
	s.readbacksDown.Store(true)
	s.Bank.InjectFault(invoice, treasury.NeverArrives)
	return s.waitSettled(s.Propose(s.payment(invoice, 500, "acme"), 0).Intent.ID, 1)
}

// resendUnseen makes the server retry a lost payment. The bank pays it, but its reply and its readbacks fail.
func (s *fixture) resendUnseen(i api.Intent) api.Intent {
	s.Bank.InjectFault(strings.TrimPrefix(i.Resource, "invoice:"), treasury.Outage)
	s.readbacksDown.Store(false)
	Must(s.Admin.Reconcile(s.t.Context(), i.ID))(s.t)
	return s.waitSettled(i.ID, 2)
}

func TestAnswerFromBeforeSecondAttemptIsRefused(t *testing.T) {
	t.Parallel()
	s, ctx := newFixture(t, ""), t.Context()
	first, r := s.lostPayment("INV-1"), s.httpClient(s.Admin)
	path := "/intents/" + first.ID
	old := r.get(path).field("revision")
	Want(t, first.Revision, old)
	second := s.resendUnseen(first)

	for _, do := range []string{api.NotApplied, api.Applied, "cancel"} {
		r.post(path, "do", do, "note", "Looked.", "force", "on", "revision", old).wantText(t, 409, "has changed since you looked",
			"Attempt 2", "Looked.")
	}
	for _, revision := range []string{old, ""} {
		Want(t, "409", Status(s.Admin.Resolve(ctx, first.ID, api.Resolution{Outcome: api.NotApplied, Note: "Looked.", Revision: revision})))
	}
	Want(t, "409", Status(s.Admin.CancelAt(ctx, first.ID, old)))
	Want(t, "409 unknown", Outcome(s.Propose(s.payment("INV-1", 500, "acme"), 0)))
	resolved := Must(s.Admin.Resolve(ctx, first.ID, api.Resolution{Outcome: api.Applied, Note: "On the statement.", Revision: second.Revision}))(t)
	Want(t, "reported [INV-1]", resolved.State, s.paid())
}

func TestRevisionSurvivesApprovalsButNotSend(t *testing.T) {
	t.Parallel()
	s, ctx := newFixture(t, ""), t.Context()
	one, two := s.person("one", "controller"), s.person("two", "controller")
	edit := s.proposeUntil(proposal("terms.edit", map[string]any{"invoice": "INV-1", "text": "New terms\n"}), api.AwaitingApproval)
	seen := Must(two.Intent(ctx, edit.ID))(t)
	opinion := api.Opinion{Digest: seen.Digest, Revision: seen.Revision}
	Must(s.Admin.Halt(ctx, api.HaltRequest{}))(t)
	Must(one.Approve(ctx, edit.ID, opinion))(t)
	Want(t, "409", Status(two.Approve(ctx, edit.ID, api.Opinion{Digest: seen.Digest, Revision: "another"})))
	Want(t, "queued", Must(two.Approve(ctx, edit.ID, opinion))(t).State)
	Want(t, "409 409", Status(one.RevokeApprovalAt(ctx, edit.ID, "another")),
		Status(one.Reject(ctx, edit.ID, api.Opinion{Digest: seen.Digest, Revision: "another"})))
	Want(t, "stopped", Must(one.Reject(ctx, edit.ID, opinion))(t).State)
	Must(s.Admin.Resume(ctx, api.HaltRequest{}))(t)

	waiting := Must(one.Intent(ctx, s.waitingPayment("INV-2", 5000).ID))(t)
	Must(two.Approve(ctx, waiting.ID, api.Opinion{Digest: waiting.Digest}))(t)
	Want(t, "verified 409 [INV-2]", s.waitClosed(waiting.ID), Status(one.CancelAt(ctx, waiting.ID, waiting.Revision)), s.paid())
}

func TestUndoChecksRevision(t *testing.T) {
	t.Parallel()
	s, ctx := newFixture(t, ""), t.Context()
	id := s.proposeUntil(proposal("invoice.reschedule", map[string]any{"invoice": "INV-1004", "due": "2030-03-01"}), api.Verified).ID
	Want(t, "409 2030-03-01", Status(s.Admin.CompensateAt(ctx, id, "another")), s.ERP.Invoices()[3].Due)
	Want(t, "admitted", Must(s.Admin.CompensateAt(ctx, id, Must(s.Admin.Intent(ctx, id))(t).Revision))(t).Decision)
}

func TestApprovalOfChangedStateIsNotRecorded(t *testing.T) {
	t.Parallel()
	s, ctx := newFixture(t, ""), t.Context()
	controller := s.person("controller", "controller")
	r, pressed, opened, asked := s.httpClient(controller), s.waitingPayment("INV-1", 5000), s.waitingPayment("INV-2",
		5000), s.waitingPayment("INV-3", 5000)
	for _, invoice := range []string{"INV-1", "INV-2", "INV-3"} {
		s.ERP.Edit(invoice, func(i *treasury.Invoice) { i.Status = "on_hold" })
	}
	s.httpClient(s.person("stranger")).get("/intents/"+opened.ID).wantText(t, 404)
	r.get("/").wantText(t, 200, "Waiting for you 3")
	r.post("/intents/"+pressed.ID, "do", "approve", "digest", pressed.Digest).wantText(t, 409, "approval was not recorded", `"on_hold"`)
	r.get("/intents/"+opened.ID).wantText(t, 200, "Stopped", `"on_hold"`)
	Want(t, "stopped", Must(controller.Reconcile(ctx, asked.ID))(t).State)
	r.get("/").wantText(t, 200, "Waiting for you 0")
	Want(t, "0 []", len(Must(controller.Intent(ctx, pressed.ID))(t).Review.Approvals), s.paid())
}

func TestResumeLiftsOnlyTheHaltThatWasShown(t *testing.T) {
	t.Parallel()
	s, ctx := newFixture(t, ""), t.Context()
	r := s.httpClient(s.Admin)
	Must(s.Admin.Halt(ctx, api.HaltRequest{Connector: "bank", Note: "Maintenance."}))(t)
	old := r.get("/connectors").field("at")
	Must(s.Admin.Halt(ctx, api.HaltRequest{Connector: "bank", Note: "Suspected fraud."}))(t)
	refused := r.post("/connectors", "do", "resume", "connector", "bank", "at", old)
	refused.wantText(t, 409, "halted again", "Suspected fraud.")
	r.post("/connectors", "do", "resume", "connector", "bank", "at", refused.field("at")).wantText(t, 200, "!is halted")
}
