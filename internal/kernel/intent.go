package kernel

import (
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/release/expr"
	"github.com/doorsill/doorsill/internal/release/policy"
)

// Intent is a change to an external system that Doorsill has accepted, and tracks until its outcome is known. The store
// keeps its JSON, so a JSON key may be added but never renamed or reused.
type Intent struct {
	ID        string    `json:"id"`
	Key       string    `json:"key"`
	Candidate string    `json:"candidate"`
	CreatedAt time.Time `json:"created_at"`
	RepeatOf  string    `json:"repeat_of,omitempty"`
	Undoes    string    `json:"undoes,omitempty"`
	// Follows is the finished intent of the same consequence that the decision already knew about. It is set only if
	// that intent appears to have finished after CreatedAt, because the clock was set back.
	Follows string `json:"follows,omitempty"`
	// Loss is zero unless the database had lost history before the intent was created.
	Loss LossExposure `json:"loss,omitzero"`

	Origin  Origin              `json:"origin"`
	Terms   Terms               `json:"terms"`
	Normal  contract.Normalized `json:"normal"`
	Binding Binding             `json:"binding"`

	State   api.State    `json:"state"`
	Since   time.Time    `json:"since"`
	Reasons []api.Reason `json:"reasons,omitempty"`
	Result  any          `json:"result,omitzero"`

	Quorums   []api.Quorum    `json:"quorums,omitempty"`
	Approvals []api.Approval  `json:"approvals,omitempty"`
	Charges   []policy.Charge `json:"charges,omitempty"`
	Attempts  []Attempt       `json:"attempts,omitempty"`
	// Answer is the target's response to the attempt that it accepted.
	Answer canon.Object     `json:"answer,omitzero"`
	Poll   ReadbackSchedule `json:"watch,omitzero"`

	// ReadyAt is when the intent should next try the gate, or zero if it has nothing to send.
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// NotBefore is the end of the retry backoff or of the target's rate limit. Nothing is sent earlier.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Resume is the contract's resume request, if that is to be sent next in place of the intent's own request.
	Resume canon.Object `json:"resume,omitzero"`

	// HoldsFence is true while the intent holds the lock on its resources.
	HoldsFence bool `json:"fencing,omitzero"`
	// Shared is true if the intent was reopened or rekeyed, or took its fence again outside the gate. Another intent
	// may then legitimately have the same consequence or fence.
	Shared bool `json:"shared,omitzero"`
	// Forced is true if a person resolved the intent with force, which releases its fence at once.
	Forced          bool `json:"forced,omitzero"`
	CancelRequested bool `json:"cancel_requested,omitzero"`
	// Told is true once the requestor has been told that the intent is done. See [MarkTold].
	Told bool `json:"told,omitzero"`
	// Joined lists other requestors who proposed a duplicate. They may see the intent's id and state, and no more.
	Joined []string `json:"joined,omitempty"`
	// Rounds counts each person's passkey approvals, including revoked and expired ones. The count is part of the
	// challenge, so an old signature cannot be replayed.
	Rounds map[string]int `json:"rounds,omitempty"`
	// ErasedDigest is the digest that the intent had when its content was erased.
	ErasedDigest string `json:"erased_digest,omitempty"`

	Clock IntentClock `json:"clock,omitzero"`
	// watchedFrom is [Clock.Started] of the process that loaded the intent, if an attempt may still have to settle.
	watchedFrom time.Time
}

// Origin says who made a proposal, under which grant, and in what context.
type Origin struct {
	Requestor    string       `json:"requestor"`
	Agent        string       `json:"agent"`
	Grant        string       `json:"grant"`
	GrantExpires time.Time    `json:"grant_expires"`
	Ancestors    []api.Holder `json:"ancestors,omitempty"`
	Clearance    string       `json:"clearance,omitempty"`
	Purpose      string       `json:"purpose,omitempty"`
	Case         string       `json:"case,omitempty"`
	CaseVersion  int64        `json:"case_version,omitzero"`
	Claims       []string     `json:"claims,omitempty"`
	Run          RunPosition  `json:"run,omitzero"`
	Traceparent  string       `json:"traceparent,omitempty"`
	Tracestate   string       `json:"tracestate,omitempty"`
}

// Terms identifies the contract that an intent was made under, and copies the parts that later rules need.
type Terms struct {
	Action          string            `json:"action"`
	Effect          string            `json:"effect"`
	Release         string            `json:"release"`
	Contract        string            `json:"contract"`
	Connector       string            `json:"connector"`
	ResumeConnector string            `json:"resumer,omitempty"`
	Destinations    map[string]string `json:"destinations"`
	HasIdentity     bool              `json:"identified,omitzero"`
	Verbatim        bool              `json:"verbatim,omitzero"`
	Recovery        contract.Recovery `json:"recovery"`
}

