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

// Intent is one consequence that the boundary has taken on. Its JSON is what
// the store keeps, so a field may be added but never renamed or reused.
type Intent struct {
	ID        string    `json:"id"`
	Key       string    `json:"key"`
	Candidate string    `json:"candidate"`
	CreatedAt time.Time `json:"created_at"`
	RepeatOf  string    `json:"repeat_of,omitempty"`
	Undoes    string    `json:"undoes,omitempty"`
	// Follows is the finished intent of the same consequence that the decision already knew of, if
	// that seems to have finished later than CreatedAt because the clock was set back.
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
	// Answer is the result of the send that the target said ok to.
	Answer canon.Object     `json:"answer,omitzero"`
	Watch  ReadbackSchedule `json:"watch,omitzero"`

	// ReadyAt is when it next wants the gate, or zero if it does not.
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// NotBefore is when the target may be asked again.
	NotBefore time.Time `json:"not_before,omitzero"`
	// Resume is the request that it wants the gate for, if not its own.
	Resume canon.Object `json:"resume,omitzero"`

	Fencing bool `json:"fencing,omitzero"`
	// Shared says that it came back to its consequence or fence after letting
	// go, so another intent may rightly have them too.
	Shared          bool `json:"shared,omitzero"`
	Forced          bool `json:"forced,omitzero"`
	CancelRequested bool `json:"cancel_requested,omitzero"`
	// Told says that its requestor has been told how it closed.
	Told bool `json:"told,omitzero"`
	// Joined names the requestors who may learn its state and no more.
	Joined []string `json:"joined,omitempty"`
	// Rounds counts the signed approvals that each person has given, those that are gone included.
	Rounds map[string]int `json:"rounds,omitempty"`
	// ErasedDigest is the digest that it had when its content was erased.
	ErasedDigest string `json:"erased_digest,omitempty"`

	Clock IntentClock `json:"clock,omitzero"`
	// watchedFrom is [Clock.Started] of the process that has loaded it, if it still waits for an attempt to settle.
	watchedFrom time.Time
}

// Origin is who proposed, under which grant.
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

// Terms is the contract that an intent was made under, as far as its life needs it.
type Terms struct {
	Action       string            `json:"action"`
	Effect       string            `json:"effect"`
	Release      string            `json:"release"`
	Contract     string            `json:"contract"`
	Connector    string            `json:"connector"`
	Resumer      string            `json:"resumer,omitempty"`
	Destinations map[string]string `json:"destinations"`
	Identified   bool              `json:"identified,omitzero"`
	Verbatim     bool              `json:"verbatim,omitzero"`
	Recovery     contract.Recovery `json:"recovery"`
}

// Binding is the state that an intent rests on, and what was rendered from it.
type Binding struct {
	Seen      contract.State `json:"seen"`
	StateHash string         `json:"state_hash"`
	// Deferred says that it is bound afresh at its first gate.
	Deferred  bool           `json:"loose,omitzero"`
	Request   canon.Object   `json:"request"`
	Summary   string         `json:"summary"`
	Notes     any            `json:"notes,omitzero"`
	Sensitive []string       `json:"sensitive,omitempty"`
	Claims    []api.Citation `json:"claims,omitempty"`
	Remarks   []string       `json:"remarks,omitempty"`
	// Secrets is the credentials that its state, request and answers hold. Nobody is shown them, and they are stored encrypted.
	Secrets []string `json:"secrets,omitempty"`
	// Salt keeps the intent's digest from confirming a guess. No agent is shown it, and it is
	// on record only if the digest covers no secret. Version 0.1.0 stored none.
	Salt string `json:"salt,omitempty"`
}

// Attempt is one send.
type Attempt struct {
	GatedAt   time.Time `json:"gated_at"`
	Deadline  time.Time `json:"deadline"`
	Workload  string    `json:"workload"`
	OrderHash string    `json:"order_hash,omitempty"`
	Resume    bool      `json:"resume,omitzero"`
	// Forgotten says that it stands for whatever was sent in history that the database has lost.
	Forgotten bool `json:"forgotten,omitzero"`
	// Ambiguous says that such a send may have been that of another request, which no readback can rule out.
	Ambiguous bool `json:"ambiguous,omitzero"`
	// Class is empty while the attempt is under way.
	Class    contract.Class `json:"class,omitempty"`
	Delivery string         `json:"delivery,omitempty"`
	Detail   string         `json:"detail,omitempty"`
	// Reported says that whoever sent it has had their say, in time or late.
	Reported bool `json:"reported,omitzero"`
	Late     bool `json:"late,omitzero"`
	// Cleared says that it had settled when a readback found nothing.
	Cleared bool `json:"cleared,omitzero"`
	// Shift and Back correct its deadline and its gate for steps of the clock. See [Intent.Adjusted].
	Shift time.Duration `json:"shift,omitzero"`
	Back  time.Duration `json:"back,omitzero"`
}

// ReadbackSchedule is how far the readbacks of an intent have got.
type ReadbackSchedule struct {
	// From is when the wait for evidence began.
	From time.Time `json:"from,omitzero"`
	// At is when the next readback is due, or zero if none is.
	At      time.Time        `json:"at,omitzero"`
	Began   time.Time        `json:"began,omitzero"`
	Finding contract.Finding `json:"finding,omitempty"`
	// PendingFrom is when the effect was first seen pending.
	PendingFrom time.Time `json:"pending_from,omitzero"`
}

