package kernel

import (
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// unacknowledgedJoinWindow is how long a finished intent is joined while its requestor has not heard of it.
const unacknowledgedJoinWindow = 24 * time.Hour

// findDuplicate finds the intent that a candidate duplicates, or else what earlier
// intents of its consequence hold against it.
func (c *Candidate) findDuplicate(f Facts) (*Intent, []api.Reason) {
	if c.Action.Effect == contract.Read {
		return nil, nil
	}
	if f.Compensation != nil {
		return f.Compensation, nil
	}
	if c.Undoes != nil && !f.Original.Done() {
		return nil, []api.Reason{notUndoable(c.Undoes.ID, f.Original)}
	}
	repeats := c.Proposal.RepeatOf != ""
	switch {
	case !repeats:
	case f.Repeated == nil || !c.SameConsequence(f.Repeated):
		return nil, []api.Reason{reason(api.InvalidArguments, "repeat_of must name an earlier intent of yours with these same arguments")}
	case f.Successor != nil && !c.Action.HasIdentity():
		return f.Successor, nil
	case f.Successor != nil && f.Earlier != nil && f.Earlier.ID == f.Successor.ID: // a retry of the repeat
		repeats = false
	case f.Repeated.State.Void(): // repeating what never happened is an ordinary proposal
		repeats = false
	}
	if f.Earlier == nil {
		return nil, nil
	}
	return c.compareWithEarlier(*f.Earlier, repeats, f.Now)
}

// compareWithEarlier is the table of what an earlier intent of the same consequence means.
func (c *Candidate) compareWithEarlier(earlier Earlier, repeats bool, now time.Time) (*Intent, []api.Reason) {
	// Without an identity, the consequence stands for all the arguments that matter.
	same := !c.Action.HasIdentity() || earlier.Normal.ArgsDigest == c.Normal.ArgsDigest
	// Setting A, then B, then A is three effects.
	joins := same && !repeats && c.Undoes == nil && (len(earlier.Later) == 0 || !c.setsValue())
	switch {
	case earlier.State.Done() && (earlier.Undo.Done() || !c.withinRepeatWindow(earlier.Intent, now)):
		return nil, nil
	case joins:
		return earlier.Intent, nil
	case isInDoubt(earlier.State):
		return nil, []api.Reason{priorUnknown(earlier.ID, earlier.State)}
	case earlier.State.Open():
		return nil, []api.Reason{reason(api.ConsequenceOpen, "%s has the same consequence and is still %s", earlier.ID, earlier.State)}
	case !c.Action.HasIdentity(): // an undo, or a repeat on purpose, is a new effect
		return nil, nil
	case c.Undoes != nil:
		return nil, []api.Reason{reason(api.AlreadyDone, "%s has already done what would undo %s", earlier.ID, c.Undoes.ID)}
	case !same:
		return nil, []api.Reason{reason(api.AlreadyDone, "%s has already done this, with other arguments", earlier.ID)}
	case c.Action.RepeatAfter == contract.Forever:
		return nil, []api.Reason{reason(api.AlreadyDone, "%s has done this, and its identity allows it only once, so repeat_of is refused", earlier.ID)}
	}
	return nil, []api.Reason{reason(api.AlreadyDone, "%s has done this, and its identity allows no repeat before %s", earlier.ID, formatTime(earlier.Since.Add(c.Action.RepeatAfter)))}
}

func (c *Candidate) setsValue() bool {
	return c.Action.Effect == contract.Reversible && c.Action.HasResource() && !c.Action.HasIdentity()
}

// withinRepeatWindow reports whether a finished intent still counts as this consequence.
func (c *Candidate) withinRepeatWindow(done *Intent, now time.Time) bool {
	age := now.Sub(done.Since)
	return c.Action.RepeatAfter == contract.Forever || age < c.Action.RepeatAfter ||
		!c.Action.HasIdentity() && !done.Told && age < unacknowledgedJoinWindow
}

// notUndoable is for an intent that late news has taken out of done.
func notUndoable(id string, state api.State) api.Reason {
	if state.Open() {
		return priorUnknown(id, state)
	}
	return reason(api.PreconditionFailed, "%s has turned out not to have happened, so there is nothing to undo", id)
}

func isInDoubt(state api.State) bool { return state == api.Unknown || state == api.Escalated }

func priorUnknown(id string, state api.State) api.Reason {
	return reason(api.PriorUnknown, "%s is %s: it may have happened, or may yet", id, state)
}

// NeedsMarkTold reports whether [MarkTold] would change anything.
func (i *Intent) NeedsMarkTold(requestor string) bool {
	return i.State.Done() && !i.Told && !i.Terms.Identified && i.Origin.Requestor == requestor
}

// MarkTold notes that a requestor has heard how an intent closed.
func MarkTold(i *Intent, requestor string, now time.Time) *Change {
	c := tick(i, now)
	c.Intent.Told = i.Told || i.NeedsMarkTold(requestor)
	return c.finish()
}

// RequestorOf is the grant's requestor, under the id that an intent knows it by.
func (g *Grant) RequestorOf(i *Intent) string {
	if i.Origin.Requestor == g.FormerRequestor && g.FormerRequestor != "" {
		return g.FormerRequestor
	}
	return g.Requestor
}

// formerConsequence is what the candidate's consequence was under its requestor's former id. It is empty if there is none.
func (c *Candidate) formerConsequence() string {
	if c.grant.FormerRequestor == "" {
		return ""
	}
	former, _ := c.Action.Rekey(c.Normal.Args, c.grant.FormerRequestor) // what cannot be named was not stored
	return former.Consequence
}

// SameConsequence reports whether an intent has the candidate's consequence, under either id of its requestor.
func (c *Candidate) SameConsequence(i *Intent) bool {
	stored := i.Normal.Consequence
	return stored == c.Normal.Consequence || stored != "" && stored == c.formerConsequence()
}
