package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// unacknowledgedJoinWindow is how long a duplicate can join a finished intent if the requestor has not been told its
// outcome.
const unacknowledgedJoinWindow = 24 * time.Hour

// findDuplicate returns the intent that the candidate duplicates, or the reasons why earlier intents prevent it. It
// returns neither if the candidate is a new change.
func (c *Candidate) findDuplicate(f Facts) (*Intent, []api.Reason) {
	if c.Action.Effect == contract.Read {
		return nil, nil
	}
	if f.Compensation != nil {
		return f.Compensation, nil
	}
	if c.Undoes != nil && !f.Original.Done() {
		return nil, []api.Reason{notUndoableReason(c.Undoes.ID, f.Original)}
	}
	repeats := c.Proposal.RepeatOf != ""
	switch {
	case !repeats:
	case f.Repeated == nil || !c.sameConsequence(f.Repeated):
		return nil, oneReason(api.InvalidArguments, "repeat_of must name an earlier intent of yours with these same arguments")
	case f.Successor != nil && !c.Action.HasIdentity():
		return f.Successor, nil
	case f.Successor != nil && f.Earlier != nil && f.Earlier.ID == f.Successor.ID: // a retry of the repeat
		repeats = false
	case f.Repeated.State.Void():
		// Repeating an intent that had no effect is an ordinary proposal.
		repeats = false
	}
	if f.Earlier == nil {
		return nil, nil
	}
	return c.compareWithEarlier(*f.Earlier, repeats, f.Now)
}

// compareWithEarlier is [Candidate.findDuplicate] for a candidate with the same consequence as an earlier intent.
// Repeats is true if the agent deliberately asks for the effect again.
func (c *Candidate) compareWithEarlier(earlier Earlier, repeats bool, now time.Time) (*Intent, []api.Reason) {
	// Without an identity, the consequence already covers all the arguments that matter.
	same := !c.Action.HasIdentity() || earlier.Normal.ArgsDigest == c.Normal.ArgsDigest
	// Setting a value to A, then B, then A again is three effects, so the third does not join the first.
	joins := same && !repeats && c.Undoes == nil && (len(earlier.Later) == 0 || !c.setsValue())
	switch {
	case earlier.State.Done() && (earlier.Undo.Done() || !c.withinRepeatWindow(earlier.Intent, now)):
		return nil, nil
	case joins:
		return earlier.Intent, nil
	case isInDoubt(earlier.State):
		return nil, []api.Reason{priorUnknownReason(earlier.ID, earlier.State)}
	case earlier.State.Open():
		return nil, oneReason(api.ConsequenceOpen, "%s has the same consequence and is still %s", earlier.ID, earlier.State)
	case !c.Action.HasIdentity(): // an undo or a deliberate repeat is a new effect
		return nil, nil
	case c.Undoes != nil:
		return nil, oneReason(api.AlreadyDone, "%s has already done what would undo %s", earlier.ID, c.Undoes.ID)
	case !same:
		return nil, oneReason(api.AlreadyDone, "%s has already done this, with other arguments", earlier.ID)
	case c.Action.RepeatAfter == contract.Forever:
		return nil, oneReason(api.AlreadyDone,
			"%s has done this, and its identity allows it only once, so repeat_of is refused", earlier.ID)
	}
	return nil, oneReason(api.AlreadyDone, "%s has done this, and its identity allows no repeat before %s",
		earlier.ID, formatTime(earlier.Since.Add(c.Action.RepeatAfter)))
}

func (c *Candidate) setsValue() bool {
	return c.Action.Effect == contract.Reversible && c.Action.HasResource() && !c.Action.HasIdentity()
}

// withinRepeatWindow reports whether a finished intent is recent enough for the candidate to be its duplicate.
func (c *Candidate) withinRepeatWindow(done *Intent, now time.Time) bool {
	age := now.Sub(done.Since)
	return c.Action.RepeatAfter == contract.Forever || age < c.Action.RepeatAfter ||
		!c.Action.HasIdentity() && !done.Told && age < unacknowledgedJoinWindow
}

// notUndoableReason returns the reason to refuse an undo whose original is no longer done, because of a late report or
// readback.
func notUndoableReason(id string, state api.State) api.Reason {
	if state.Open() {
		return priorUnknownReason(id, state)
	}
	return reason(api.PreconditionFailed, "%s did not take effect after all, so there is nothing to undo", id)
}

func isInDoubt(state api.State) bool { return state == api.Unknown || state == api.Escalated }

func priorUnknownReason(id string, state api.State) api.Reason {
	return reason(api.PriorUnknown, "%s is %s: it may have happened, or may yet", id, state)
}

// NeedsMarkTold reports whether [MarkTold] would change anything.
func (i *Intent) NeedsMarkTold(requestor string) bool {
	return i.State.Done() && !i.Told && !i.Terms.HasIdentity && i.Origin.Requestor == requestor
}

// MarkTold records that the requestor has been told that the intent is done. From then on an identical proposal joins
// it only within repeat_after, and not for the whole of [unacknowledgedJoinWindow].
func MarkTold(i *Intent, requestor string, now time.Time) *Change {
	c := tick(i, now)
	c.Intent.Told = i.Told || i.NeedsMarkTold(requestor)
	return c.finish()
}

// RequestorOf returns the id of the grant's requestor to compare with an intent's: the former id if the intent was made
// under that, and otherwise the current one.
func (g *Grant) RequestorOf(i *Intent) string {
	if i.Origin.Requestor == g.FormerRequestor && g.FormerRequestor != "" {
		return g.FormerRequestor
	}
	return g.Requestor
}

// formerConsequence returns the candidate's consequence under its requestor's former id, or "" if there is none.
func (c *Candidate) formerConsequence() string {
	if c.grant.FormerRequestor == "" {
		return ""
	}
	// The error is ignored: if the consequence cannot be computed, no intent was stored under it.
	former, _ := c.Action.Rekey(c.Normal.Args, c.grant.FormerRequestor)
	return former.Consequence
}

// sameConsequence reports whether an intent has the candidate's consequence, under the current or former id of its
// requestor.
func (c *Candidate) sameConsequence(i *Intent) bool {
	stored := i.Normal.Consequence
	return stored == c.Normal.Consequence || stored != "" && stored == c.formerConsequence()
}
