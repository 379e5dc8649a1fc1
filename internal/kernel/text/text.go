// Package text describes states, events, grants and guarantees in the words that the command line and the console
// share. It does no layout, and callers must escape what it returns. Start with timeline.go for events, and
// guarantees.go for what a contract guarantees.
package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// StateDescriptions says what is known about an intent in each state.
var StateDescriptions = map[api.State]string{
	api.AwaitingApproval: "nothing has been sent",
	api.Queued:           "admitted, and waiting for the gate; it has had no effect",
	api.Sending:          "an attempt is under way",
	api.Verifying:        "the target has it; the effect has not been seen yet",
	api.Unknown:          "it may have happened, or may yet",
	api.Escalated:        "the evidence is missing or contradictory; a person must check the outcome",
	api.Verified:         "the effect was read back from the system of record",
	api.Reported:         "NOT CONFIRMED; only the target or a person says that it happened",
	api.Failed:           "it did not happen, and no longer can",
	api.Stopped:          "it was never sent",
}

// Quorum describes whose approval a rule requires.
func Quorum(q api.Quorum) string {
	who := Either(q.Count == 1, "1 person", fmt.Sprint(q.Count, " people"))
	return who + Prefixed(" with the role ", q.Role) + When(q.Self, " (the requestor counts)") +
		When(q.Passkey, ", signed by a passkey") + ", within " + q.Expires.String()
}

// SignedBy returns a suffix that names the passkey that signed an approval, or "" if there was none.
func SignedBy(fingerprint string) string { return Prefixed(", signed by the passkey ", fingerprint) }

// OneLine formats a value from a release on one line.
func OneLine(value any) string {
	return When(value != nil, strings.Join(strings.Fields(canon.Text(value)), " "))
}

// Count returns a number with a singular or plural noun, such as "2 lines".
func Count(n int, thing string) string { return fmt.Sprint(n, " ", thing, When(n != 1, "s")) }

// When returns the text if the condition holds, and otherwise "".
func When(holds bool, text string) string { return Either(holds, text, "") }

// Either returns yes if the condition holds, and otherwise no.
func Either(holds bool, yes, no string) string {
	if holds {
		return yes
	}
	return no
}

// Prefixed returns the text with the prefix, or "" if the text is empty.
func Prefixed(prefix, text string) string { return When(text != "", prefix+text) }

// JoinNonEmpty joins the parts that are not empty.
func JoinNonEmpty(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), between)
}

// Map returns the results of applying f to each item.
func Map[T, U any](all []T, f func(T) U) (out []U) {
	for _, one := range all {
		out = append(out, f(one))
	}
	return out
}
