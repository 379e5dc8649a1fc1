// Package envelope implements `doorsill envelope check`, which reports whether a release would allow the intent in an
// envelope to be sent. It dry-runs the kernel on the envelope's own grant, facts and approvals, and reads nothing from
// a store or a target. Start at [Check].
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

// Inconsistent is the reason code for an envelope whose parts contradict each other, or that lacks a part.
const Inconsistent api.Code = "envelope_inconsistent"

// Finding is the result of [Check].
type Finding struct {
	Verdict string       `json:"verdict"`
	At      time.Time    `json:"at"`
	Reasons []api.Reason `json:"reasons"`
	// Unchecked lists what could not be checked without a server's record.
	Unchecked []string `json:"unchecked"`
}

// Parse decodes a version 1 envelope. It ignores unknown fields, which a later version of Doorsill may have added.
func Parse(text []byte) (e evidence.Envelope, err error) {
	err = canon.Decode(text, &e)
	if err == nil && e.Version != 1 {
		err = errors.New(`it lacks "version": 1`)
	}
	return e, err
}

// check holds the state of one call to [Check].
type check struct {
	evidence.Envelope
	Finding
	release *release.Release
	file    *api.CaseFile
	grant   kernel.Grant
}

// Check evaluates an envelope as of the given time, and ignores what happened to the intent after that. File is the
// current version of the envelope's case, or nil.
func Check(r *release.Release, e evidence.Envelope, file *api.CaseFile, at time.Time) Finding {
	c := &check{Envelope: e, release: r, file: file, Finding: Finding{At: at, Reasons: []api.Reason{}, Unchecked: []string{
		"whether the envelope is genuine and its facts are still true",
		"revocations, later role changes, other intents, and the spending of budgets and grant uses",
	}}}
	c.checkNotSent()
	hasGrant := c.checkGrant()
	if hasGrant {
		c.decide()
	}
	pauses := []api.Code{
		api.ApprovalRequired, api.PriorUnknown, api.StateUnavailable, api.PolicyPaused, api.PolicyUnavailable,
	}
	c.Verdict = Allow
	switch {
	case slices.ContainsFunc(c.Reasons, func(r api.Reason) bool { return !slices.Contains(pauses, r.Code) }):
		c.Verdict = Deny
	case len(c.Reasons) > 0:
		c.Verdict = Pause
	}
	return c.Finding
}

func (c *check) addReason(code api.Code, format string, args ...any) {
	c.Reasons = append(c.Reasons, api.Reason{Code: code, Message: fmt.Sprintf(format, args...)})
}

// checkNotSent adds a reason if the intent has already been sent or has ended, or if the proposal created no intent.
func (c *check) checkNotSent() {
	state := c.State.State
	if c.State.Since.After(c.At) || state == api.Sending && c.State.Since.Equal(c.At) {
		state = ""
	}
	sentEarlier := func(a evidence.Attempt) bool { return a.GatedAt.Before(c.At) }
	switch decision := c.State.Decision; {
	case c.Identity.Joins != "":
		c.addReason(Inconsistent, "it is a duplicate of %s, so sending it would repeat that intent", c.Identity.Joins)
	case !slices.Contains([]api.Verdict{"", api.Admitted, api.NeedsApproval}, decision):
		c.addReason(Inconsistent, "its decision is %.40q, and only a new proposal can be sent", decision)
	case state.Done():
		c.addReason(api.AlreadyDone, "it is %s, so sending it would repeat its effect", state)
	case state.Void():
		c.addReason(Inconsistent, "it is %s, and only a new proposal can be sent", state)
		c.Reasons = append(c.Reasons, c.State.Reasons...)
	case state == api.Queued || state == api.AwaitingApproval: // any earlier attempt is known to have had no effect
	case state != "" || slices.ContainsFunc(c.Evidence.Attempts, sentEarlier):
		c.addReason(api.PriorUnknown,
			"it has been sent, and may have taken effect; read the target's state before any retry")
	}
}

// checkGrant checks the envelope's principals against its grant, and reports whether the envelope contains a grant.
func (c *check) checkGrant() bool {
	who, g := c.Authority, &c.grant
	if err := canon.Decode(who.Terms, &g.Grant); err != nil || g.ExpiresAt.IsZero() {
		c.addReason(Inconsistent, "authority.terms does not contain a grant with expires_at; it may have been erased")
		return false
	}
	for _, part := range [][3]string{
		{"grant", who.Grant, g.ID}, {"requestor", who.Requestor, g.Requestor}, {"agent", who.Agent, g.Agent},
	} {
		if part[1] == "" || part[1] != part[2] {
			c.addReason(api.OutsideGrant, "its %s is %q, and the grant's is %q", part[0], part[1], part[2])
		}
	}
	for _, workload := range who.Workloads {
		if !g.AllowsWorkload(workload) {
			c.addReason(api.OutsideGrant, "the grant does not let %s act", workload)
		}
	}
	return true
}

// standalone returns a copy of the release with only this action, without its `after` requirement and policy services,
// which need a server.
func (c *check) standalone(action *release.Action) *release.Release {
	r, a, contract, rules := *c.release, *action, *action.Contract, *action.Policy
	if len(contract.After) > 0 {
		c.Unchecked = append(c.Unchecked, "which actions have succeeded in its run")
	}
	contract.After, rules.Services = nil, nil
	a.Contract, a.Policy, r.Actions = &contract, &rules, map[string]*release.Action{a.Name: &a}
	return &r
}