// Digest covers all that an approval binds. It is computed whenever it is
// needed, so an approval cannot outlive a change to any of it.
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
		Requestor: g.Requestor, Agent: g.Agent, Grant: g.ID, GrantExpires: g.ExpiresAt, Ancestors: g.Ancestors, Clearance: g.Clearance,
		Purpose: p.Purpose, Case: p.Case, CaseVersion: p.CaseVersion, Claims: p.Claims, Traceparent: p.Traceparent, Tracestate: p.Tracestate,
		Run: RunPosition{p.Run, p.Turn, p.Versions},
	}
}

// RunID is that of its run, or empty.
func (o Origin) RunID() string {
	if o.Run.Name == "" {
		return ""
	}
	return RunID(o.Requestor, o.Run.Name)
}

func (o Origin) subject(args, facts canon.Object) contract.Subject {
	s := contract.Subject{Args: args, Facts: facts, Requestor: o.Requestor, Agent: o.Agent, RootAgent: o.Agent, Grant: o.Grant, Purpose: o.Purpose, Case: canon.Object{"id": o.Case}}
	s.Run = canon.Object{"id": o.RunID(), "name": o.Run.Name, "turn": canon.Int(o.Run.Turn), "model": o.Run.Model, "prompt": o.Run.Prompt, "adapter": o.Run.Adapter}
	if n := len(o.Ancestors); n > 0 {
		s.RootAgent = o.Ancestors[n-1].Agent
	}
	return s
}

// varsPerAgent is a subject's variables, and then the same as if each ancestor had proposed it. An agent
// names its own delegates, so a new name must neither pass a rule nor find a fresh budget.
func (o Origin) varsPerAgent(c *contract.Contract, s contract.Subject) []expr.Vars {
	all := []expr.Vars{c.Vars(s)}
	for _, h := range o.Ancestors {
		s.Grant, s.Agent = h.Grant, h.Agent
		all = append(all, c.Vars(s))
	}
	return all
}

func (i *Intent) subject(now time.Time) contract.Subject {
	s := i.Origin.subject(i.Normal.Args, i.Binding.Seen.Facts)
	s.Intent, s.Key, s.CreatedAt, s.Now = i.ID, i.Key, i.CreatedAt, now
	return s
}

// Vars is the intent as the expressions of its contract see it.
func (i *Intent) Vars(c *contract.Contract, now time.Time) expr.Vars { return c.Vars(i.subject(now)) }

// Connector names the connector that its next send goes through.
func (i *Intent) Connector() string {
	if i.Resume != nil {
		return i.Terms.Resumer
	}
	return i.Terms.Connector
}

// IsAtRest reports whether it is closed or needs a person, so that a caller may stop waiting.
func (i *Intent) IsAtRest() bool { return !i.State.Open() || i.NeedsPerson() }

// NeedsPerson reports whether it waits for an approval, or for someone to look.
func (i *Intent) NeedsPerson() bool {
	return i.State == api.AwaitingApproval || i.State == api.Escalated
}

// isWaiting reports whether it has no effect and none in doubt, and is still open.
func (i *Intent) isWaiting() bool { return i.State == api.AwaitingApproval || i.State == api.Queued }

func (i *Intent) lastAttempt() *Attempt { return &i.Attempts[len(i.Attempts)-1] }

func (i *Intent) countAttempts(resume bool) (n int) {
	for _, a := range i.Attempts {
		if a.Resume == resume && !a.Forgotten {
			n++
		}
	}
	return n
}

// inDoubt is also true of a class that this version does not know.
func (a Attempt) inDoubt() bool {
	switch a.Class {
	case "", contract.OK, contract.Busy, contract.Refused, contract.NotSent:
		return false
	}
	return !a.Cleared
}

func (a Attempt) mayArrive() bool { return a.inDoubt() || a.Class == contract.OK }

func (i *Intent) hasAttemptInDoubt() bool { return slices.ContainsFunc(i.Attempts, Attempt.inDoubt) }

// settlesAt is when the chosen attempts will all have settled: zero if there
// are none, and never if they cannot.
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

// ChargedAt is the time from which the intent's charges age. It is zero once
// they are returned, and beyond every window while they are held.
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

// BudgetCharges is what the intent is charged to each budget of an action, with the limits.
func (i *Intent) BudgetCharges(action *release.Action) (all []policy.Charge) {
	if action == nil || i.IsErased() {
		return nil
	}
	for _, charge := range i.Origin.charges(action, i.Normal, i.Binding.Seen.Facts) {
		if slices.ContainsFunc(i.Charges, func(held policy.Charge) bool { return held.Meter == charge.Meter }) {
			all = append(all, charge)
		}
	}
	return all
}

// SettleTime is when no attempt that is in doubt can arrive any more. Without settles_within, it is never known.
func (i *Intent) SettleTime() (at time.Time, known bool) {
	at = i.settlesAt(Attempt.inDoubt)
	return at, !at.Equal(never)
}
