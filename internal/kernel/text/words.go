// Package text puts states, events and guarantees into the plain words that the
// command line and the console share. It knows no screen, and escapes nothing.
package text

import (
	"fmt"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// StateDescriptions says of each state what is known, and no more.
var StateDescriptions = map[api.State]string{
	api.AwaitingApproval: "nothing has been sent",
	api.Queued:           "admitted, and waiting for the gate; it has had no effect",
	api.Sending:          "an attempt is under way",
	api.Verifying:        "the target has it; the effect has not been seen yet",
	api.Unknown:          "it may have happened, or may yet",
	api.Escalated:        "the evidence ran out or disagrees; a person must look",
	api.Verified:         "the effect was read back from the system of record",
	api.Reported:         "NOT CONFIRMED; only the target or a person says that it happened",
	api.Failed:           "it did not happen, and no longer can",
	api.Stopped:          "it was never sent",
}

// Quorum says whose approval a rule asks for.
func Quorum(q api.Quorum) string {
	who := fmt.Sprint(q.Count, " people")
	if q.Count == 1 {
		who = "1 person"
	}
	return who + Prefixed(" with the role ", q.Role) + When(q.Self, " (the requestor counts)") + When(q.Passkey, ", signed by a passkey") + ", within " + q.Expires.String()
}

// SignedBy says which passkey signed an approval, if one did.
func SignedBy(fingerprint string) string { return Prefixed(", signed by the passkey ", fingerprint) }

// OneLine puts a value of a release on one line.
func OneLine(value any) string {
	return When(value != nil, strings.Join(strings.Fields(canon.Text(value)), " "))
}

// Count is so many of a thing.
func Count(n int, thing string) string { return fmt.Sprint(n, " ", thing, When(n != 1, "s")) }

// When is text, or else nothing.
func When(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

// Either is one text if something holds, and else the other.
func Either(holds bool, yes, no string) string {
	if holds {
		return yes
	}
	return no
}

// Prefixed puts a prefix before text that is not empty.
func Prefixed(prefix, text string) string { return When(text != "", prefix+text) }

// JoinNonEmpty joins the parts that are not empty.
func JoinNonEmpty(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), between)
}

// Map is what f makes of each of some things.
func Map[T, U any](all []T, f func(T) U) (out []U) {
	for _, one := range all {
		out = append(out, f(one))
	}
	return out
}
