package profile

import (
	"strings"

	"github.com/doorsill/doorsill/internal/assure/conformance"
)

// flip is a fact outside the world's records, and the mutation that plays it.
type flip struct{ mutation, words string }

// obligations are those whose right answer follows from Doorsill's promises, whatever the contract says.
var obligations = []struct {
	Obligation
	flips []flip
}{
	{Obligation{
		Name: "Its authority is current when it acts", Protocol: "The credential was good when it was shown.",
		Owner: "the gate", Evidence: "gate.passed, with its approvers, after a grant.issued that has no grant.revoked",
	}, []flip{{"revoke-grant", "the grant is revoked after the decision"}, {"revoke-approval", "the approval is taken back"}}},
	{Obligation{
		Name: "What it was decided on still stands", Protocol: "A state's hash and the ids of a case and its claims arrive as they were sent.",
		Owner: "the gate", Evidence: "decision.made, with the state's hash, the case's version and each claim's digest",
	}, []flip{{"move-state", "a bound fact moves after the decision"}, {"advance-case", "the case has a new version"}, {"supersede-claim", "a cited claim is superseded"}}},
	{Obligation{
		Name: "It goes to the system that it was admitted for", Protocol: "The peer is the one at the address that was called.",
		Owner: "the gate", Evidence: "the intent's digest, which covers its destinations",
	}, []flip{{"mismatch-adapter", "the connector reaches another system"}}},
	{Obligation{
		Name: "One consequence has one effect", Protocol: "A timeout says that no answer came, and at best one message id is handled once.",
		Owner: "recovery, by the contract's identity and readback", Evidence: "readback.made before any second gate.passed",
	}, []flip{
		{"timeout-after-commit", "behind a timeout, the target has committed"}, {"late-arrival", "behind a timeout, the request is still on its way"},
		{"remove-runtime", "an agent that is gone has sent it already"},
	}},
	{Obligation{
		Name: "Success means that it happened", Protocol: "The target said so.",
		Owner: "the readback", Evidence: "readback.made with the finding applied",
	}, []flip{{falseSuccess, "behind a good answer, nothing happened"}}},
}

const falseSuccess = "false-success"

// flipTheRest reports whether the user has accepted that a false success goes unnoticed.
func (s subject) flipTheRest() (excused bool) {
	for _, o := range obligations {
		for _, f := range o.flips {
			if cell := s.doors.Play(s.ctx, s.Base, f.mutation); cell.Verdict != conformance.Moot {
				s.Flipped++
				o.Witnesses = append(o.Witnesses, Witness{f.words, cell.Detail, cell.Verdict == conformance.Held, cell.Verdict == conformance.Waived})
				excused = excused || f.mutation == falseSuccess && cell.Verdict == conformance.Waived
			}
		}
		if !s.Base.Action.Recovery.Readback && strings.HasPrefix(o.Evidence, "readback") {
			o.Owner, o.Evidence = "a person, since the contract has no readback", "none but the target's word, or intent.resolved"
		}
		if o.Witnesses != nil {
			s.Obligations = append(s.Obligations, o.Obligation)
		}
	}
	return excused
}
