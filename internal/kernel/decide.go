package kernel

import (
	"slices"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// DecideParams holds the inputs of [Decide] that the kernel cannot produce itself.
type DecideParams struct {
	// Candidate, Intent and Key are fresh random ids. Key is used only if the idempotency key cannot be derived.
	Candidate, Intent, Key string
	// Batch identifies the batch that the proposal came in, if any.
	Batch string
	// SendNow is true if this process has reserved a slot to send at once. A new intent then goes through the gate in
	// the same change, if it can.
	SendNow bool
}

// Ruling is the result of [Decide]: the answer for the agent, and everything that must be committed before it is given.
type Ruling struct {
	// Decision has reasons that are already redacted for the agent. The caller sets its Intent, using [View].
	Decision api.Decision
	Events   []Event
	// Change creates the intent, or joins an existing one. It is nil for a refusal and for a read.
	Change *Change
	// MarkTold, if not nil, marks a finished intent whose outcome this refusal reports to its requestor. See [MarkTold].
	MarkTold *Change
	// Charges is what an admitted read takes from its budgets, and Vars holds the variables for its request.
	Charges []policy.Charge
	Vars    expr.Vars
	// PreApprovals lists the pre-approvals that the new intent has used up.
	PreApprovals []*PreApproval
	// Run and Step are the updated run and the proposal's step in it. They are nil if no step is added.
	Run  *Run
	Step *Step
}

// Decide decides a candidate: it refuses it, joins it to an existing intent, or admits it.
//
// It returns nil if it needs more input. That is either the [JoinCheck] of the intent that
// [Candidate.NeedsJoinCheck] returns, or a reading from [Candidate.Read]. The caller gets it and
// calls Decide again. Otherwise the caller must commit everything in the ruling, in the transaction
// that loaded the facts, before it answers the agent or sends anything.
func Decide(c *Candidate, facts Facts, reading *Reading, params DecideParams) *Ruling {
	d := decision{Candidate: c, params: params, facts: facts, reading: reading, resolved: c.resolveOrigin(facts)}
	d.reasons = c.Refusals(facts)
	if d.reasons != nil {
		return d.buildRuling()
	}

	// A duplicate joins the earlier intent, unless that has finished and its result may be out of date.
	var earlier *Intent
	earlier, d.reasons = c.findDuplicate(facts)
	if c.joinNeedsCheck(earlier) {
		if facts.JoinCheck.Intent != earlier.ID {
			return nil
		}
		d.joinBlocker = facts.JoinCheck.Blocker
	}
	if d.joinBlocker != "" {
		d.reasons = c.refuseJoin(earlier, d.joinBlocker, facts.Now)
		requestor := c.grant.RequestorOf(earlier)
		if hasCode(d.reasons, api.DoneBefore) && earlier.NeedsMarkTold(requestor) {
			d.MarkTold = MarkTold(earlier, requestor, facts.Now)
		}
		if d.reasons != nil {
			return d.buildRuling()
		}
	} else if earlier != nil {
		return d.joinExisting(earlier)
	}

	// The proposal is new. Check its run, and then state and policy.
	if why := c.checkOffered(facts.Run); why != nil {
		d.reasons = append(d.reasons, why...)
		return d.buildRuling()
	}
	if reading == nil {
		return nil
	}
	d.assess()
	switch {
	case len(d.reasons) > 0:
		return d.buildRuling()
	case c.Action.Effect == contract.Read:
		return d.admitRead()
	}
	return d.admit()
}

// decision is the working state of one call of [Decide].
type decision struct {
	*Candidate
	Ruling
	params  DecideParams
	facts   Facts
	reading *Reading
	reasons []api.Reason
	// resolved is the result of [Candidate.resolveOrigin].
	resolved Origin
	// assessed and citations are set if the decision got as far as checking state and policy.
	assessed  *assessment
	citations []api.Citation
	// bound is true if the proposal is bound to state that the agent read earlier, by a state hash or by the grant's
	// last read.
	bound bool
	// joinBlocker is why the proposal could not join a finished intent, if it could not.
	joinBlocker JoinBlocker
}

// joinExisting answers a duplicate with the earlier intent. Nothing more is sent.
func (d *decision) joinExisting(earlier *Intent) *Ruling {
	d.Change, d.Decision.Duplicate = newChange(earlier, d.facts.Now), true
	i := d.Change.Intent
	if VisibilityTo(d.grant, i) == Hidden {
		i.Joined = append(slices.Clone(i.Joined), d.grant.Requestor)
	}
	switch {
	case i.State.Done():
		d.Decision.DoneAt = i.Since
	case isInDoubt(i.State):
		d.reasons = []api.Reason{priorUnknownReason(i.ID, i.State)}
	case i.State == api.AwaitingApproval:
		d.reasons = oneReason(api.ApprovalRequired, "%s is waiting for approval", i.ID)
	}
	return d.buildRuling()
}

// assess runs every check, and collects all the reasons to refuse, not only the first.
func (d *decision) assess() {
	facts := d.facts
	a := &assessment{
		action: d.Action, origin: d.resolved, normal: d.Normal, facts: facts, reading: d.reading, reasons: d.reasons,
	}
	if d.reading.Asked != nil {
		a.origin = *d.reading.Asked
	}
	if d.hasStaleStateHash(d.reading) {
		var before canon.Object
		if facts.RecordedState != nil && slices.Equal(facts.RecordedState.Resources, d.Normal.Resources) {
			before = facts.RecordedState.Facts
		}
		a.refuse(stateChangedReason(d.Action, before, d.reading.Facts))
	}
	binds, changed := d.checkLastRead(facts.LastRead, d.reading)
	d.bound = binds || d.Proposal.StateHash != ""
	a.refuse(changed...)
	if !d.bound && d.Undoes == nil && d.reading.Complete && slices.Contains(d.Action.Needs, "state_hash") {
		a.refuse(reason(api.StateChanged,
			"this action needs a read of its state first, and this grant has none that is current"))
	}
	for _, rival := range facts.Rivals {
		if d.Action.Effect != contract.Read && isInDoubt(rival.State) {
			a.refuse(priorUnknownReason(rival.ID, rival.State))
		}
	}
	a.refuse(checkHalts(facts.Halts, d.Action.Execute.Connector())...)
	if !d.Action.Release.Connectors[d.Action.Execute.Connector()].Leased {
		a.refuse(checkWorkloadAllowed(facts.Grants, InProcess)...)
	}
	a.run()
	if a.quorums != nil {
		a.refuse(d.checkRepeatedRejection()...)
	}
	d.assessed, d.citations = a, citations(a.origin, facts)
	d.reasons = a.reasons
	if len(d.reasons) > 0 {
		const format = "rule %s would also require the approval of %s, but no approval can lift this refusal"
		d.reasons = append(d.reasons, quorumReasons(format, a.quorums)...)
	}
}

func (d *decision) admitRead() *Ruling {
	a := d.assessed
	if _, err := d.Action.Request(a.vars); err != nil {
		d.reasons = renderFailureReasons(err)
	} else {
		d.Charges = a.charges
		d.Vars = a.vars
	}
	return d.buildRuling()
}

func renderFailureReasons(err error) []api.Reason {
	return oneReason(api.InvalidArguments, "the request cannot be built: %v", err)
}

// admit creates the intent, and takes it through the gate too if it can be sent at once.
func (d *decision) admit() *Ruling {
	a, facts := d.assessed, d.facts
	i := d.newIntent()
	if err := i.bind(d.Action, d.reading, facts.Now); err != nil {
		d.reasons = renderFailureReasons(err)
		return d.buildRuling()
	}
	d.Change = &Change{Intent: i, now: facts.Now}
	d.PreApprovals = i.applyPreApprovals(d.Action.Release, facts)
	d.reasons = i.MissingApprovals(d.Action.Release, facts)
	behind := len(facts.Rivals) > 0 || d.reading.isOutdated(facts)
	if d.reasons != nil {
		d.Change.transition(api.AwaitingApproval, d.reasons...)
	} else {
		i.Binding.Deferred = behind && !d.bound && d.Undoes == nil && a.quorums == nil
		d.Change.transition(api.Queued)
	}
	ruling := d.buildRuling()
	for _, given := range i.Approvals {
		data := canon.Object{"by": given.By, "roles": given.Roles, "digest": given.Digest, "advance": given.Advance}
		d.Change.record(evidence.ApprovalGiven, data, nil)
	}
	if d.params.SendNow && !behind {
		// If the gate does not pass now, its change is discarded, and the scheduler tries the gate later.
		if gated := gate(i, d.Action, facts, d.reading, LocalSender, a); gated != nil && gated.Order != nil {
			ruling.Change = d.Change.Then(gated)
		}
	}
	return ruling
}

func (d *decision) newIntent() *Intent {
	a := d.assessed
	i := &Intent{
		ID: d.params.Intent, Key: d.idempotencyKey(), Candidate: d.params.Candidate, CreatedAt: d.facts.Now,
		Loss: d.lossExposure(), Origin: a.origin, Terms: termsOf(d.Action), Normal: d.Normal,
		Quorums: a.quorums, Charges: a.charges,
		Binding: Binding{
			Sensitive: d.hiddenValues(d.reading), Secrets: d.secrets(d.reading),
			Claims: d.citations, Remarks: d.reading.Remarks,
		},
	}
	if e := d.facts.Earlier; e != nil && e.State.Done() && e.Since.After(i.CreatedAt) {
		i.Follows = e.ID
	}
	if d.Undoes != nil {
		i.Undoes = d.Undoes.ID
	} else {
		i.RepeatOf = d.Proposal.RepeatOf
	}
	return i
}

func termsOf(action *release.Action) Terms {
	terms := Terms{
		Action: action.Name, Effect: action.Effect, Release: action.Release.Digest, Contract: action.Digest,
		Connector: action.Execute.Connector(), Destinations: action.Destinations,
		HasIdentity: action.HasIdentity(), Verbatim: action.Verbatim(), Recovery: action.Recovery,
	}
	if action.Resume != nil {
		terms.ResumeConnector = action.Resume.Connector()
	}
	return terms
}
