package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
)

// Candidate is a proposal as it was received, with everything that can be derived from it without stored data.
// [Prepare] makes one.
type Candidate struct {
	Proposal api.Proposal
	// Action is nil if the release has no such action, or the grant does not offer it.
	Action *release.Action
	Normal contract.Normalized
	// Undoes is the intent that the candidate compensates, if any.
	Undoes *Intent

	release  string
	grant    *Grant
	origin   Origin
	refusals []api.Reason
	// stateOnly is true for a read-state request, which may omit arguments.
	stateOnly bool
}

// Catalogue returns the sorted names of the actions that a grant offers.
func Catalogue(rel *release.Release, grant *Grant) []string {
	return slices.DeleteFunc(canon.Keys(rel.Actions), func(name string) bool { return !grant.Offers(name) })
}

// Prepare looks up a proposal's action, validates and normalises its arguments, and checks them against the grant's
// scope. It does not fail: [Candidate.Refusals] and [Decide] report what is wrong.
func Prepare(rel *release.Release, grant *Grant, p api.Proposal) *Candidate {
	c := prepare(rel, grant, p, false)
	if c.Action == nil {
		return c
	}
	given := map[string]string{"state_hash": p.StateHash, "case": p.Case, "purpose": p.Purpose, "run": p.Run}
	for _, need := range c.Action.Needs {
		if given[need] == "" && (need != "state_hash" || !p.SinceLastRead) {
			c.refusals = append(c.refusals, reason(api.InvalidArguments, "a proposal of this action must include %s", need))
		}
	}
	return c
}

