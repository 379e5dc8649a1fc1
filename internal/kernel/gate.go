package kernel

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// GateQuery returns the query for the facts that [Gate] needs. Action is the governing release's action with the
// intent's name, or nil if it has none. As with [Candidate.FactQuery], query again once there is a reading.
func (i *Intent) GateQuery(action *release.Action, reading *Reading) FactQuery {
	query := assessmentQuery(action, i.Origin, i.Normal, reading)
	query.Intent, query.Consequence, query.Halts = i.ID, i.Normal.Consequence, true
	query.People = append(query.People, i.Approvers()...)
	query.Undoes, query.Sequence = i.Undoes, i.Sequence()
	return query
}

// MatchesContract reports whether an action has exactly the contract and destinations that the intent was made under.
func (i *Intent) MatchesContract(action *release.Action) bool {
	return action != nil && action.Digest == i.Terms.Contract && maps.Equal(action.Destinations, i.Terms.Destinations)
}

// Gate is the last check before a send. It repeats every check of [Decide] against the current
// facts and reading, and checks approvals, halts and fences.
//
// It returns nil if it needs a reading and has none, or one that is out of date. The caller then
// runs [Intent.Read] and calls it again. Otherwise the caller must commit the change in the
// transaction that loaded the facts. It may send only if the change has an Order, and only after
// the commit has been acknowledged.
func Gate(before *Intent, action *release.Action, facts Facts, reading *Reading, sender Sender) *Change {
	return gate(before, action, facts, reading, sender, nil)
}

// gate is [Gate]. Decide passes the assessment that it has just made of the same facts and
// reading, so that policy is not evaluated twice. Everyone else passes nil.
func gate(before *Intent, action *release.Action, facts Facts, reading *Reading, sender Sender, a *assessment) *Change {
	c := tick(before, facts.Now)
	c.AtGate = true
	i := c.Intent
	if !i.wantsGate(facts.Now) {
		return c.finish()
	}

	// The checks that need only the database.
	if why := i.checkSendAllowed(action, facts, sender.Workload); why != nil {
		return c.refuseSend(why)
	}
	if why := i.checkMustWait(facts); why != nil {
		return c.retryGateAfter(fenceRetryDelay, why...)
	}
	if until := i.forgottenSendWait(action); facts.Now.Before(until) {
		return c.retryGateAfter(until.Sub(facts.Now), i.forgottenSendReason(until))
	}

	// The checks of the reading.
	if reading == nil || reading.isOutdated(facts) || i.lacksLostEffectCheck(reading) {
		return nil
	}
	if reading.lostEffect != nil {
		return c.foundLostEffect(reading.lostEffect)
	}
	i.addSecrets(action, reading)
	if hasCode(reading.Reasons, api.ContractChanged) || hasCode(reading.Reasons, api.InvalidArguments) {
		return c.refuseSend(reading.Reasons)
	}
	if !reading.Complete || hasCode(reading.Reasons, api.PolicyUnavailable) {
		return c.retryGateAfter(stateRetryDelay, reading.Reasons...)
	}
	if !i.Binding.Deferred && len(reading.Assumed) > 0 && !i.isBoundTo(action, reading.Facts) {
		// Assumed facts cannot show that the real ones have changed.
		return c.retryGateAfter(stateRetryDelay, reason(api.StateUnavailable, "%s could not be read",
			strings.Join(reading.Assumed, ", ")))
	}
	why := i.compareBinding(action, reading, facts.Now)
	why = append(why, i.checkStoredPlaceholders(i.Binding.Request)...)

	// Grants, preconditions, policy and budgets.
	if a == nil {
		a = i.newAssessment(action, facts, reading)
		a.run()
	}
	why = appendUnique(why, a.reasons...)
	if len(why) > 0 {
		return c.refuseSend(why)
	}
	i.Charges = a.charges
	i.Quorums = a.quorums
	i.Binding.Remarks = reading.Remarks

	// Approvals.
	unmet := i.unmetQuorums(action.Release, facts.Roles, facts.Now)
	switch {
	case len(unmet) == 0:
		c.doubtForgottenSend(action)
		c.startAttempt(a, sender)
		return c.finish()
	case len(i.unmetQuorums(action.Release, facts.Roles, time.Time{})) == 0:
		// The quorums would be met if approvals did not expire.
		return c.refuseSend(oneReason(api.ApprovalExpired, "its approval expired before it could be sent"))
	case i.State != api.Queued:
		return c.refuseSend(approvalReasons(unmet))
	}
	c.transition(api.AwaitingApproval, approvalReasons(unmet)...)
	c.record(evidence.GateHeld, nil, nil)
	return c.finish()
}

