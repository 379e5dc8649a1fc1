// Package envelope says whether what an envelope describes may be sent under a release. It
// gives the kernel the envelope's own grant, facts and approvals, and reads nothing else.
package envelope

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/datakey"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// The verdicts.
const (
	Allow = "ALLOW"
	Deny  = "DENY"
	Pause = "PAUSE"
)

// Inconsistent is the code of an envelope whose parts do not fit each other, or that lacks one.
const Inconsistent api.Code = "envelope_inconsistent"

// Finding is the answer.
type Finding struct {
	Verdict string       `json:"verdict"`
	At      time.Time    `json:"at"`
	Reasons []api.Reason `json:"reasons"`
	// Unchecked is what only a server's record could say.
	Unchecked []string `json:"unchecked"`
}

// Parse reads an envelope of version 1, and passes over members that a later release has added.
func Parse(text []byte) (e evidence.Envelope, err error) {
	if err := canon.Decode(text, &e); err != nil {
		return e, err
	} else if e.Version != 1 {
		return e, errors.New(`it lacks "version": 1`)
	}
	return e, nil
}

// check is one envelope on its way to a finding.
type check struct {
	evidence.Envelope
	Finding
	release *release.Release
	file    *api.CaseFile
	grant   kernel.Grant
}

// Check judges an envelope as of a time, and leaves out what happened to it later. File is its case as that stands, or nil.
func Check(r *release.Release, e evidence.Envelope, file *api.CaseFile, at time.Time) Finding {
	c := &check{Envelope: e, release: r, file: file, Finding: Finding{At: at, Reasons: []api.Reason{}, Unchecked: []string{
		"whether the envelope is genuine, and its facts still true", "revocations, later changes of roles, other intents, and what has been spent of budgets and uses",
	}}}
	c.outcome()
	if c.authority() {
		c.decide()
	}
	pauses := []api.Code{api.ApprovalRequired, api.PriorUnknown, api.StateUnavailable, api.PolicyPaused, api.PolicyUnavailable}
	c.Verdict = Allow
	switch {
	case slices.ContainsFunc(c.Reasons, func(r api.Reason) bool { return !slices.Contains(pauses, r.Code) }):
		c.Verdict = Deny
	case len(c.Reasons) > 0:
		c.Verdict = Pause
	}
	return c.Finding
}

func (c *check) object(code api.Code, format string, args ...any) {
	c.Reasons = append(c.Reasons, api.Reason{Code: code, Message: fmt.Sprintf(format, args...)})
}

// outcome objects to a send of what has been sent, or has ended.
func (c *check) outcome() {
	state := c.State.State
	if c.State.Since.After(c.At) || state == api.Sending && c.State.Since.Equal(c.At) {
		state = ""
	}
	unsettled := func(a evidence.Attempt) bool { return a.GatedAt.Before(c.At) }
	switch decision := c.State.Decision; {
	case c.Identity.Joins != "":
		c.object(Inconsistent, "it is a duplicate of %s, so to send it would repeat that", c.Identity.Joins)
	case !slices.Contains([]api.Verdict{"", api.Admitted, api.NeedsApproval}, decision):
		c.object(Inconsistent, "its decision is %.40q, and only a new proposal can be sent", decision)
	case state.Done():
		c.object(api.AlreadyDone, "it is %s, so to send it would repeat it", state)
	case state.Void():
		c.object(Inconsistent, "it is %s, and only a new proposal can be sent", state)
		c.Reasons = append(c.Reasons, c.State.Reasons...)
	case state == api.Queued || state == api.AwaitingApproval: // any earlier attempt is known to have come to nothing
	case state != "" || slices.ContainsFunc(c.Evidence.Attempts, unsettled):
		c.object(api.PriorUnknown, "it has been sent, and may have taken effect; read the target's state before any retry")
	}
}

// authority holds the principals to the grant, and reports whether there is one.
func (c *check) authority() bool {
	who, g := c.Authority, &c.grant
	if err := canon.Decode(who.Terms, &g.Grant); err != nil || g.ExpiresAt.IsZero() {
		c.object(Inconsistent, "authority.terms does not have the grant with its expires_at; it may have been erased")
		return false
	}
	for _, part := range [][3]string{{"grant", who.Grant, g.ID}, {"requestor", who.Requestor, g.Requestor}, {"agent", who.Agent, g.Agent}} {
		if part[1] == "" || part[1] != part[2] {
			c.object(api.OutsideGrant, "its %s is %q, and the grant's is %q", part[0], part[1], part[2])
		}
	}
	for _, workload := range who.Workloads {
		if !g.AllowsWorkload(workload) {
			c.object(api.OutsideGrant, "the grant does not let %s act", workload)
		}
	}
	return true
}

// alone is the release with an action less what it needs of a run or a policy service.
func (c *check) alone(action *release.Action) *release.Release {
	r, a, contract, rules := *c.release, *action, *action.Contract, *action.Policy
	if len(contract.After) > 0 {
		c.Unchecked = append(c.Unchecked, "what has succeeded in its run")
	}
	contract.After, rules.Services = nil, nil
	a.Contract, a.Policy, r.Actions = &contract, &rules, map[string]*release.Action{a.Name: &a}
	return &r
}

