package kernel

import (
	"errors"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
)

// JoinCheck is the result of checking a finished intent again before a duplicate joins it. Without an identity, equal
// arguments do not prove that the proposal is a retry, or that the earlier result is still valid.
type JoinCheck struct {
	Intent  string
	Blocker JoinBlocker
}

// JoinBlocker is why a proposal may not join a finished intent. It is empty if the proposal may.
type JoinBlocker string

// The values of [JoinBlocker]. They are stored in the record, so they must not change.
const (
	effectGone       JoinBlocker = "gone"         // the readback proves that the effect is no longer there
	effectAltered    JoinBlocker = "altered"      // the target has changed, but the effect may still be there
	effectUnseen     JoinBlocker = "unseen"       // there is no readback, and the state is as it was before the intent
	targetUnreadable JoinBlocker = "unread"       // the readback gave no answer
	laterChange      JoinBlocker = "later_change" // a later intent may have made the result out of date
	otherOrigin      JoinBlocker = "other_origin" // there is no readback, and the grant, run or case differs
)

// LaterChanges says which intents have been sent since a finished one.
type LaterChanges struct{ OnResource, ByRequestor bool }

// NeedsJoinCheck returns the finished intent for which [Decide] needs [Facts.JoinCheck], or nil.
func (c *Candidate) NeedsJoinCheck(f Facts) *Intent {
	if c.Refusals(f) != nil {
		return nil
	}
	if earlier, _ := c.findDuplicate(f); c.joinNeedsCheck(earlier) {
		return earlier
	}
	return nil
}

func (c *Candidate) joinNeedsCheck(earlier *Intent) bool {
	if earlier == nil || !earlier.State.Done() {
		return false
	}
	// An identity that can never be repeated gets the first result, unless the readback can show
	// that the effect is gone.
	return !c.matchedByIdentity() || c.Action.RepeatAfter != contract.Forever || c.Action.ReadsPresentState()
}

// matchedByIdentity reports whether the contract's identity, and not the timing, says that the candidate is a duplicate.
func (c *Candidate) matchedByIdentity() bool { return c.Action.HasIdentity() && c.Undoes == nil }

// WaitingDuplicate returns the intent with the candidate's consequence that is queued or waiting for approval, or nil.
func (c *Candidate) WaitingDuplicate(f Facts) *Intent {
	if c.Refusals(f) != nil || f.Earlier == nil || !f.Earlier.isWaiting() {
		return nil
	}
	return f.Earlier.Intent
}

// NeedsLaterChanges reports whether [Candidate.CheckJoin] uses [LaterChanges]. It does not if the identity matched, or
// if the readback reads the current state. Other readbacks may keep finding a log of the intent, whatever has happened
// since.
func (c *Candidate) NeedsLaterChanges(i *Intent, under *contract.Contract) bool {
	return !c.matchedByIdentity() && (!i.Terms.Recovery.Readback || !under.ReadsPresentState())
}

// JoinReader is the [contract.Reader] that produces a [JoinCheck]. It reads the intent back, or
// compares the state if there is no readback, and then checks the guard of its compensation.
type JoinReader struct {
	candidate *Candidate
	intent    *Intent
	contract  *contract.Contract
	vars      expr.Vars
	now       time.Time

	stage   contract.Reader // nil at the end
	blocker JoinBlocker
}

// CheckJoin returns the reader that finds out whether a finished intent's result is still valid.
// Under is the contract that the intent was made under.
func (c *Candidate) CheckJoin(i *Intent, under *contract.Contract, later LaterChanges, now time.Time) *JoinReader {
	r := &JoinReader{candidate: c, intent: i, contract: under, vars: i.Vars(under, now), now: now}
	hasReadback := i.Terms.Recovery.Readback
	switch {
	case !c.NeedsLaterChanges(i, under):
		if hasReadback {
			r.stage = under.ReadBack(r.vars, i.Answer)
		}
	case later.OnResource, later.ByRequestor && (!hasReadback || !under.HasResource()):
		r.blocker = laterChange
	case !hasReadback && !c.origin.sameConversation(i.Origin):
		r.blocker = otherOrigin
	case i.IsErased():
	case hasReadback:
		r.stage = under.ReadBack(r.vars, i.Answer)
	case len(i.Binding.State.Facts) > 0:
		r.stage = under.ReadState(r.vars)
	default:
		r.stage = r.checkUndoGuard()
	}
	return r
}

