package kernel

import (
	"reflect"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// DecideParams is what a decision may use if it admits.
type DecideParams struct {
	// Candidate, Intent and Key are new ids. Key is used only if the intent's key cannot be derived.
	Candidate, Intent, Key string
	// Batch stands for the batch that it came in, if any.
	Batch string
	// SendNow is set if a worker in this process is free to send at once.
	SendNow bool
}

// DryRunKey stands in for the key of an intent that is only being tried.
const DryRunKey = "00000000-0000-4000-8000-000000000000"

// Ruling is what [Decide] comes to.
type Ruling struct {
	// Decision lacks its Intent, which [View] gives. Its reasons are fit for the agent.
	Decision api.Decision
	Events   []Event
	// Change creates the intent or joins it. It is nil for a refusal and for a read.
	Change *Change
	// Told notes that a refusal has told the requestor of a finished intent. It may be nil.
	Told *Change
	// Charges is what an admitted read spends, and Vars what its call is made with.
	Charges []policy.Charge
	Vars    expr.Vars
	// PreApprovals is the approvals in advance that it uses up.
	PreApprovals []*PreApproval
	// Step is its place in Run, if it has one.
	Run  *Run
	Step *Step
}

// Decide rules on a candidate. If it needs a recheck that the facts lack, or the state and
// reading is nil, it returns nil; the caller then reads, and asks again.
func Decide(c *Candidate, facts Facts, reading *Reading, means DecideParams) *Ruling {
	d := decision{Candidate: c, params: means, facts: facts, reading: reading, resolved: c.resolveOrigin(facts)}
	d.reasons = c.Refusals(facts)
	if d.reasons != nil {
		return d.buildRuling()
	}
	switch finished := c.NeedsJoinCheck(facts); {
	case finished != nil && finished.ID != facts.JoinCheck.Intent:
		return nil
	case finished != nil && facts.JoinCheck.Blocker != "":
		d.joinBlocker = facts.JoinCheck.Blocker
		d.reasons = c.refuseJoin(finished, d.joinBlocker, facts.Now)
		if hasCode(d.reasons, api.DoneBefore) && finished.NeedsMarkTold(c.grant.RequestorOf(finished)) {
			d.Told = MarkTold(finished, c.grant.RequestorOf(finished), facts.Now)
		}
		if d.reasons != nil {
			return d.buildRuling()
		}
	case c.Action.Effect != contract.Read:
		var earlier *Intent
		earlier, d.reasons = c.findDuplicate(facts)
		if earlier != nil {
			return d.joinExisting(earlier)
		}
	}
	if why := c.checkOffered(facts.Run); why != nil {
		d.reasons = append(d.reasons, why...)
		return d.buildRuling()
	} else if reading == nil {
		return nil
	}
	a := d.assess()
	switch {
	case len(d.reasons) > 0:
	case c.Action.Effect == contract.Read:
		d.admitRead(a)
	default:
		return d.admit(a)
	}
	return d.buildRuling()
}

type decision struct {
	*Candidate
	Ruling
	params  DecideParams
	facts   Facts
	reading *Reading
	reasons []api.Reason
	// resolved is the candidate's origin within these facts.
	resolved Origin
	// assessed and citations are set if it got as far as state and policy, and digest if it made an intent.
	assessed  *assessment
	citations []api.Citation
	digest    string
	// bound says that the proposal is bound to an earlier read, by a hash or as the grant's last.
	bound bool
	// joinBlocker is what kept it from joining a finished intent.
	joinBlocker JoinBlocker
}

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
		d.reasons = []api.Reason{priorUnknown(i.ID, i.State)}
	case i.State == api.AwaitingApproval:
		d.reasons = []api.Reason{reason(api.ApprovalRequired, "%s is waiting for approval", i.ID)}
	}
	return d.buildRuling()
}