// decide has the kernel decide the envelope's proposal again, and then checks the approvals.
func (c *check) decide() {
	recorded, r, action := c.Context, c.release, c.release.Actions[c.Action.Name]
	p := api.Proposal{
		Action: c.Action.Name, Args: c.Action.Args, StateHash: recorded.StateHash, Purpose: recorded.Purpose,
		Case: recorded.Case, CaseVersion: recorded.CaseVersion, Claims: recorded.Claims, Versions: recorded.Versions,
	}
	for _, cited := range recorded.Citations {
		if !slices.Contains(p.Claims, cited.ID) {
			p.Claims = append(p.Claims, cited.ID)
		}
	}
	if recorded.Run != nil {
		p.Run = recorded.Run.Run
	}
	if action != nil {
		r = c.standalone(action)
	}
	candidate, facts := kernel.Prepare(r, &c.grant, p), c.facts()
	if recorded.Run != nil && recorded.Run.Turn > 0 && action != nil { // rules may use the turn's number
		facts.Run.Turn = &kernel.Turn{Number: recorded.Run.Turn, Offered: map[string]string{action.Name: action.Digest}}
	}
	// Report an inactive grant here, and hide its expiry from the kernel so that the other checks still run.
	c.Reasons = append(c.Reasons, c.grant.CheckActive(c.At)...)
	facts.Grants[0].ExpiresAt = c.At.Add(time.Hour)
	if why := candidate.Refusals(facts); why != nil {
		c.Reasons = append(c.Reasons, why...)
		return
	}
	c.checkDerivedFields(candidate)
	reading := c.reading(action)
	if recorded.Case != "" && c.file == nil {
		c.addReason(api.StateUnavailable,
			"it depends on the case %s, which is not part of an envelope; pass it with --case", recorded.Case)
		return
	} else if !reading.Complete {
		return
	}
	ruling := kernel.DryRun(candidate, facts, reading, kernel.DecideParams{
		Candidate: c.Identity.Candidate, Intent: cmp.Or(c.Identity.ID, "int_unnamed"),
		Key: cmp.Or(c.Identity.Key, kernel.DryRunKey),
	})
	if ruling.Change == nil {
		c.Reasons = append(c.Reasons, ruling.Decision.Reasons...)
		return
	}
	c.checkApprovals(ruling.Change.Intent, candidate.Action, facts)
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

// checkDerivedFields checks that the digests, resources and amount in the envelope match those computed from its
// arguments, its case and the release.
func (c *check) checkDerivedFields(candidate *kernel.Candidate) {
	stated, n := c.Action, candidate.Normal
	if stated.Contract != "" && stated.Contract != candidate.Action.Digest {
		c.addReason(api.ContractChanged, "it was made under a different contract for %s than the one in this release",
			stated.Name)
	}
	if stated.ArgsDigest != "" && stated.ArgsDigest != n.ArgsDigest {
		c.addReason(Inconsistent, "its arguments do not match its args_digest")
	}
	if stated.Resources != nil && !slices.Equal(stated.Resources, n.Resources) {
		c.addReason(Inconsistent, "its arguments name the resources %q", n.Resources)
	}
	if stated.Amount != nil && (n.Amount == nil || stated.Amount.String() != n.Amount.String()) {
		c.addReason(Inconsistent, "its arguments do not match its amount, %s", stated.Amount)
	}
	for _, cited := range c.Context.Citations {
		differs := func(claim api.CaseClaim) bool { return claim.ID == cited.ID && claim.Digest != cited.Digest }
		if c.file != nil && slices.ContainsFunc(c.file.Claims, differs) {
			c.addReason(Inconsistent, "the claim %s differs from the one that was cited", cited.ID)
		}
	}
}

// reading builds the kernel's input from the facts and the policy services' answers in the envelope. If a fact is
// missing or redacted, it adds a reason and the reading is incomplete.
func (c *check) reading(action *release.Action) *kernel.Reading {
	parsed, _ := canon.Parse(c.Context.Facts)
	r := &kernel.Reading{Complete: true}
	r.Facts, _ = parsed.(canon.Object)
	if datakey.IsKeyed(c.Context.StateHash) { // only the server has the key to recompute it
		r.KeyedHash = c.Context.StateHash
	}
	if fact := kernel.RedactedFact(action, r.Facts); fact != "" {
		c.addReason(api.StateUnavailable, "a secret has been removed from %s, which the decision depends on", fact)
		r.Complete = false
	}
	for _, name := range canon.Keys(action.Sources()) {
		if _, has := r.Facts[name].(canon.Object); !has {
			c.addReason(api.StateUnavailable, "context.facts lacks %s, which the contract reads", name)
			r.Complete = false
		}
	}
	for _, service := range action.Policy.Services {
		switch answer := c.Authority.Advice[service.Name]; answer {
		case policy.Allow:
		case policy.Approve:
			r.Quorums = append(r.Quorums, service.Quorum)
		default:
			codes := map[string]api.Code{policy.Block: api.PolicyBlocked, policy.Pause: api.PolicyPaused}
			code := cmp.Or(codes[answer], api.PolicyUnavailable)
			c.addReason(code, "the policy service of rule %s said %s", service.Name, cmp.Or(answer, "none"))
		}
	}
	return r
}