// Binding is the state that an intent was decided on, and everything that was rendered from that state.
type Binding struct {
	State     contract.State `json:"seen"`
	StateHash string         `json:"state_hash"`
	// Deferred is true if the intent will be bound to the state that its first gate reads. That is allowed when it
	// queued behind another change to its resources, and no agent or approver relied on the earlier state.
	Deferred  bool           `json:"loose,omitzero"`
	Request   canon.Object   `json:"request"`
	Summary   string         `json:"summary"`
	Notes     any            `json:"notes,omitzero"`
	Sensitive []string       `json:"sensitive,omitempty"`
	Claims    []api.Citation `json:"claims,omitempty"`
	Remarks   []string       `json:"remarks,omitempty"`
	// Secrets lists the credentials found in the intent's state, request and answers. They are never shown, and are
	// stored encrypted.
	Secrets []string `json:"secrets,omitempty"`
	// Salt prevents the intent's digest from being used to confirm a guess at a hidden value. It is never shown to
	// agents, and is recorded only if the digest covers no secret. Intents stored by version 0.1.0 have none.
	Salt string `json:"salt,omitempty"`
}

// Attempt is one send of an intent's request, or of its resume request.
type Attempt struct {
	GatedAt   time.Time `json:"gated_at"`
	Deadline  time.Time `json:"deadline"`
	Workload  string    `json:"workload"`
	OrderHash string    `json:"order_hash,omitempty"`
	Resume    bool      `json:"resume,omitzero"`
	// Forgotten marks a stand-in for any send whose record the database has lost.
	Forgotten bool `json:"forgotten,omitzero"`
	// Ambiguous is true if that forgotten send may have been a different request, which no readback can rule out.
	Ambiguous bool `json:"ambiguous,omitzero"`
	// Class is the outcome, as the contract classifies it. It is empty while the attempt is in progress.
	Class    contract.Class `json:"class,omitempty"`
	Delivery string         `json:"delivery,omitempty"`
	Detail   string         `json:"detail,omitempty"`
	// Reported is true once the sender's report has arrived, on time or late.
	Reported bool `json:"reported,omitzero"`
	Late     bool `json:"late,omitzero"`
	// Cleared is true if a readback found no effect after the attempt had settled, so it is no longer in doubt.
	Cleared bool `json:"cleared,omitzero"`
	// Shift is added to Deadline, and Back is subtracted from GatedAt, to correct for clock steps. See
	// [Intent.Adjusted].
	Shift time.Duration `json:"shift,omitzero"`
	Back  time.Duration `json:"back,omitzero"`
}

// ReadbackSchedule tracks the polling of an intent's readback. Began and Finding describe the latest readback.
type ReadbackSchedule struct {
	// WaitingSince is when the wait for evidence began.
	WaitingSince time.Time `json:"from,omitzero"`
	// NextAt is when the next readback is due, or zero if none is.
	NextAt  time.Time        `json:"at,omitzero"`
	Began   time.Time        `json:"began,omitzero"`
	Finding contract.Finding `json:"finding,omitempty"`
	// PendingSince is when the effect was first seen pending.
	PendingSince time.Time `json:"pending_from,omitzero"`
}

// Digest returns a hash of everything that an approval applies to. It is computed on every use and never cached, so a
// change to any of those values invalidates existing approvals.
func (i *Intent) Digest() string {
	if i.IsErased() {
		return i.ErasedDigest
	}
	covered := canon.Object{
		"intent": i.ID, "key": i.Key, "undoes": i.Undoes,
		"action": i.Terms.Action, "contract": i.Terms.Contract, "destinations": i.Terms.Destinations,
		"args": i.Normal.Args, "request": i.Binding.Request, "state_hash": i.Binding.StateHash,
		"requestor": i.Origin.Requestor, "agent": i.Origin.Agent, "grant": i.Origin.Grant, "purpose": i.Origin.Purpose,
		"case": i.Origin.Case, "case_version": canon.Int(i.Origin.CaseVersion), "claims": i.Origin.Claims,
	}
	if i.Binding.Salt != "" {
		covered["salt"] = i.Binding.Salt
	}
	return canon.Digest("intent", covered)
}

func originOf(g *Grant, p api.Proposal) Origin {
	return Origin{
		Requestor: g.Requestor, Agent: g.Agent, Grant: g.ID, GrantExpires: g.ExpiresAt, Ancestors: g.Ancestors,
		Clearance: g.Clearance, Purpose: p.Purpose, Case: p.Case, CaseVersion: p.CaseVersion, Claims: p.Claims,
		Traceparent: p.Traceparent, Tracestate: p.Tracestate, Run: RunPosition{p.Run, p.Turn, p.Versions},
	}
}

// RunID returns the id of the proposal's run, or "" if it has none.
func (o Origin) RunID() string {
	if o.Run.Name == "" {
		return ""
	}
	return RunID(o.Requestor, o.Run.Name)
}

func (o Origin) subject(args, facts canon.Object) contract.Subject {
	s := contract.Subject{
		Args: args, Facts: facts, Requestor: o.Requestor, Agent: o.Agent, RootAgent: o.Agent, Grant: o.Grant,
		Purpose: o.Purpose, Case: canon.Object{"id": o.Case},
	}
	s.Run = canon.Object{
		"id": o.RunID(), "name": o.Run.Name, "turn": canon.Int(o.Run.Turn), "model": o.Run.Model, "prompt": o.Run.Prompt,
		"adapter": o.Run.Adapter,
	}
	if n := len(o.Ancestors); n > 0 {
		s.RootAgent = o.Ancestors[n-1].Agent
	}
	return s
}