// assess gathers every reason that applies.
func (d *decision) assess() *assessment {
	facts := d.facts
	a := &assessment{action: d.Action, origin: d.resolved, normal: d.Normal, facts: facts, reading: d.reading, reasons: d.reasons}
	if d.reading.Asked != nil {
		a.origin = *d.reading.Asked
	}
	if d.hasStaleStateHash(d.reading) {
		var before canon.Object
		if facts.Seen != nil && slices.Equal(facts.Seen.Resources, d.Normal.Resources) {
			before = facts.Seen.Facts
		}
		a.refuse(stateChanged(d.Action, before, d.reading.Facts))
	}
	binds, moved := d.checkLastRead(facts.LastRead, d.reading)
	d.bound = binds || d.Proposal.StateHash != ""
	a.refuse(moved...)
	if !d.bound && d.Undoes == nil && d.reading.Complete && slices.Contains(d.Action.Needs, "state_hash") {
		a.refuse(reason(api.StateChanged, "this action needs a read of its state first, and this grant has none that is current"))
	}
	for _, rival := range facts.Rivals {
		if d.Action.Effect != contract.Read && isInDoubt(rival.State) {
			a.refuse(priorUnknown(rival.ID, rival.State))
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
		d.reasons = append(d.reasons, approvalsNeeded(a.quorums)...)
	}
	return a
}

func checkWorkloadAllowed(grants []*Grant, workload string) []api.Reason {
	if slices.ContainsFunc(grants, func(g *Grant) bool { return !g.AllowsWorkload(workload) }) {
		return []api.Reason{reason(api.OutsideGrant, "the grant does not let %s act", workload)}
	}
	return nil
}

func (d *decision) admitRead(a *assessment) {
	if _, err := d.Action.Request(a.vars); err != nil {
		d.reasons = renderFailure(err)
		return
	}
	d.Charges, d.Vars = a.charges, a.vars
}

func renderFailure(err error) []api.Reason {
	return []api.Reason{reason(api.InvalidArguments, "the request cannot be made: %v", err)}
}

func (d *decision) admit(a *assessment) *Ruling {
	now := a.facts.Now
	i := &Intent{
		ID: d.params.Intent, Key: d.idempotencyKey(), Candidate: d.params.Candidate, CreatedAt: now,
		Losses: len(d.facts.Losses), LostAt: d.lostAt(), LostFrom: d.lostFrom(),
		Origin: a.origin, Terms: termsOf(d.Action), Normal: d.Normal, Quorums: a.quorums, Charges: a.charges,
	}
	i.Binding.Sensitive, i.Binding.Claims, i.Binding.Remarks = d.hiddenValues(d.reading), d.citations, d.reading.Remarks
	i.Binding.Secrets = d.secrets(d.reading)
	if d.Undoes != nil {
		i.Undoes = d.Undoes.ID
	} else {
		i.RepeatOf = d.Proposal.RepeatOf
	}
	if err := i.bind(d.Action, d.reading, now); err != nil {
		d.reasons = renderFailure(err)
		return d.buildRuling()
	}
	d.Change, d.digest = &Change{Intent: i, now: now}, i.Digest()
	behind := len(a.facts.Rivals) > 0 || d.reading.isOutdated(a.facts)
	d.PreApprovals = i.applyPreApprovals(d.Action.Release, a.facts)
	d.reasons = approvalsNeeded(i.unmetQuorums(d.Action.Release, a.facts.Roles, now))
	if d.reasons != nil {
		d.Change.transition(api.AwaitingApproval, d.reasons...)
	} else {
		i.Binding.Deferred = behind && !d.bound && d.Undoes == nil && a.quorums == nil
		d.Change.transition(api.Queued)
	}
	ruling := d.buildRuling()
	for _, given := range i.Approvals {
		d.Change.record(evidence.ApprovalGiven, canon.Object{"by": given.By, "roles": given.Roles, "digest": given.Digest, "advance": given.Advance}, nil)
	}
	if d.params.SendNow && !behind && i.State == api.Queued && !i.mayRepeatLostEffect() {
		// The gate would check these same facts and this same reading.
		d.Change.startAttempt(a, d.digest, LocalSender)
		d.Change.finish()
	}
	return ruling
}

func termsOf(action *release.Action) Terms {
	terms := Terms{
		Action: action.Name, Effect: action.Effect, Release: action.Release.Digest, Contract: action.Digest,
		Connector: action.Execute.Connector(), Destinations: action.Destinations,
		Identified: action.HasIdentity(), Verbatim: action.Verbatim(), Recovery: action.Recovery,
	}
	if action.Resume != nil {
		terms.Resumer = action.Resume.Connector()
	}
	return terms
}

// buildRuling puts the decision into words and events.
func (d *decision) buildRuling() *Ruling {
	id, stop := d.params.Candidate, d.addRunStep()
	d.Decision.Candidate, d.Decision.Decision = id, verdict(d.reasons)
	d.Decision.Reasons = redactForAgent(d.reasons, d.hiddenValues(d.reading))
	d.Decision.Next, d.Decision.Retry = nextSteps(d.reasons)
	d.Decision.Lasting = isLasting(d.reasons)
	made, standing := d.decisionEvent(), string(d.Decision.Decision)
	switch {
	case d.Decision.Duplicate && d.Change.Intent.Origin.Requestor != d.grant.Requestor:
		// It is a story of its own, so that neither requestor's receipts or erasure touch the other's.
		made.Subject, made.Data["joins"], standing = id, made.Subject, api.Duplicate
		delete(made.Data, "state")
	case d.Change != nil:
		standing = ""
	case d.Vars != nil:
		standing = api.Read
	}
	d.Events = append([]Event{d.withLineage(d.recordedEvent(id, made.Subject)), d.withSearchEntry(withReasons(made, d.reasons), standing, d.Decision.Duplicate)}, stop...)
	d.Events = redactEvents(d.Events, d.secretsToRedact(d.reading))
	if d.Undoes != nil && d.Change != nil && !d.Decision.Duplicate {
		d.Events = append(d.Events, Event{
			Type: evidence.CompensationAdmitted, Subject: d.Undoes.ID, Data: canon.Object{"compensation": made.Subject, "by": d.grant.Agent},
		})
	}
	return &d.Ruling
}

// decisionEvent is the event of the decision, with all that it rested on.
func (d *decision) decisionEvent() Event {
	id, duplicate := d.params.Candidate, d.Decision.Duplicate
	data, content := canon.Object{"candidate": id, "decision": string(d.Decision.Decision), "duplicate": duplicate}, canon.Object{}
	d.assessed.annotate(data)
	if d.assessed != nil {
		n := d.Normal
		data["contract"], data["effect"] = d.Action.Digest, d.Action.Effect
		content = canon.Object{"args": n.Args, "args_digest": n.ArgsDigest, "resources": n.Resources, "facts": d.reading.Facts, "assumed": d.reading.Assumed}
		if n.Amount != nil {
			content["amount"] = n.Amount.Object()
		}
		if a := d.assessed; a.facts.Case != nil {
			content["case_version"], content["citations"] = canon.Int(a.origin.CaseVersion), d.citations
		}
	}
	if g := d.inputs(); !reflect.ValueOf(g).Elem().IsZero() {
		content["grounds"] = g
	}
	if d.Change == nil {
		return Event{Type: evidence.DecisionMade, Subject: id, Data: data, Content: content}
	}
	i := d.Change.Intent
	data["state"] = string(i.State)
	if !duplicate {
		data["digest"], data["expires"] = d.digest, i.ExpiresAt().Format(time.RFC3339Nano)
		content["key"], content["state_hash"], content["summary"] = i.Key, i.Binding.StateHash, i.Binding.Summary
		if len(i.secretsToRedact()) == 0 {
			content["salt"] = i.Binding.Salt
		}
		if i.RepeatOf != "" {
			data["repeat_of"] = i.RepeatOf
		}
		if len(i.Quorums) > 0 { // what the approvers are shown, which a gate may never record
			content["request"], content["review"] = i.Binding.Request, i.Binding.Notes
		}
		if i.Binding.Remarks != nil {
			content["remarks"] = i.Binding.Remarks
		}
	}
	return Event{Type: evidence.DecisionMade, Subject: i.ID, Data: data, Content: content}
}
