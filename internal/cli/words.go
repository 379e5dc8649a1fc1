package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
)

// meanings says of each state what is known, and no more.
var meanings = map[api.State]string{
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

func stateWords(state api.State) string { return joined(": ", string(state), meanings[state]) }

func reasonLines(reasons []api.Reason) []string {
	return each(reasons, func(r api.Reason) string { return string(r.Code) + ": " + r.Message })
}

func quorumWords(q api.Quorum) string {
	who := fmt.Sprint(q.Count, " people")
	if q.Count == 1 {
		who = "1 person"
	}
	return who + prefixed(" with the role ", q.Role) + when(q.Self, " (the requestor counts)") + ", within " + q.Expires.String()
}

func count(n int, thing string) string { return fmt.Sprint(n, " ", thing, when(n != 1, "s")) }

func moment(t time.Time) string {
	return when(!t.IsZero(), t.Local().Format("2006-01-02 15:04:05 MST"))
}

func when(holds bool, text string) string {
	if holds {
		return text
	}
	return ""
}

func prefixed(prefix, text string) string { return when(text != "", prefix+text) }

// joined joins the parts that are not empty.
func joined(between string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), between)
}

func each[T, U any](all []T, f func(T) U) (out []U) {
	for _, one := range all {
		out = append(out, f(one))
	}
	return out
}
