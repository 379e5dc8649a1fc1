package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Candidate is one proposal as it arrived, with what follows from it alone.
type Candidate struct {
	Proposal api.Proposal
	// Action is nil if the release has no such action, or the grant does not offer it.
	Action *release.Action
	Normal contract.Normalized
	// Undoes is the intent that it compensates, if any.
	Undoes *Intent

	release  string
	grant    *Grant
	origin   Origin
	refusals []api.Reason
	// stateOnly says that it only reads state, so it may lack arguments.
	stateOnly bool
}

// Catalogue lists the actions that a grant is offered.
func Catalogue(rel *release.Release, grant *Grant) []string {
	return slices.DeleteFunc(canon.Keys(rel.Actions), func(name string) bool { return !grant.Offers(name) })
}

// Prepare finds a proposal's action, normalises its arguments and checks its scope.
func Prepare(rel *release.Release, grant *Grant, p api.Proposal) *Candidate {
	c := prepare(rel, grant, p, false)
	if c.Action == nil {
		return c
	}
	given := map[string]string{"state_hash": p.StateHash, "case": p.Case, "purpose": p.Purpose, "run": p.Run}
	for _, need := range c.Action.Needs {
		if given[need] == "" && (need != "state_hash" || !p.SinceLastRead) {
			c.refusals = append(c.refusals, reason(api.InvalidArguments, "a proposal of this action must bring %s", need))
		}
	}
	return c
}

func prepare(rel *release.Release, grant *Grant, p api.Proposal, locating bool) *Candidate {
	c := &Candidate{Proposal: p, stateOnly: locating, release: rel.Digest, grant: grant, origin: originOf(grant, p)}
	if p.Action == "" {
		c.refusals = []api.Reason{reason(api.UnknownAction, "the proposal names no action, and words alone are not acted on")}
		return c
	} else if rel.Actions[p.Action] == nil || !grant.Offers(p.Action) {
		c.refusals = []api.Reason{reason(api.UnknownAction, "there is no action %q; %s", p.Action, yamlfile.Suggest(p.Action, Catalogue(rel, grant)))}
		return c
	}
	c.Action = rel.Actions[p.Action]
	args, err := parseArgs(p.Args)
	if err != nil {
		c.refusals = []api.Reason{reason(api.InvalidArguments, "args cannot be read: %v", err)}
		return c
	}
	var faults []string
	normalise := c.Action.Normalize
	if locating {
		normalise = c.Action.Locate
	}
	c.Normal, faults = normalise(args, grant.Requestor)
	if faults != nil {
		c.refusals = reasons(api.InvalidArguments, faults)
	} else {
		c.refusals = append(grant.checkResources(c.Normal.Resources), grant.checkArgs(p.Action, c.Normal.Args, locating)...)
	}
	if !locating { // before anything of that case is read
		c.refusals = append(c.refusals, grant.checkCase(p.Case)...)
	}
	return c
}

func parseArgs(raw []byte) (any, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	return canon.Parse(raw)
}

// PrepareCompensation prepares the candidate that undoes an intent, which was made under that contract.
func PrepareCompensation(rel *release.Release, grant *Grant, original *Intent, under *contract.Contract, trace Origin, now time.Time) (*Candidate, error) {
	switch {
	case under.Compensation == nil:
		return nil, Conflictf("%s cannot be undone: its contract has no compensate", original.Terms.Action)
	case release.LacksSafetyFix(under):
		return nil, Conflictf("%s cannot be undone: its contract lacks a safety fix, and could override later work; propose %s itself", original.ID, under.Compensation.Action)
	case original.IsErased():
		return nil, Conflictf("%s cannot be undone: its content has been erased", original.ID)
	case !original.State.Done():
		return nil, Conflictf("only a verified or reported intent can be undone, and %s is %s", original.ID, original.State)
	}
	args, err := under.Compensation.Args(original.Vars(under, now), original.Result)
	if err != nil {
		return nil, Conflictf("the arguments that undo %s cannot be made: %s", original.ID, redact.ForAgent(slices.Concat(original.Binding.Sensitive, original.Binding.Secrets)...).Text(err.Error()))
	}
	o := original.Origin
	return PrepareUndo(rel, grant, original, api.Proposal{
		Action: under.Compensation.Action, Args: canon.Bytes(args), Purpose: o.Purpose, Case: o.Case,
		Traceparent: trace.Traceparent, Tracestate: trace.Tracestate,
	})
}