func prepare(rel *release.Release, grant *Grant, p api.Proposal, stateOnly bool) *Candidate {
	c := &Candidate{Proposal: p, stateOnly: stateOnly, release: rel.Digest, grant: grant, origin: originOf(grant, p)}
	if p.Action == "" {
		c.refusals = oneReason(api.UnknownAction, "the proposal names no action; give the name of one from the catalogue")
		return c
	}
	if rel.Actions[p.Action] == nil || !grant.Offers(p.Action) {
		c.refusals = oneReason(api.UnknownAction, "there is no action %q; %s",
			p.Action, yamlfile.Suggest(p.Action, Catalogue(rel, grant)))
		return c
	}
	c.Action = rel.Actions[p.Action]
	args, err := parseArgs(p.Args)
	if err != nil {
		c.refusals = oneReason(api.InvalidArguments, "args cannot be read: %v", err)
		return c
	}
	var problems []string
	normalize := c.Action.Normalize
	if stateOnly {
		normalize = c.Action.Locate
	}
	c.Normal, problems = normalize(args, grant.Requestor)
	if problems != nil {
		c.refusals = reasons(api.InvalidArguments, problems)
	} else {
		c.refusals = append(grant.checkResources(c.Normal.Resources), grant.checkArgs(p.Action, c.Normal.Args, stateOnly)...)
	}
	if !stateOnly {
		// The case is checked here so that nothing is loaded from a case outside the grant.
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

// PrepareCompensation prepares the candidate that undoes an intent. Under is the contract that the original was made
// under. Only the trace context is taken from trace.
func PrepareCompensation(
	rel *release.Release, grant *Grant, original *Intent, under *contract.Contract, trace Origin, now time.Time,
) (*Candidate, error) {
	switch {
	case under.Compensation == nil:
		return nil, Conflictf("%s cannot be undone: its contract has no compensate", original.Terms.Action)
	case release.LacksSafetyFix(under):
		return nil, Conflictf(
			"%s cannot be undone: its contract lacks a safety fix, and could override later work; propose %s itself",
			original.ID, under.Compensation.Action)
	case original.IsErased():
		return nil, Conflictf("%s cannot be undone: its content has been erased", original.ID)
	case !original.State.Done():
		return nil, Conflictf("only a verified or reported intent can be undone, and %s is %s", original.ID, original.State)
	}
	args, err := under.Compensation.Args(original.Vars(under, now), original.Result)
	if err != nil {
		message := original.agentRedactor().Text(err.Error())
		return nil, Conflictf("the arguments that undo %s cannot be computed: %s", original.ID, message)
	}
	o := original.Origin
	return PrepareUndo(rel, grant, original, api.Proposal{
		Action: under.Compensation.Action, Args: canon.Bytes(args), Purpose: o.Purpose, Case: o.Case,
		Traceparent: trace.Traceparent, Tracestate: trace.Tracestate,
	})
}

// PrepareUndo is [Prepare] for a proposal that [PrepareCompensation] has built. Replay calls it with the recorded
// proposal.
func PrepareUndo(rel *release.Release, grant *Grant, original *Intent, p api.Proposal) (*Candidate, error) {
	c := prepare(rel, grant, p, false)
	if c.Action != nil && c.Action.Effect == contract.Read {
		return nil, Conflictf("%s cannot be undone: %s has become a read", original.ID, c.Action.Name)
	}
	c.Undoes = original
	return c, nil
}

// Refusals returns the reasons to refuse the candidate before any state is read or any earlier intent is revealed.
func (c *Candidate) Refusals(facts Facts) []api.Reason {
	if why := checkGrantsActive(facts.Grants, facts.Now); why != nil {
		return why
	}
	return c.refusals
}

// Digest returns a hash of the request that does not depend on the order or spacing of its JSON.
func (c *Candidate) Digest() string {
	asked := c.Proposal
	asked.Args, asked.Traceparent, asked.Tracestate = nil, "", "" // a retry has a different trace
	return canon.Digest("request", []any{asked, c.rawArgs()})
}

// rawArgs returns the arguments before normalisation: parsed if possible, and otherwise as text.
func (c *Candidate) rawArgs() any {
	args, err := parseArgs(c.Proposal.Args)
	if err != nil {
		return string(c.Proposal.Args)
	}
	return args
}

// FactQuery returns the query for the facts that [Decide] needs. Reading is nil until the state has been read. Some
// facts depend on the state, so the caller must query again once it has a reading.
func (c *Candidate) FactQuery(reading *Reading) FactQuery {
	if c.refusals != nil {
		return FactQuery{Grant: c.grant.ID, Run: c.runQuery()}
	}
	query := assessmentQuery(c.Action, c.origin, c.Normal, reading)
	query.Run = c.runQuery()
	if c.Action.Effect != contract.Read {
		query.Consequence, query.RepeatOf, query.Halts = c.Normal.Consequence, c.Proposal.RepeatOf, reading != nil
		query.FormerConsequence = c.formerConsequence()
		query.Sequence = sequenceOf(c.grant.Requestor, c.Action.Execute.Connector(), c.Action.Recovery, false)
	}
	if c.Undoes != nil {
		query.Undoes, query.Claims = c.Undoes.ID, len(c.Action.Claims) > 0
	}
	if reading == nil {
		return query
	}
	if possibleQuorums(c.Action) != nil {
		query.PreApprovalKey = preApprovalKey(c.Action, c.Normal, c.grant.Requestor)
	}
	if c.hasStaleStateHash(reading) {
		query.StateHash = c.Proposal.StateHash
	}
	canBind := c.Action.Effect != contract.Read || slices.Contains(c.Action.Needs, "state_hash")
	if c.Proposal.SinceLastRead && c.Proposal.StateHash == "" && canBind {
		query.LastRead = c.Normal.Resources
	}
	return query
}

func (c *Candidate) hasStaleStateHash(r *Reading) bool {
	return r.Complete && c.Proposal.StateHash != "" && c.Proposal.StateHash != r.StateHash(c.Action, c.Normal.Resources)
}

// hiddenValues returns the secrets and sensitive values to redact from anything that the agent is shown. The reading
// may be nil.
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
	data := c.grant.withPrincipals(canon.Object{"candidate": id, "release": c.release})
	if c.Action != nil {
		data["action"] = c.Action.Name
	}
	if c.Undoes != nil {
		data["undoes"] = c.Undoes.ID
	}
	// The arguments are recorded as text, exactly as received, even if they are not valid JSON.
	arrived := c.Proposal
	arrived.Args, arrived.Traceparent = nil, ""
	return Event{
		Type: evidence.CandidateRecorded, Subject: subject, Trace: c.origin.Traceparent, Data: data,
		Content: canon.Object{"proposal": arrived, "args": string(c.Proposal.Args)},
	}
}