// varsPerAgent returns the subject's variables, followed by the same variables as if each ancestor of the grant had
// made the proposal. Rules and budgets are checked for all of them. An agent chooses the names of its delegates, so a
// new name must not let it pass a rule or get a fresh budget.
func (o Origin) varsPerAgent(c *contract.Contract, s contract.Subject) []expr.Vars {
	all := []expr.Vars{c.Vars(s)}
	for _, h := range o.Ancestors {
		s.Grant, s.Agent = h.Grant, h.Agent
		all = append(all, c.Vars(s))
	}
	return all
}

func (i *Intent) subject(now time.Time) contract.Subject {
	s := i.Origin.subject(i.Normal.Args, i.Binding.State.Facts)
	s.Intent, s.Key, s.CreatedAt, s.Now = i.ID, i.Key, i.CreatedAt, now
	return s
}

// Vars returns the variables with which the contract's expressions are evaluated for the intent.
func (i *Intent) Vars(c *contract.Contract, now time.Time) expr.Vars { return c.Vars(i.subject(now)) }

// Connector returns the name of the connector for the intent's next send.
func (i *Intent) Connector() string {
	if i.Resume != nil {
		return i.Terms.ResumeConnector
	}
	return i.Terms.Connector
}

// IsAtRest reports whether the intent is closed or needs a person, so that a caller may stop waiting for it.
func (i *Intent) IsAtRest() bool { return !i.State.Open() || i.NeedsPerson() }

// NeedsPerson reports whether the intent is waiting for approval or has been escalated.
func (i *Intent) NeedsPerson() bool {
	return i.State == api.AwaitingApproval || i.State == api.Escalated
}

// isWaiting reports whether the intent is queued or waiting for approval. It has then had no effect, and no attempt is
// in doubt.
func (i *Intent) isWaiting() bool { return i.State == api.AwaitingApproval || i.State == api.Queued }

func (i *Intent) lastAttempt() *Attempt { return &i.Attempts[len(i.Attempts)-1] }

// countAttempts counts the recorded sends of the intent's own request or, if resume is true, of its resume request.
func (i *Intent) countAttempts(resume bool) (n int) {
	for _, a := range i.Attempts {
		if a.Resume == resume && !a.Forgotten {
			n++
		}
	}
	return n
}

// inDoubt reports whether the attempt has ended without showing if it took effect. A class that this version does not
// know counts as in doubt.
func (a Attempt) inDoubt() bool {
	switch a.Class {
	case "", contract.OK, contract.Busy, contract.Refused, contract.NotSent:
		return false
	}
	return !a.Cleared
}

// didNothing reports whether the attempt was not sent, or found the target busy.
func (a Attempt) didNothing() bool { return a.Class == contract.NotSent || a.Class == contract.Busy }

func (a Attempt) mayArrive() bool { return a.inDoubt() || a.Class == contract.OK }

func (i *Intent) hasAttemptInDoubt() bool { return slices.ContainsFunc(i.Attempts, Attempt.inDoubt) }

// settlesAt returns the time after which none of the chosen attempts can still reach the target. It is zero if none is
// chosen, and never if the contract has no settles_within.
func (i *Intent) settlesAt(chosen func(Attempt) bool) (at time.Time) {
	for _, a := range i.Attempts {
		switch {
		case !chosen(a):
		case !i.Terms.Recovery.Settles:
			return never
		default:
			at = latest(at, a.settlesAt(i.Terms.Recovery.SettlesWithin, i.watchedFrom))
		}
	}
	return at
}

// ChargedAt returns the time that places the intent's charges in a budget's window. It is far in the future while the
// intent is open, so that the charges stay reserved, and zero if it closed without effect, so that they are refunded.
func (i *Intent) ChargedAt() time.Time {
	switch {
	case i.State.Open():
		return never
	case i.State.Void():
		return time.Time{}
	case len(i.Attempts) == 0:
		return i.Since
	}
	return i.lastAttempt().GatedAt
}

// BudgetCharges returns the intent's charges to the action's budgets, with each budget's limit.
func (i *Intent) BudgetCharges(action *release.Action) (all []policy.Charge) {
	if action == nil || i.IsErased() {
		return nil
	}
	for _, charge := range i.Origin.charges(action, i.Normal, i.Binding.State.Facts) {
		if slices.ContainsFunc(i.Charges, func(held policy.Charge) bool { return held.Meter == charge.Meter }) {
			all = append(all, charge)
		}
	}
	return all
}

// SettleTime returns the time after which no attempt in doubt can arrive. Known is false if an attempt is in doubt and
// the contract has no settles_within.
func (i *Intent) SettleTime() (at time.Time, known bool) {
	at = i.settlesAt(Attempt.inDoubt)
	return at, !at.Equal(never)
}