func (c *check) decide() {
	at, r, action := c.Context, c.release, c.release.Actions[c.Action.Name]
	p := api.Proposal{Action: c.Action.Name, Args: c.Action.Args, StateHash: at.StateHash, Purpose: at.Purpose, Case: at.Case, CaseVersion: at.CaseVersion, Claims: at.Claims, Versions: at.Versions}
	for _, cited := range at.Citations {
		if !slices.Contains(p.Claims, cited.ID) {
			p.Claims = append(p.Claims, cited.ID)
		}
	}
	if at.Run != nil {
		p.Run = at.Run.Run
	}
	if action != nil {
		r = c.alone(action)
	}
	candidate, facts := kernel.Prepare(r, &c.grant, p), c.facts()
	if at.Run != nil && at.Run.Turn > 0 && action != nil { // rules may look at its number
		facts.Run.Turn = &kernel.Turn{Number: at.Run.Turn, Offered: map[string]string{action.Name: action.Digest}}
	}
	lapsed := c.grant.CheckActive(c.At)
	c.Reasons, facts.Grants[0].ExpiresAt = append(c.Reasons, lapsed...), c.At.Add(time.Hour) // so that the kernel goes on to give every reason
	if why := candidate.Refusals(facts); why != nil {
		c.Reasons = append(c.Reasons, why...)
		return
	}
	c.compare(candidate)
	reading, known := c.reading(action)
	if at.Case != "" && c.file == nil {
		c.object(api.StateUnavailable, "it rests on the case %s, which an envelope does not hold; give that with --case", at.Case)
		return
	} else if !known {
		return
	}
	ruling := kernel.DryRun(candidate, facts, reading, kernel.DecideParams{Candidate: c.Identity.Candidate, Intent: cmp.Or(c.Identity.ID, "int_unnamed"), Key: cmp.Or(c.Identity.Key, kernel.DryRunKey)})
	if ruling.Change == nil {
		c.Reasons = append(c.Reasons, ruling.Decision.Reasons...)
		return
	}
	c.approvals(ruling.Change.Intent, candidate.Action, facts)
}

func (c *check) facts() kernel.Facts {
	grant := c.grant
	grant.RevokedAt, grant.Workloads = time.Time{}, nil // both have been checked
	file := c.file
	if file != nil && file.ID != c.Context.Case {
		file = nil
	}
	return kernel.DryRunFacts(c.At, &grant, c.Authority.Roles, file)
}

// compare holds what the envelope states against what follows from its arguments, and from its case.
func (c *check) compare(candidate *kernel.Candidate) {
	stated, n := c.Action, candidate.Normal
	if stated.Contract != "" && stated.Contract != candidate.Action.Digest {
		c.object(api.ContractChanged, "it was made under another contract than this release has for %s", stated.Name)
	}
	if stated.ArgsDigest != "" && stated.ArgsDigest != n.ArgsDigest {
		c.object(Inconsistent, "its arguments are not those of its args_digest")
	}
	if stated.Resources != nil && !slices.Equal(stated.Resources, n.Resources) {
		c.object(Inconsistent, "its arguments name the resources %q", n.Resources)
	}
	if stated.Amount != nil && (n.Amount == nil || stated.Amount.String() != n.Amount.String()) {
		c.object(Inconsistent, "its arguments do not come to %s", stated.Amount)
	}
	for _, cited := range c.Context.Citations {
		if c.file != nil && slices.ContainsFunc(c.file.Claims, func(claim api.CaseClaim) bool { return claim.ID == cited.ID && claim.Digest != cited.Digest }) {
			c.object(Inconsistent, "the claim %s has other content than was cited", cited.ID)
		}
	}
}

// reading is the envelope's facts, with what it says that the policy services said.
func (c *check) reading(action *release.Action) (_ *kernel.Reading, known bool) {
	parsed, _ := canon.Parse(c.Context.Facts)
	r := &kernel.Reading{Complete: true}
	r.Facts, _ = parsed.(canon.Object)
	if datakey.IsKeyed(c.Context.StateHash) { // only the server could compute it again
		r.KeyedHash = c.Context.StateHash
	}
	if fact := kernel.RedactedFact(action, r.Facts); fact != "" {
		c.object(api.StateUnavailable, "a secret has been removed from %s, on which the decision rests", fact)
		r.Complete = false
	}
	for _, name := range canon.Keys(action.Sources()) {
		if _, has := r.Facts[name].(canon.Object); !has {
			c.object(api.StateUnavailable, "context.facts lacks %s, which the contract reads", name)
			r.Complete = false
		}
	}
	for _, service := range action.Policy.Services {
		switch said := c.Authority.Advice[service.Name]; said {
		case policy.Allow:
		case policy.Approve:
			r.Quorums = append(r.Quorums, service.Quorum)
		default:
			code := cmp.Or(map[string]api.Code{policy.Block: api.PolicyBlocked, policy.Pause: api.PolicyPaused}[said], api.PolicyUnavailable)
			c.object(code, "the policy service of rule %s said %s", service.Name, cmp.Or(said, "none"))
		}
	}
	return r, r.Complete
}
