package kernel

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
)

// GateQuery names the facts that [Gate] needs. The action is the current
// release's of the intent's name, or nil.
func (i *Intent) GateQuery(action *release.Action, reading *Reading) FactQuery {
	w := assessmentQuery(action, i.Origin, i.Normal, reading)
	w.Intent, w.Consequence, w.People, w.Halts = i.ID, i.Normal.Consequence, append(w.People, i.Approvers()...), true
	w.Undoes, w.Sequence = i.Undoes, i.Sequence()
	return w
}

// MatchesContract reports whether an action is the very contract, to the very
// destinations, that the intent was made under.
func (i *Intent) MatchesContract(action *release.Action) bool {
	return action != nil && action.Digest == i.Terms.Contract && maps.Equal(action.Destinations, i.Terms.Destinations)
}

// Gate is the last check before a send. If it needs the state, and
// reading is nil or older than the last effect, it returns nil; the caller then
// reads, and asks again.
func Gate(before *Intent, action *release.Action, facts Facts, reading *Reading, sender Sender) *Change {
	c := tick(before, facts.Now)
	i := c.Intent
	c.AtGate = true
	if !i.WantsGate(facts.Now) {
		return c.finish()
	}
	if why := i.checkSendAllowed(action, facts, sender.Workload); why != nil {
		return c.refuseSend(why)
	}
	if why := checkHalts(facts.Halts, i.Connector()); why != nil {
		return c.retryGateAfter(fenceRetry, why...)
	}
	if i.Undoes != "" && facts.Original.Open() {
		return c.retryGateAfter(fenceRetry, notUndoable(i.Undoes, facts.Original))
	}
	if ahead := i.blockingRival(facts); ahead != nil && ahead.Predecessor {
		return c.retryGateAfter(fenceRetry, reason(api.Fenced, "it waits behind %s, which was proposed before it", ahead.ID))
	} else if ahead != nil {
		return c.retryGateAfter(fenceRetry, reason(api.Fenced, "it waits behind %s, which touches the same resource", ahead.ID))
	}
	held := c.awaitLostSend(action)
	if held != nil {
		return held
	}
	if reading == nil || reading.isOutdated(facts) {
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
		return c.retryGateAfter(stateRetry, reading.Reasons...)
	}
	if !i.Binding.Deferred && len(reading.Assumed) > 0 && !i.isBoundTo(action, reading.Facts) {
		// Assumed facts cannot show that the real ones have moved.
		return c.retryGateAfter(stateRetry, reason(api.StateUnavailable, "%s could not be read", strings.Join(reading.Assumed, ", ")))
	}
	a := &assessment{action: action, origin: i.Origin, normal: i.Normal, facts: facts, reading: reading, held: i.Charges}
	a.refuse(i.checkBinding(action, reading, facts.Now)...)
	a.refuse(i.checkStoredPlaceholders(i.Binding.Request)...)
	a.run()
	if len(a.reasons) > 0 {
		return c.refuseSend(a.reasons)
	}
	i.Charges, i.Quorums, i.Binding.Remarks = a.charges, a.quorums, reading.Remarks
	short := i.unmetQuorums(action.Release, facts.Roles, facts.Now)
	switch {
	case len(short) == 0:
		c.doubtLostSend(action)
		c.startAttempt(a, i.Digest(), sender)
		return c.finish()
	case len(i.unmetQuorums(action.Release, facts.Roles, time.Time{})) == 0:
		return c.refuseSend([]api.Reason{reason(api.ApprovalExpired, "its approval expired before it could be sent")})
	case i.State != api.Queued:
		return c.refuseSend(approvalsNeeded(short))
	}
	c.transition(api.AwaitingApproval, approvalsNeeded(short)...)
	c.record(evidence.GateHeld, nil, nil)
	return c.finish()
}

// checkSendAllowed is what refuses a send whatever the state.
func (i *Intent) checkSendAllowed(action *release.Action, facts Facts, workload string) []api.Reason {
	why := slices.Concat(checkGrantsActive(facts.Grants, facts.Now), checkWorkloadAllowed(facts.Grants, workload), i.checkOrder(facts))
	if i.CancelRequested {
		why = append(why, reason(api.Cancelled, "it was cancelled"))
	}
	if e := facts.Earlier; e != nil && e.State.Done() && e.Since.After(i.CreatedAt.Add(-i.Clock.Back)) && !e.Undo.Done() {
		// It was thought to have failed when this one took its place.
		why = append(why, reason(api.AlreadyDone, "%s has turned out to have done this", e.ID))
	}
	if i.Undoes != "" && facts.Original.Void() {
		why = append(why, notUndoable(i.Undoes, facts.Original))
	}
	if !i.MatchesContract(action) {
		return append(why, contractChanged(i))
	}
	if timeout := action.Release.Connectors[i.Terms.Connector].Timeout; i.State == api.Unknown && !i.canResend(facts.Now.Add(timeout)) {
		why = append(why, reason(api.OutcomeUnknown, "the target may forget the key before a resend arrives"))
	}
	return why
}

func contractChanged(i *Intent) api.Reason {
	return reason(api.ContractChanged, "the contract of %s, or a system that it calls, has changed since this was proposed", i.Terms.Action)
}

// canResend reports whether the target itself would keep a second send, with
// this deadline, from having a second effect.
func (i *Intent) canResend(deadline time.Time) bool {
	r := i.Terms.Recovery
	return r.Conditional || r.DedupesFor > 0 && i.Attempts[0].beganAt().Add(r.DedupesFor).After(deadline.Add(r.SettlesWithin))
}

