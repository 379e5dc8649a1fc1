package kernel

import (
	"errors"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// JoinCheck is a fresh check of a finished intent that a proposal would join. Without an identity, equal
// arguments do not show that the proposal is a retry, or that the earlier result still holds.
type JoinCheck struct {
	Intent  string
	Blocker JoinBlocker
}

// JoinBlocker is why a proposal may not join a finished intent. It is empty if the proposal may.
type JoinBlocker string

// The obstacles. They are stored in the record.
const (
	effectGone       JoinBlocker = "gone"         // the readback proves that the effect is no longer there
	effectAltered    JoinBlocker = "altered"      // the target differs from what the intent left, which proves less
	effectUnseen     JoinBlocker = "unseen"       // it has no readback, and the state is what it was before
	targetUnreadable JoinBlocker = "unread"       // the readback gave no answer
	laterChange      JoinBlocker = "later_change" // a later intent may have outdated the result
	otherOrigin      JoinBlocker = "other_origin" // it came from another grant, run or case, and has no readback
)

// LaterChanges says which intents have been sent since a finished one.
type LaterChanges struct{ OnResource, ByRequestor bool }

// NeedsJoinCheck is the finished intent that [Decide] needs [Facts.Recheck] of, or nil.
func (c *Candidate) NeedsJoinCheck(f Facts) *Intent {
	if c.Refusals(f) != nil || c.Action.Effect == contract.Read {
		return nil
	}
	match, _ := c.findDuplicate(f)
	if match == nil || !match.State.Done() {
		return nil
	}
	// An identity that is done for good gets its receipt, unless the readback can show that the effect is gone.
	if c.matchedByIdentity() && c.Action.RepeatAfter == contract.Forever && !c.Action.ReadsPresentState() {
		return nil
	}
	return match
}

// matchedByIdentity reports whether the contract's identity, and not the timing, says that the candidate is a duplicate.
func (c *Candidate) matchedByIdentity() bool { return c.Action.HasIdentity() && c.Undoes == nil }

// WaitingDuplicate is the intent of the candidate's consequence that waits for approval or for the gate, or nil.
func (c *Candidate) WaitingDuplicate(f Facts) *Intent {
	if c.Refusals(f) != nil || f.Earlier == nil || !f.Earlier.isWaiting() {
		return nil
	}
	return f.Earlier.Intent
}

// CheckJoin reads a finished intent back under the contract that it was made under.
func (c *Candidate) CheckJoin(i *Intent, under *contract.Contract, later LaterChanges, call contract.Caller, now time.Time) JoinCheck {
	look := joinChecker{i, under, i.Vars(under, now), call}
	if !c.matchedByIdentity() {
		return JoinCheck{i.ID, c.findJoinBlocker(look, later, now)}
	}
	if obstacle := look.readBack(); obstacle != targetUnreadable {
		return JoinCheck{i.ID, obstacle}
	}
	return JoinCheck{Intent: i.ID}
}

func (c *Candidate) findJoinBlocker(look joinChecker, later LaterChanges, now time.Time) JoinBlocker {
	hasReadback := look.intent.Terms.Recovery.Readback
	switch {
	case hasReadback && look.under.ReadsPresentState():
		return c.unlessRetry(look.readBack(), look.intent, now)
	// Any other readback may find the intent's own trace for ever, whatever has happened since.
	case later.OnResource, later.ByRequestor && (!hasReadback || !look.under.HasResource()):
		return laterChange
	case !hasReadback && !c.origin.sameConversation(look.intent.Origin):
		return otherOrigin
	case look.intent.IsErased():
		return ""
	}
	test := look.readBack
	if !hasReadback {
		test = look.compareState
	}
	if obstacle := test(); obstacle != "" {
		return obstacle
	}
	return look.testUndoGuard()
}

// unlessRetry keeps an irreversible effect that is gone from being repeated by what may be a retry:
// a retried deletion must not delete what someone has made again.
func (c *Candidate) unlessRetry(found JoinBlocker, i *Intent, now time.Time) JoinBlocker {
	mayBeRetry := now.Sub(i.Since) < c.Action.RepeatAfter || c.origin.sameConversation(i.Origin)
	if found == effectGone && c.Action.Effect == contract.Irreversible && mayBeRetry {
		return effectAltered
	}
	return found
}

func (o Origin) sameConversation(other Origin) bool {
	return o.Grant == other.Grant && o.Run.Name == other.Run.Name && o.Case == other.Case
}

// joinChecker is the reads that can show whether a finished intent's effect is still there.
type joinChecker struct {
	intent *Intent
	under  *contract.Contract
	vars   expr.Vars
	call   contract.Caller
}

func (r joinChecker) readBack() JoinBlocker {
	if !r.intent.Terms.Recovery.Readback {
		return ""
	}
	switch finding := r.under.ReadBack(r.vars, r.intent.Answer, r.call).Finding; {
	case finding == contract.Applied:
		return ""
	case finding == contract.Unavailable:
		return targetUnreadable
	case r.under.ReadsPresentState() && (finding == contract.Absent || finding == contract.Diverged && r.under.Effect == contract.Reversible):
		return effectGone
	}
	return effectAltered
}

// compareState objects if the state is what it was before the effect, as it is once someone has reverted that.
func (r joinChecker) compareState() JoinBlocker {
	before := r.intent.Binding.Seen.Facts
	if len(before) == 0 {
		return ""
	}
	state, err := r.under.ReadState(r.vars, r.call)
	switch {
	case errors.Is(err, contract.ErrArguments): // it is gone, as after a deletion
		return ""
	case err != nil:
		return targetUnreadable
	case canon.Text(state.Facts) == canon.Text(before):
		return effectUnseen
	}
	return ""
}

// testUndoGuard uses the if of compensate, which holds only while the effect is as the intent left it.
func (r joinChecker) testUndoGuard() JoinBlocker {
	if r.under.Compensation == nil {
		return ""
	}
	unmet, err := r.under.CheckUndo(r.vars, r.intent.Result, r.call)
	switch {
	case err != nil:
		return targetUnreadable
	case unmet != "":
		return effectAltered
	}
	return ""
}

// refuseJoin says why a proposal neither joins a finished intent nor is sent. To send it could repeat the
// effect of a retry, so that takes repeat_of. It is nil if the proposal is to be decided as a new one.
func (c *Candidate) refuseJoin(i *Intent, obstacle JoinBlocker, now time.Time) []api.Reason {
	elapsed := now.Sub(i.Since)
	age, windowOver := api.Duration(elapsed.Truncate(time.Second)), elapsed >= c.Action.RepeatAfter
	since := "the target is no longer as it left it"
	switch obstacle {
	case targetUnreadable:
		return []api.Reason{reason(api.StateUnavailable, "%s did this %s ago, and the target cannot be read to see whether that still holds", i.ID, age)}
	case effectUnseen:
		since = "the target's state does not show that its effect is still there"
	case laterChange:
		since = "other changes have been made since, so its result may be out of date"
	case otherOrigin:
		since = "that was under another grant, run or case"
	}
	switch {
	case c.Undoes != nil:
		return []api.Reason{reason(api.AlreadyDone, "%s undid %s %s ago, and an intent is undone only once; %s", i.ID, c.Undoes.ID, age, since)}
	case c.matchedByIdentity():
		return []api.Reason{reason(api.AlreadyDone, "%s did this %s ago, and %s; its identity allows no repeat now", i.ID, age, since)}
	case c.Proposal.RepeatOf != "":
	case obstacle == effectGone:
		return nil
	case windowOver:
		since += "; the same proposal once more is a new one, and repeats the effect"
	}
	return []api.Reason{reason(api.DoneBefore, "%s did this %s ago, and %s", i.ID, age, since)}
}