// checkMustWait returns the reason for a send to wait: a halt, an undo of something that is in
// doubt again, or another intent that goes first.
func (i *Intent) checkMustWait(facts Facts) []api.Reason {
	if why := checkHalts(facts.Halts, i.Connector()); why != nil {
		return why
	}
	if i.Undoes != "" && facts.Original.Open() {
		return []api.Reason{notUndoableReason(i.Undoes, facts.Original)}
	}
	switch rival := i.blockingRival(facts); {
	case rival == nil:
		return nil
	case rival.HoldsFence && !rival.State.Open():
		return oneReason(api.Fenced, "it waits behind %s, which has finished, but has an attempt in doubt that may still "+
			"reach the same resource; the wait ends by itself when that attempt has settled", rival.ID)
	case rival.Predecessor:
		return oneReason(api.Fenced, "it waits behind %s, which was proposed before it", rival.ID)
	default:
		return oneReason(api.Fenced, "it waits behind %s, which touches the same resource", rival.ID)
	}
}

// checkSendAllowed returns the reasons to refuse a send that do not depend on the target's state.
func (i *Intent) checkSendAllowed(action *release.Action, facts Facts, workload string) []api.Reason {
	why := slices.Concat(checkGrantsActive(facts.Grants, facts.Now), checkWorkloadAllowed(facts.Grants, workload),
		i.checkOrder(facts))
	if i.CancelRequested {
		why = append(why, reason(api.Cancelled, "it was cancelled"))
	}
	if e := facts.Earlier; e != nil && e.State.Done() && !e.Undo.Done() && i.wasCreatedBefore(e.Intent) {
		// The earlier intent was believed to have failed when this one was created.
		why = append(why, reason(api.AlreadyDone,
			"%s has already done this, although it was first thought to have failed", e.ID))
	}
	if i.Undoes != "" && facts.Original.Void() {
		why = append(why, notUndoableReason(i.Undoes, facts.Original))
	}
	if !i.MatchesContract(action) {
		return append(why, contractChangedReason(i))
	}
	timeout := action.Release.Connectors[i.Terms.Connector].Timeout
	if i.State == api.Unknown && !i.canResend(facts.Now.Add(timeout)) {
		why = append(why, reason(api.OutcomeUnknown, "the target may forget the key before a resend arrives"))
	}
	return why
}

// wasCreatedBefore reports whether the intent was created before another one finished.
func (i *Intent) wasCreatedBefore(finished *Intent) bool {
	return finished.ID != i.Follows && finished.Since.After(i.CreatedAt.Add(-i.Clock.Back))
}

func contractChangedReason(i *Intent) api.Reason {
	return reason(api.ContractChanged,
		"the contract of %s, or a system that it calls, has changed since this was proposed", i.Terms.Action)
}

// compareBinding compares a new reading with the state that the intent is bound to. It also updates the binding: a
// deferred intent is bound now, and an unsent one takes the new facts.
func (i *Intent) compareBinding(action *release.Action, reading *Reading, now time.Time) []api.Reason {
	b := &i.Binding
	switch {
	case b.Deferred:
		if err := i.bind(action, reading, now); err != nil {
			return renderFailureReasons(err)
		}
	case !i.isBoundTo(action, reading.Facts):
		return []api.Reason{stateChangedReason(action, b.State.Facts, reading.Facts)}
	case len(i.Attempts) == 0:
		// Readback and undo need the last state that was read before the effect.
		b.State = reading.State
	}
	return nil
}

