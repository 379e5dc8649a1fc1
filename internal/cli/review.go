package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel/text"
)

// showReview prints what a person needs in order to judge an intent, starting with its consequence.
func (out printer) showReview(i api.Intent, events []api.Event) {
	r := cmp.Or(i.Review, &api.Review{})
	out.Field("Consequence", i.Summary)
	out.Field("Action", i.Action+", "+r.Effect)
	out.showResources(i.Resource, i.Resources)
	if r.Amount != nil {
		out.Field("Amount", r.Amount.String())
	}
	out.Field("State", describeState(i.State))
	out.Field("Expires", formatTime(i.ExpiresAt))
	out.BlankLine()
	out.Field("Who", append([]string{r.Agent + " for " + r.Requestor, "under " + r.Grant},
		each(r.Ancestors, ancestorLine)...)...)
	out.Field("Purpose", r.Purpose)
	out.Field("Case", describeCase(r.Case, r.CaseVersion))
	out.Field("Claims", citationLines(r.Claims)...)
	out.Field("Repeats", i.RepeatOf)
	out.Field("Undoes", i.Compensates)
	out.showDocument("Arguments", r.Args)
	out.showFacts(r.Facts, r.Assumed)
	out.showRequest(r.Connector, r.Request, r.Notes)
	out.BlankLine()
	out.Field("Services", append(adviceLines(latestAdvice(events)), r.Remarks...)...)
	out.Field("Approvals", slices.Concat(each(r.Quorums, quorumLine), each(r.Approvals, func(given api.Approval) string {
		return "given by " + given.By + " at " + formatTime(given.At) + preApprovalSuffix(given.Advance) +
			text.SignedBy(given.Passkey) + when(given.Digest != i.Digest, ", for an earlier digest") +
			prefixed(": ", given.Note)
	}))...)
	out.Field("Attempts", each(i.Attempts, attemptLine)...)
	out.Field("Readback", lastReadbackResult(events))
	out.Field("Reasons", reasonLines(i.Reasons)...)
	out.showDocument("Result", i.Result)
	out.Field("Intent", i.ID)
	out.UnwrappedField("Digest", i.Digest)
	out.UnwrappedField("Revision", i.Revision)
}

func attemptLine(a api.Attempt) string {
	return fmt.Sprintf("%d, at %s, %s%s", a.Number, formatTime(a.GatedAt), text.Attempt(a.Outcome), prefixed(": ", a.Detail))
}

func lastReadbackResult(events []api.Event) string {
	for _, e := range slices.Backward(events) {
		if finding := text.ParseEvent(e).Finding; finding != "" {
			return "the last, at " + formatTime(e.Time) + ", " + text.Finding(finding)
		}
	}
	return ""
}

func quorumLine(q api.Quorum) string { return q.Rule + " asks for " + text.Quorum(q) }

func ancestorLine(h api.Holder) string { return "delegated by " + h.Agent + " from " + h.Grant }

func preApprovalSuffix(id string) string { return prefixed(", in advance as ", id) }

func describeCase(id string, version int64) string {
	return id + when(id != "" && version != 0, fmt.Sprint(", at version ", version))
}

// citationLines describes the cited claims. A contradiction gets its own line, so that a long source cannot push it out
// of sight.
func citationLines(all []api.Citation) (lines []string) {
	for _, c := range all {
		lines = append(lines, fmt.Sprintf("%s, a %s from %q", c.ID, c.Kind, c.Source),
			prefixed("  CONTRADICTED by ", commaList(c.ContradictedBy)))
	}
	return lines
}

func (out printer) showAdvice(advice map[string]string) {
	out.Field("Services", adviceLines(advice)...)
}

var adviceText = map[string]string{
	"allow": "had no objection", "approve": "asked for approval", "pause": "paused it", "block": "blocked it",
	"none": "gave no usable answer",
}

func adviceLines(advice map[string]string) []string {
	return each(canon.Keys(advice), func(rule string) string {
		return "the policy service of " + rule + " " + cmp.Or(adviceText[advice[rule]], advice[rule])
	})
}

// latestAdvice returns the most recent answers of the policy services, by rule.
func latestAdvice(events []api.Event) map[string]string {
	for _, e := range slices.Backward(events) {
		if advice := text.ParseEvent(e).Advice; advice != nil {
			return advice
		}
	}
	return nil
}

// showOutcome prints an intent's current state and result.
func (out printer) showOutcome(i api.Intent) {
	out.Field("Intent", i.ID)
	out.Field("Consequence", i.Summary)
	out.Field("State", describeState(i.State))
	out.Field("Why", reasonLines(i.Reasons)...)
	out.showDocument("Result", i.Result)
}

func (out printer) showResources(first string, all []string) {
	if len(all) == 0 {
		all = []string{first}
	}
	out.Field("Resource", all...)
}

func (out printer) showFacts(facts []byte, assumed []string) {
	if string(facts) != "{}" {
		out.showDocument("Facts", facts)
	}
	out.Field("Assumed", prefixed("NOT READ, but taken from on_unavailable: ", commaList(assumed)))
}

func (out printer) showRequest(connector string, request, notes []byte) {
	out.showDocument("Request", request, prefixed("through ", connector))
	out.showDocument("Review", notes)
}
