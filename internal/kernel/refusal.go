package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// ReadsBackAfter reports whether a readback follows at once on an attempt with this report and class:
// to see an effect, or to check a refusal. One that the connector itself proves, such as a rollback, needs no check.
func (i *Intent) ReadsBackAfter(under *contract.Contract, r Report, class contract.Class) bool {
	if !i.Terms.Recovery.Readback || i.Attempts[r.Attempt-1].Resume {
		return false
	}
	return class == contract.OK || class == contract.Refused && !under.Execute.ProvesNoEffect(r.Outcome.Result)
}

// isCheckingRefusal reports whether the last attempt was refused, and the readback has yet to check that.
func (i *Intent) isCheckingRefusal() bool {
	return i.State == api.Sending && i.lastAttempt().Class == contract.Refused
}

// wasOnlyRefused reports whether the target refused the intent and has accepted no attempt of it,
// as far as is known. An effect that a readback finds may then be older, or someone else's.
func (i *Intent) wasOnlyRefused() bool {
	return len(i.Attempts) > 0 && i.lastAttempt().Class == contract.Refused && !slices.ContainsFunc(i.Attempts, Attempt.mayArrive)
}

func (i *Intent) refusalReason() api.Reason {
	return reason(api.TargetRefused, "the target refused it: %s", i.lastAttempt().Detail)
}

// checkRefusal takes in the one readback that a refusal gets.
func (c *Change) checkRefusal(o Observation) {
	i := c.Intent
	switch {
	case !i.wasOnlyRefused(): // late news of an earlier attempt has come meanwhile
		c.leaveSending()
	case o.Finding == contract.Applied, o.Finding == contract.Pending:
		c.transition(api.Escalated, i.refusalReason(),
			reason(api.EvidenceDisagrees, "the readback finds it %s all the same, by this request or by another; a person must look", o.Finding))
	case o.RetryAfter > 0 && c.now.Add(o.RetryAfter).Before(i.escalatesAt()):
		// A rate limit kept the readback from being made, and ends soon enough.
	default:
		c.transition(api.Failed, i.refusalReason())
	}
}
