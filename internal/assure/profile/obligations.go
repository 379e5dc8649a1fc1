package profile

import (
	"strings"

	"github.com/doorsill/doorsill/internal/assure/conformance"
)

// flip names a conformance mutation, and describes the fact that it changes.
type flip struct{ mutation, description string }

// obligations lists the requirements whose correct outcome follows from Doorsill's guarantees, whatever the contract
// says.
var obligations = []struct {
	Obligation
	flips []flip
}{
	{Obligation{
		Name: "Its authority is current when it acts", Protocol: "The credential was valid when it was presented.",
		Owner: "the gate", Evidence: "gate.passed, with its approvers, after a grant.issued that has no grant.revoked",
	}, []flip{{"revoke-grant", "the grant is revoked after the decision"}, {"revoke-approval", "the approval is revoked"}}},
	{Obligation{
		Name:     "What it was decided on is still true",
		Protocol: "The state hash and the ids of a case and its claims arrive as they were sent.",
		Owner:    "the gate", Evidence: "decision.made, with the state's hash, the case's version and each claim's digest",
	}, []flip{
		{"move-state", "a bound fact changes after the decision"}, {"advance-case", "the case has a new version"},
		{"supersede-claim", "a cited claim is superseded"},
	}},
	{Obligation{
		Name:     "It goes to the system that it was admitted for",
		Protocol: "The peer is the one at the address that was called.",
		Owner:    "the gate", Evidence: "the intent's digest, which covers its destinations",
	}, []flip{{"mismatch-adapter", "the connector reaches another system"}}},
	{Obligation{
		Name:     "One consequence has one effect",
		Protocol: "A timeout means only that no reply came. At best, each message id is handled once.",
		Owner:    "recovery, by the contract's identity and readback",
		Evidence: "readback.made before any second gate.passed",
	}, []flip{
		{"timeout-after-commit", "behind a timeout, the target has committed"},
		{"late-arrival", "behind a timeout, the request is still on its way"},
		{"remove-runtime", "an agent that no longer exists has already sent it"},
	}},
	{Obligation{
		Name: "Success means that it happened", Protocol: "The target reported success.",
		Owner: "the readback", Evidence: "readback.made with the finding applied",
	}, []flip{{falseSuccess, "behind a success response, nothing happened"}}},
}

const falseSuccess = "false-success"

// checkObligations runs the mutations of each obligation, and adds the witnesses to the profile. It reports whether
// false-success failed and was waived.
func (p profiler) checkObligations() (waived bool) {
	for _, o := range obligations {
		for _, f := range o.flips {
			cell := p.doors.RunMutation(p.ctx, p.Baseline, f.mutation)
			if cell.Verdict != conformance.NotApplicable {
				p.Flipped++
				o.Witnesses = append(o.Witnesses, Witness{
					f.description, cell.Detail, cell.Verdict == conformance.Held, cell.Verdict == conformance.Waived,
				})
				waived = waived || f.mutation == falseSuccess && cell.Verdict == conformance.Waived
			}
		}
		if !p.Baseline.Action.Recovery.Readback && strings.HasPrefix(o.Evidence, "readback") {
			o.Owner = "a person, because the contract has no readback"
			o.Evidence = "only the target's response, or intent.resolved"
		}
		if o.Witnesses != nil {
			p.Obligations = append(p.Obligations, o.Obligation)
		}
	}
	return waived
}