// bind binds the intent to a reading, and renders its request and the summary for approvers from that same reading.
func (i *Intent) bind(action *release.Action, reading *Reading, now time.Time) (err error) {
	b := &i.Binding
	b.State, b.StateHash, b.Deferred = reading.State, reading.StateHash(action, i.Normal.Resources), false
	b.Salt = reading.key.Digest(canon.Digest("salt", i.ID))
	vars := i.Vars(action.Contract, now)
	b.Request, err = action.Request(vars)
	if err == nil {
		b.Summary, b.Notes, err = action.Describe(vars, i.Normal.Resources)
	}
	i.addSecretFragments(reading)
	return err
}

// startAttempt adds an attempt and sets the change's Order. Once this is committed, the effect may happen.
func (c *Change) startAttempt(a *assessment, sender Sender) {
	i, action := c.Intent, a.action
	digest := i.Digest()
	resume := i.Resume != nil
	c.Order = &Order{Attempt: len(i.Attempts) + 1, Connector: i.Connector(), Request: i.Binding.Request}
	if resume {
		c.Order.Request = i.Resume
	}
	c.Order.Deadline = c.now.Add(action.Release.Connectors[c.Order.Connector].Timeout)
	i.Attempts = append(i.Attempts, Attempt{
		GatedAt: c.now, Deadline: c.Order.Deadline, Workload: sender.Workload, Resume: resume,
	})
	c.transition(api.Sending)
	data := canon.Object{
		"attempt": c.Order.Attempt, "resume": resume, "deadline": c.Order.Deadline.Format(time.RFC3339Nano),
		"digest": digest, "release": action.Release.Digest, "connector": c.Order.Connector,
		"workload": sender.Workload, "approvers": i.Approvers(),
	}
	a.annotate(data)
	if sender.Workload != InProcess {
		c.Order.Work = i.workOrder(action, digest, c.Order, sender, c.now)
		i.lastAttempt().OrderHash = OrderHash(*c.Order.Work)
		data["order_hash"], data["decision_hash"] = i.lastAttempt().OrderHash, c.Order.Work.DecisionHash
	}
	c.record(evidence.GatePassed, data, canon.Object{
		"key": i.Key, "request": c.Order.Request, "facts": i.Binding.State.Facts, "state_hash": i.Binding.StateHash,
		"summary": i.Binding.Summary,
	})
}

// retryGateAfter schedules another try at the gate. It records an event only if the reasons for waiting have changed.
func (c *Change) retryGateAfter(pause time.Duration, why ...api.Reason) *Change {
	i := c.Intent
	i.ReadyAt = c.now.Add(pause)
	if i.State == api.Queued && !slices.Equal(i.Reasons, why) {
		i.Reasons = why
		c.record(evidence.GateHeld, nil, nil)
	}
	return c.finish()
}

// refuseSend closes a queued intent. If an earlier attempt may have had an effect, the intent stays
// open, and only this send is dropped.
func (c *Change) refuseSend(why []api.Reason) *Change {
	i := c.Intent
	i.ReadyAt = time.Time{}
	i.Resume = nil
	// Keep the first reason, which explains the intent's state.
	withFirst := slices.Concat(i.Reasons[:min(len(i.Reasons), 1)], why)
	switch {
	case i.State == api.Queued:
		c.closeWithoutEffect(why...)
	case !i.Terms.Recovery.Readback:
		c.transition(api.Escalated, withFirst...)
	case slices.Equal(i.Reasons, withFirst):
		return c.finish()
	default:
		i.Reasons = withFirst
	}
	c.record(evidence.GateHeld, nil, nil)
	return c.finish()
}

// StopIfRevoked closes a waiting intent whose grant is revoked or expired, without waiting for the gate to do so.
func StopIfRevoked(i *Intent, grant *Grant, now time.Time) *Change {
	c := tick(i, now)
	if why := grant.CheckActive(now); why != nil && c.Intent.isWaiting() {
		c.closeWithoutEffect(why...)
		c.record(evidence.GateHeld, nil, nil)
	}
	return c.finish()
}
