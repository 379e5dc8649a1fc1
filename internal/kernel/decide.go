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

// Means is what a decision may use if it admits.
type Means struct {
	// Candidate, Intent and Key are new ids. Key is used only if the intent's key cannot be derived.
	Candidate, Intent, Key string
	// Batch stands for the batch that it came in, if any.
	Batch string
	// Sender is set if a worker in this process is free to send at once.
	Sender bool
}

// NoKey stands in for the key of an intent that is only being tried.
const NoKey = "00000000-0000-4000-8000-000000000000"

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
	// Advances is the approvals in advance that it uses up.
	Advances []*Advance
	// Step is its place in Run, if it has one.
	Run  *Run
	Step *Step
}

// Decide rules on a candidate. If it needs a recheck that the facts lack, or the state and
// reading is nil, it returns nil; the caller then reads, and asks again.
func Decide(c *Candidate, facts Facts, reading *Reading, means Means) *Ruling {
	d := decision{Candidate: c, means: means, facts: facts, reading: reading, standing: c.within(facts)}
	if d.reasons = c.Refusals(facts); d.reasons != nil {
		return d.rule()
	}
	switch finished := c.WantsRecheck(facts); {
	case finished != nil && finished.ID != facts.Recheck.Intent:
		return nil
	case finished != nil && facts.Recheck.Obstacle != "":
		d.obstacle = facts.Recheck.Obstacle
		d.reasons = c.refuseJoin(finished, d.obstacle, facts.Now)
		if has(d.reasons, api.DoneBefore) && finished.OwesTelling(c.grant.RequestorOf(finished)) {
			d.Told = Tell(finished, c.grant.RequestorOf(finished), facts.Now)
		}
		if d.reasons != nil {
			return d.rule()
		}
	case c.Action.Effect != contract.Read:
		var earlier *Intent
		earlier, d.reasons = c.join(facts)
		if earlier != nil {
			return d.joined(earlier)
		}
	}
	if why := c.unoffered(facts.Run); why != nil {
		d.reasons = append(d.reasons, why...)
		return d.rule()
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
	return d.rule()
}

type decision struct {
	*Candidate
	Ruling
	means   Means
	facts   Facts
	reading *Reading
	reasons []api.Reason
	// standing is the candidate's origin within these facts.
	standing Origin
	// assessed and citations are set if it got as far as state and policy, and digest if it made an intent.
	assessed  *assessment
	citations []api.Citation
	digest    string
	// bound says that the proposal is bound to an earlier read, by a hash or as the grant's last.
	bound bool
	// obstacle is what kept it from joining a finished intent.
	obstacle Obstacle
}

func (d *decision) joined(earlier *Intent) *Ruling {
	d.Change, d.Decision.Duplicate = begin(earlier, d.facts.Now), true
	i := d.Change.Intent
	if Sees(d.grant, i) == Nothing {
		i.Joined = append(slices.Clone(i.Joined), d.grant.Requestor)
	}
	switch {
	case i.State.Done():
		d.Decision.DoneAt = i.Since
	case doubted(i.State):
		d.reasons = []api.Reason{priorUnknown(i.ID, i.State)}
	case i.State == api.AwaitingApproval:
		d.reasons = []api.Reason{reason(api.ApprovalRequired, "%s is waiting for approval", i.ID)}
	}
	return d.rule()
}

// assess gathers every reason that applies.
func (d *decision) assess() *assessment {
	facts := d.facts
	a := &assessment{action: d.Action, origin: d.standing, normal: d.Normal, facts: facts, reading: d.reading, reasons: d.reasons}
	if d.reading.Asked != nil {
		a.origin = *d.reading.Asked
	}
	if d.stale(d.reading) {
		var before canon.Object
		if facts.Seen != nil && slices.Equal(facts.Seen.Resources, d.Normal.Resources) {
			before = facts.Seen.Facts
		}
		a.refuse(stateChanged(d.Action, before, d.reading.Facts))
	}
	binds, moved := d.sinceLastRead(facts.LastRead, d.reading)
	d.bound = binds || d.Proposal.StateHash != ""
	if a.refuse(moved...); !d.bound && d.Undoes == nil && d.reading.Whole && slices.Contains(d.Action.Needs, "state_hash") {
		a.refuse(reason(api.StateChanged, "this action needs a read of its state first, and this grant has none that is current"))
	}
	for _, rival := range facts.Rivals {
		if d.Action.Effect != contract.Read && doubted(rival.State) {
			a.refuse(priorUnknown(rival.ID, rival.State))
		}
	}
	a.refuse(halted(facts.Halts, d.Action.Execute.Connector())...)
	if !d.Action.Release.Connectors[d.Action.Execute.Connector()].Leased {
		a.refuse(unemployed(facts.Grants, InProcess)...)
	}
	if a.run(); a.quorums != nil {
		a.refuse(d.nagging()...)
	}
	d.assessed, d.citations = a, citations(a.origin, facts)
	if d.reasons = a.reasons; len(d.reasons) > 0 {
		d.reasons = append(d.reasons, approvalsNeeded(a.quorums)...)
	}
	return a
}

func unemployed(grants []*Grant, workload string) []api.Reason {
	if slices.ContainsFunc(grants, func(g *Grant) bool { return !g.Employs(workload) }) {
		return []api.Reason{reason(api.OutsideGrant, "the grant does not let %s act", workload)}
	}
	return nil
}

func (d *decision) admitRead(a *assessment) {
	if _, err := d.Action.Request(a.vars); err != nil {
		d.reasons = unrenderable(err)
		return
	}
	d.Charges, d.Vars = a.charges, a.vars
}

func unrenderable(err error) []api.Reason {
	return []api.Reason{reason(api.InvalidArguments, "the request cannot be made: %v", err)}
}

func (d *decision) admit(a *assessment) *Ruling {
	now := a.facts.Now
	i := &Intent{
		ID: d.means.Intent, Key: d.key(), Candidate: d.means.Candidate, CreatedAt: now,
		Losses: len(d.facts.Losses), LostAt: d.lostAt(), LostFrom: d.lostFrom(),
		Origin: a.origin, Terms: termsOf(d.Action), Normal: d.Normal, Quorums: a.quorums, Charges: a.charges,
	}
	i.Binding.Sensitive, i.Binding.Claims, i.Binding.Remarks = d.sensitive(d.reading), d.citations, d.reading.Remarks
	i.Binding.Secrets = d.secrets(d.reading)
	if d.Undoes != nil {
		i.Undoes = d.Undoes.ID
	} else {
		i.RepeatOf = d.Proposal.RepeatOf
	}
	if err := i.bind(d.Action, d.reading, now); err != nil {
		d.reasons = unrenderable(err)
		return d.rule()
	}
	d.Change, d.digest = &Change{Intent: i, now: now}, i.Digest()
	behind := len(a.facts.Rivals) > 0 || d.reading.overtaken(a.facts)
	d.Advances = i.takeUp(d.Action.Release, a.facts)
	if d.reasons = approvalsNeeded(i.short(d.Action.Release, a.facts.Roles, now)); d.reasons != nil {
		d.Change.move(api.AwaitingApproval, d.reasons...)
	} else {
		i.Binding.Loose = behind && !d.bound && d.Undoes == nil && a.quorums == nil
		d.Change.move(api.Queued)
	}
	ruling := d.rule()
	for _, given := range i.Approvals {
		d.Change.record(evidence.ApprovalGiven, canon.Object{"by": given.By, "roles": given.Roles, "digest": given.Digest, "advance": given.Advance}, nil)
	}
	if d.means.Sender && !behind && i.State == api.Queued && !i.mayRepeatLostEffect() {
		// The gate would check these same facts and this same reading.
		d.Change.pass(a, d.digest, Here)
		d.Change.done()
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

// rule puts the decision into words and events.
func (d *decision) rule() *Ruling {
	id, stop := d.means.Candidate, d.place()
	d.Decision.Candidate, d.Decision.Decision = id, verdict(d.reasons)
	d.Decision.Reasons = mask(d.reasons, d.sensitive(d.reading))
	d.Decision.Next, d.Decision.Retry = advise(d.reasons)
	d.Decision.Lasting = lasting(d.reasons)
	made, standing := d.made(), string(d.Decision.Decision)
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
	d.Events = append([]Event{d.placed(d.event(id, made.Subject)), d.story(explained(made, d.reasons), standing, d.Decision.Duplicate)}, stop...)
	d.Events = withoutSecrets(d.Events, d.unrecorded(d.reading))
	if d.Undoes != nil && d.Change != nil && !d.Decision.Duplicate {
		d.Events = append(d.Events, Event{
			Type: evidence.CompensationAdmitted, Subject: d.Undoes.ID, Data: canon.Object{"compensation": made.Subject, "by": d.grant.Agent},
		})
	}
	return &d.Ruling
}

// made is the event of the decision, with all that it rested on.
func (d *decision) made() Event {
	id, duplicate := d.means.Candidate, d.Decision.Duplicate
	data, content := canon.Object{"candidate": id, "decision": string(d.Decision.Decision), "duplicate": duplicate}, canon.Object{}
	if d.assessed.cite(data); d.assessed != nil {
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
	if g := d.grounds(); !reflect.ValueOf(g).Elem().IsZero() {
		content["grounds"] = g
	}
	if d.Change == nil {
		return Event{Type: evidence.DecisionMade, Subject: id, Data: data, Content: content}
	}
	i := d.Change.Intent
	if data["state"] = string(i.State); !duplicate {
		data["digest"], data["expires"] = d.digest, i.ExpiresAt().Format(time.RFC3339Nano)
		content["key"], content["state_hash"], content["summary"] = i.Key, i.Binding.StateHash, i.Binding.Summary
		if len(i.unrecorded()) == 0 {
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
