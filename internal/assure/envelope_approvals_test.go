package assure_test

import (
	"strings"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/assure"
	"github.com/doorsill/doorsill/internal/assure/envelope"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

// checkEdited edits the envelope, and returns the verdict with its reason codes.
func (w pendingIntent) checkEdited(edit func(*evidence.Envelope)) string {
	e := Must(evidence.NewEnvelope(w.ID, w.entries()))(w.t)
	edit(e)
	f := envelope.Check(w.release, *e, nil, w.Now())
	return assure.WithReasons(f.Verdict, f.Reasons)
}

func TestEnvelopeApprovalCoversOnlyWhatWasApproved(t *testing.T) {
	r, text := example(t, "treasury", "args.amount == money(", "args.amount >= money(")
	w := proposeFirst(t, r, withScenarios(text, paysLarge))
	w.base.Approve(w.Simulation, w.Intent)
	const mismatch = "DENY (envelope_inconsistent, approval_required)"
	for name, c := range map[string]struct {
		want string
		edit func(*evidence.Envelope)
	}{
		"unedited": {"ALLOW", func(*evidence.Envelope) {}},
		"another amount": {mismatch, func(e *evidence.Envelope) {
			e.Action.Args = []byte(strings.Replace(string(e.Action.Args), "5000.00", "6000.00", 1))
			e.Action.ArgsDigest, e.Action.Amount = "", nil
		}},
		"another intent":     {mismatch, func(e *evidence.Envelope) { e.Identity.ID = "int_other" }},
		"another purpose":    {mismatch, func(e *evidence.Envelope) { e.Context.Purpose = "other" }},
		"no key":             {"PAUSE (approval_required)", func(e *evidence.Envelope) { e.Identity.Key = "" }},
		"an unknown opinion": {mismatch, func(e *evidence.Envelope) { e.Authority.Approvals[0].Said = "maybe" }},
		"an unknown verdict": {"DENY (envelope_inconsistent)", func(e *evidence.Envelope) { e.State.Decision = "maybe" }},
		"a refusal": {
			"DENY (envelope_inconsistent)",
			func(e *evidence.Envelope) { e.State.Decision, e.State.State = api.Blocked, "" },
		},
		"a duplicate": {
			"DENY (envelope_inconsistent)", func(e *evidence.Envelope) { e.Identity.Joins = "int_other" },
		},
	} {
		Want(t, name+": "+c.want, name+":", w.checkEdited(c.edit))
	}
}

func TestEnvelopeNeedsTheApprovalThatARoleCalledFor(t *testing.T) {
	const rule = "\npolicy:\n  - {name: juniors, actions: [payment.release], when: '\"junior\" in requestor.roles', then: approve}\n"
	r, text := example(t, "treasury", "\npolicy:\n", rule)
	sandbox, tested := runScenarios(t, r, withScenarios(text, paysSmall))
	base := sandbox.Baselines(t.Context(), tested)[0]
	p, proposal := base.Begin(t.Context())
	Check(t, p.Enrol(api.Person{ID: "person:clerk", Roles: []string{"junior"}}))
	w := pendingIntent{p, base, p.Propose(base.Grant, proposal).Intent, sandbox.Release(), t}
	Want(t, "PAUSE (approval_required)", w.checkEdited(func(e *evidence.Envelope) { e.Authority.Quorums = nil }))
	Want(t, "PAUSE (approval_required)", w.checkEdited(func(e *evidence.Envelope) { e.Authority.Roles = nil }))
}