// blockingRival is a rival that goes first. One that holds its fence waits for no
// queue. Holders share a fence only after lost history, late news or a rekey; two of them
// that are both queued go in the order of their proposals, or each would wait for the other.
func (i *Intent) blockingRival(facts Facts) *Rival {
	rivals := facts.Rivals
	if e := facts.Earlier; e != nil && e.State.Open() && e.Fencing { // whatever its resources
		rivals = append(slices.Clip(rivals), Rival{ID: e.ID, State: e.State, Fencing: true, Since: e.Since, ProposedFirst: e.ProposedFirst})
	}
	for _, r := range rivals {
		earlier := cmp.Or(r.Since.Compare(i.Since), strings.Compare(r.ID, i.ID)) < 0
		if r.Fencing && (!i.Fencing || r.State != api.Queued || r.ProposedFirst) || !r.Fencing && !i.Fencing && earlier {
			return &r
		}
	}
	return nil
}

// checkBinding holds the fresh state against the one that the intent is bound to.
func (i *Intent) checkBinding(action *release.Action, reading *Reading, now time.Time) []api.Reason {
	b := &i.Binding
	i.addSecrets(action, reading)
	switch {
	case b.Deferred:
		if err := i.bind(action, reading, now); err != nil {
			return renderFailure(err)
		}
	case !i.isBoundTo(action, reading.Facts):
		return []api.Reason{stateChanged(action, b.Seen.Facts, reading.Facts)}
	case len(i.Attempts) == 0:
		b.Seen = reading.State // the snapshot for readback and undo is the last before the effect
	}
	return nil
}

// bind renders, from one reading, what will be shown and what will be sent.
func (i *Intent) bind(action *release.Action, reading *Reading, now time.Time) (err error) {
	b := &i.Binding
	b.Seen, b.StateHash, b.Deferred = reading.State, reading.StateHash(action, i.Normal.Resources), false
	b.Salt = reading.key.Digest(canon.Digest("salt", i.ID))
	vars := i.Vars(action.Contract, now)
	b.Request, err = action.Request(vars)
	if err == nil {
		b.Summary, b.Notes, err = action.Describe(vars, i.Normal.Resources)
	}
	i.addSecretFragments(reading)
	return err
}

// startAttempt records the attempt of the intent, which has this digest. From here on, the effect may happen.
func (c *Change) startAttempt(a *assessment, digest string, sender Sender) {
	i, action := c.Intent, a.action
	resume := i.Resume != nil
	c.Order = &Order{Attempt: len(i.Attempts) + 1, Connector: i.Connector(), Request: i.Binding.Request}
	if resume {
		c.Order.Request = i.Resume
	}
	c.Order.Deadline = c.now.Add(action.Release.Connectors[c.Order.Connector].Timeout)
	i.Attempts = append(i.Attempts, Attempt{GatedAt: c.now, Deadline: c.Order.Deadline, Workload: sender.Workload, Resume: resume})
	c.transition(api.Sending)
	data := canon.Object{
		"attempt": c.Order.Attempt, "resume": resume, "deadline": c.Order.Deadline.Format(time.RFC3339Nano), "digest": digest,
		"release": action.Release.Digest, "connector": c.Order.Connector, "workload": sender.Workload, "approvers": i.Approvers(),
	}
	a.annotate(data)
	if sender.Workload != InProcess {
		c.Order.Work = i.workOrder(action, digest, c.Order, sender, c.now)
		i.lastAttempt().OrderHash = OrderHash(*c.Order.Work)
		data["order_hash"], data["decision_hash"] = i.lastAttempt().OrderHash, c.Order.Work.DecisionHash
	}
	c.record(evidence.GatePassed, data, canon.Object{
		"key": i.Key, "request": c.Order.Request, "facts": i.Binding.Seen.Facts, "state_hash": i.Binding.StateHash, "summary": i.Binding.Summary,
	})
}

// retryGateAfter has the intent try the gate again later.
func (c *Change) retryGateAfter(pause time.Duration, why ...api.Reason) *Change {
	i := c.Intent
	i.ReadyAt = c.now.Add(pause)
	if i.State == api.Queued && !slices.Equal(i.Reasons, why) {
		i.Reasons = why
		c.record(evidence.GateHeld, nil, nil)
	}
	return c.finish()
}

// refuseSend ends a queued intent. Where an effect may exist, it only forgoes the send.
func (c *Change) refuseSend(why []api.Reason) *Change {
	i := c.Intent
	i.ReadyAt, i.Resume = (time.Time{}), nil
	switch {
	case i.State == api.Queued:
		c.closeWithoutEffect(why...)
	case !i.Terms.Recovery.Readback:
		c.transition(api.Escalated, slices.Concat(i.Reasons[:min(len(i.Reasons), 1)], why)...)
	default:
		why = slices.Concat(i.Reasons[:min(len(i.Reasons), 1)], why)
		if slices.Equal(i.Reasons, why) {
			return c.finish()
		}
		i.Reasons = why
	}
	c.record(evidence.GateHeld, nil, nil)
	return c.finish()
}

// StopIfRevoked ends a waiting intent whose grant is revoked, ahead of the gate that would.
func StopIfRevoked(i *Intent, grant *Grant, now time.Time) *Change {
	c := tick(i, now)
	if why := grant.CheckActive(now); why != nil && c.Intent.isWaiting() {
		c.closeWithoutEffect(why...)
		c.record(evidence.GateHeld, nil, nil)
	}
	return c.finish()
}