// Next implements [contract.Reader].
func (r *JoinReader) Next() *contract.Call {
	for r.stage != nil {
		if call := r.stage.Next(); call != nil {
			return call
		}
		switch stage := r.stage.(type) {
		case *contract.ReadbackReader:
			r.blocker = r.judgeReadback(stage.Result().Finding)
			r.stage = r.checkUndoGuard()
		case *contract.StateReader:
			r.blocker = r.judgeState(stage.Result())
			r.stage = r.checkUndoGuard()
		case *contract.UndoReader:
			r.blocker = judgeUndoGuard(stage.Result())
			r.stage = nil
		}
	}
	return nil
}

// Result returns the check, for [Facts.JoinCheck].
func (r *JoinReader) Result() JoinCheck {
	c, i, blocker := r.candidate, r.intent, r.blocker
	mayBeRetry := r.now.Sub(i.Since) < c.Action.RepeatAfter || c.origin.sameConversation(i.Origin)
	switch {
	case c.matchedByIdentity():
		if blocker == targetUnreadable { // the identity is enough to show that it is a duplicate
			blocker = ""
		}
	case blocker == effectGone && c.Action.Effect == contract.Irreversible && mayBeRetry:
		// A retried deletion must not delete what someone has created again.
		blocker = effectAltered
	}
	return JoinCheck{Intent: i.ID, Blocker: blocker}
}

func (r *JoinReader) judgeReadback(finding contract.Finding) JoinBlocker {
	overwritten := finding == contract.Diverged && r.contract.Effect == contract.Reversible
	switch {
	case finding == contract.Applied:
		return ""
	case finding == contract.Unavailable:
		return targetUnreadable
	case r.contract.ReadsPresentState() && (finding == contract.Absent || overwritten):
		return effectGone
	}
	return effectAltered
}

// judgeState blocks the join if the state is what it was before the effect, as after a revert.
func (r *JoinReader) judgeState(state contract.State, err error) JoinBlocker {
	switch {
	case errors.Is(err, contract.ErrArguments): // the resource is gone, as after a deletion
		return ""
	case err != nil:
		return targetUnreadable
	case canon.Text(state.Facts) == canon.Text(r.intent.Binding.State.Facts):
		return effectUnseen
	}
	return ""
}

// checkUndoGuard starts the last stage, if it is needed. The condition under compensate.if is true
// only while the effect is as the intent left it.
func (r *JoinReader) checkUndoGuard() contract.Reader {
	if r.blocker != "" || r.contract.Compensation == nil || !r.candidate.NeedsLaterChanges(r.intent, r.contract) {
		return nil
	}
	return r.contract.CheckUndo(r.vars, r.intent.Result)
}

func judgeUndoGuard(obstacle string, err error) JoinBlocker {
	switch {
	case err != nil:
		return targetUnreadable
	case obstacle != "":
		return effectAltered
	}
	return ""
}

func (o Origin) sameConversation(other Origin) bool {
	return o.Grant == other.Grant && o.Run.Name == other.Run.Name && o.Case == other.Case
}

// refuseJoin returns the reason why a proposal can neither join a finished intent nor be sent. The proposal could be a
// retry, so sending it again requires repeat_of. It returns nil if the proposal should be decided as a new one.
func (c *Candidate) refuseJoin(i *Intent, blocker JoinBlocker, now time.Time) []api.Reason {
	elapsed := now.Sub(i.Since)
	age, windowOver := api.Duration(elapsed.Truncate(time.Second)), elapsed >= c.Action.RepeatAfter
	since := "the target is no longer as it left it"
	switch blocker {
	case targetUnreadable:
		return oneReason(api.StateUnavailable,
			"%s did this %s ago, and the target cannot be read to see whether that still holds", i.ID, age)
	case effectUnseen:
		since = "the target's state does not show that its effect is still there"
	case laterChange:
		since = "other changes have been made since, so its result may be out of date"
	case otherOrigin:
		since = "that was under another grant, run or case"
	}
	switch {
	case c.Undoes != nil:
		return oneReason(api.AlreadyDone, "%s undid %s %s ago, and an intent is undone only once; %s",
			i.ID, c.Undoes.ID, age, since)
	case c.matchedByIdentity():
		return oneReason(api.AlreadyDone, "%s did this %s ago, and %s; its identity allows no repeat now", i.ID, age, since)
	case c.Proposal.RepeatOf != "":
	case blocker == effectGone:
		return nil
	case windowOver:
		since += "; proposing it again will count as a new proposal, and repeat the effect"
	}
	return oneReason(api.DoneBefore, "%s did this %s ago, and %s", i.ID, age, since)
}
