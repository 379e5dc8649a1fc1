package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Resolve closes an unknown or escalated intent with the outcome that a person has determined. It accepts not_applied
// only once every attempt has settled, unless it is forced. The caller must have checked [PermResolveIntent].
func Resolve(before *Intent, p api.Person, r api.Resolution, now time.Time) (*Change, error) {
	c := tick(before, now)
	i := c.Intent
	if !isInDoubt(i.State) {
		return nil, Conflictf("only an unknown or escalated intent can be resolved, and %s is %s", i.ID, i.State)
	}
	if err := i.checkResolutionCurrent(r, now); err != nil {
		return nil, err
	}
	const forceAdvice = "force the resolution (--force on the command line) if you know that it cannot"
	settles, unsettled := i.settlesAt(Attempt.inDoubt), i.isUnsettled(now) && !r.Force
	switch {
	case r.Outcome == api.Applied:
		c.transition(api.Reported, reason(api.Resolved, "%s says that it happened: %s", p.ID, r.Note))
	case r.Outcome != api.NotApplied:
		return nil, Invalidf("the outcome must be applied or not_applied")
	case unsettled && settles.Equal(never):
		return nil, Conflictf(
			"an attempt may still arrive, and the contract has no settles_within; " + forceAdvice)
	case unsettled:
		return nil, Conflictf("an attempt may still arrive until %s; wait, or %s", formatTime(settles), forceAdvice)
	default:
		i.Result, i.Answer = nil, nil
		c.transition(api.Failed, reason(api.Resolved, "%s says that it did not happen: %s", p.ID, r.Note))
	}
	i.Forced = r.Force
	data := canon.Object{"by": p.ID, "outcome": r.Outcome, "forced": r.Force}
	c.record(evidence.IntentResolved, data, canon.Object{"note": r.Note})
	return c.finish(), nil
}

// checkResolutionCurrent rejects a resolution if the person may have missed something that affects it.
func (i *Intent) checkResolutionCurrent(r api.Resolution, now time.Time) error {
	if r.Revision == "" {
		if news := i.describeLaterEvidence(r.Outcome); news != "" {
			return Conflictf(
				"%s, so this answer must say what you saw: look at it again with `doorsill intents show %s`, and pass its revision",
				news, i.ID)
		}
		return nil
	}
	if r.Outcome == api.NotApplied && !r.Force && !i.isUnsettled(now) && r.Revision == i.revision(true) {
		return Conflictf("an attempt could still arrive when you looked, and no longer can; look in the target again")
	}
	return i.CheckRevision(r.Revision)
}

// describeLaterEvidence describes something that has happened since the intent first came into doubt and that could
// make this outcome wrong. It returns "" if there is nothing.
func (i *Intent) describeLaterEvidence(outcome string) string {
	late := slices.ContainsFunc(i.Attempts, func(a Attempt) bool { return a.Late })
	reopened := i.Shared && hasCode(i.Reasons, api.EvidenceDisagrees)
	switch {
	case len(i.deliveredAttempts()) > 1:
		return "it has had more than one attempt"
	case outcome == api.NotApplied && late:
		return "a report of its attempt came late"
	case outcome == api.NotApplied && i.readbackFoundEffect():
		return "a readback has found it " + string(i.Poll.Finding)
	case outcome == api.Applied && reopened && !late && i.Poll.Finding != contract.Applied:
		return "it was verified, and a later readback disagreed"
	}
	return ""
}