// PrepareUndo is [Prepare] for the proposal that [PrepareCompensation] made.
func PrepareUndo(rel *release.Release, grant *Grant, original *Intent, p api.Proposal) (*Candidate, error) {
	c := prepare(rel, grant, p, false)
	if c.Action != nil && c.Action.Effect == contract.Read {
		return nil, Conflictf("%s cannot be undone: %s has become a read", original.ID, c.Action.Name)
	}
	c.Undoes = original
	return c, nil
}

// Refusals is what ends the candidate before any state is read or intent revealed.
func (c *Candidate) Refusals(facts Facts) []api.Reason {
	if why := checkGrantsActive(facts.Grants, facts.Now); why != nil {
		return why
	}
	return c.refusals
}

// Digest stands for the request, whatever the order and spacing of its JSON.
func (c *Candidate) Digest() string {
	asked := c.Proposal
	asked.Args, asked.Traceparent, asked.Tracestate = nil, "", "" // a retry has a trace of its own
	return canon.Digest("request", []any{asked, c.rawArgs()})
}

// rawArgs is the arguments as they came: their value, or their text if they cannot be read.
func (c *Candidate) rawArgs() any {
	args, err := parseArgs(c.Proposal.Args)
	if err != nil {
		return string(c.Proposal.Args)
	}
	return args
}

// FactQuery names the facts that [Decide] needs, given the reading if there is one yet.
func (c *Candidate) FactQuery(reading *Reading) FactQuery {
	if c.refusals != nil {
		return FactQuery{Grant: c.grant.ID, Run: c.runQuery()}
	}
	w := assessmentQuery(c.Action, c.origin, c.Normal, reading)
	w.Run = c.runQuery()
	if c.Action.Effect != contract.Read {
		w.Consequence, w.RepeatOf, w.Halts = c.Normal.Consequence, c.Proposal.RepeatOf, reading != nil
		w.FormerConsequence = c.formerConsequence()
		w.Sequence = sequenceOf(c.grant.Requestor, c.Action.Execute.Connector(), c.Action.Recovery, false)
	}
	if c.Undoes != nil {
		w.Undoes, w.Claims = c.Undoes.ID, len(c.Action.Claims) > 0
	}
	if reading != nil && possibleQuorums(c.Action) != nil {
		w.PreApprovalKey = preApprovalKey(c.Action, c.Normal, c.grant.Requestor)
	}
	if reading != nil && c.hasStaleStateHash(reading) {
		w.StateHash = c.Proposal.StateHash
	}
	if reading != nil && c.Proposal.SinceLastRead && c.Proposal.StateHash == "" && (c.Action.Effect != contract.Read || slices.Contains(c.Action.Needs, "state_hash")) {
		w.LastRead = c.Normal.Resources
	}
	return w
}

func (c *Candidate) hasStaleStateHash(r *Reading) bool {
	return r.Complete && c.Proposal.StateHash != "" && c.Proposal.StateHash != r.StateHash(c.Action, c.Normal.Resources)
}

func (c *Candidate) hiddenValues(r *Reading) (values []string) {
	values = slices.Clone(c.secrets(r))
	if c.Undoes != nil {
		values = append(values, c.Undoes.Binding.Sensitive...)
	}
	if c.Action == nil {
		return values
	}
	if r == nil {
		r = &Reading{}
	}
	return append(values, c.Action.Sensitive(c.Normal.Args, r.Facts)...)
}

func (c *Candidate) recordedEvent(id, subject string) Event {
	data := canon.Object{"candidate": id, "release": c.release, "grant": c.grant.ID, "requestor": c.grant.Requestor, "agent": c.grant.Agent}
	if c.Action != nil {
		data["action"] = c.Action.Name
	}
	if c.Undoes != nil {
		data["undoes"] = c.Undoes.ID
	}
	// The arguments are kept as text: as they were spelled, and even if they cannot be read.
	arrived := c.Proposal
	arrived.Args, arrived.Traceparent = nil, ""
	return Event{Type: evidence.CandidateRecorded, Subject: subject, Trace: c.origin.Traceparent, Data: data, Content: canon.Object{"proposal": arrived, "args": string(c.Proposal.Args)}}
}
