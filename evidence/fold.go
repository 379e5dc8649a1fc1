package evidence

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// happening is any event with its content.
type happening struct {
	Event
	position int64
	data     struct {
		api.Lineage
		api.Versions
		Candidate, Requestor, Agent, Grant, Action, Effect, Release, Contract, Digest, Undoes       string
		By, Approver, Connector, Workload, Delivery, Outcome, Finding, Compensation, Joins, Advance string
		RepeatOf                                                                                    string `json:"repeat_of"`
		Decision                                                                                    api.Verdict
		State                                                                                       api.State
		Duplicate, Resume, Late, Forced                                                             bool
		Attempt                                                                                     int
		Roles, Rules                                                                                []string
		Reasons                                                                                     []api.Code
		Quorums                                                                                     []api.Quorum
		Passkey                                                                                     *Signature
		Advice                                                                                      map[string]string
		Deadline, Expires                                                                           time.Time
	}
	content struct {
		Proposal                                          api.Proposal
		Args, Facts, Request, Result, Returns, Saw, Grant json.RawMessage
		Summary, Key, Salt, Note, Detail                  string
		ArgsDigest                                        string `json:"args_digest"`
		StateHash                                         string `json:"state_hash"`
		Resources, Assumed, Reasons                       []string
		Amount                                            *api.Money
		CaseVersion                                       int64 `json:"case_version"`
		Citations                                         []api.Citation
		Grounds                                           struct{ Roles map[string][]string }
	}
}

func happened(entry Entry) (h *happening, err error) {
	h = &happening{position: entry.Position}
	h.Event, err = ParseEvent(entry.Event)
	if err == nil {
		err = json.Unmarshal(canon.Bytes(h.Data), &h.data)
	}
	if err == nil && entry.Content != nil {
		err = json.Unmarshal(entry.Content, &h.content)
	}
	if err != nil {
		return nil, fmt.Errorf("the event at position %d cannot be read: %w", entry.Position, err)
	}
	return h, nil
}

// ErrNoStory says that the entries have no candidate of a subject.
var ErrNoStory = errors.New("no such intent or candidate is on record")

// NewEnvelope makes the envelope of a subject from entries in the log's order.
// Of other subjects' entries it takes only its grant's.
func NewEnvelope(subject string, entries []Entry) (*Envelope, error) {
	e, grants := &Envelope{Version: 1, Recovery: []Step{}}, map[string]json.RawMessage{}
	for _, entry := range entries {
		h, err := happened(entry)
		switch {
		case err != nil:
			return nil, err
		case h.Type == GrantIssued:
			grants[h.Subject] = h.content.Grant
		case h.Subject == subject && (e.Identity.ID != "" || h.Type == CandidateRecorded || h.Type == StateRead):
			e.fold(h)
		}
	}
	if e.Identity.ID == "" {
		return nil, ErrNoStory
	}
	e.Authority.Terms = grants[e.Authority.Grant]
	if e.State.State == api.Verified {
		e.Evidence.Partial = nil
	}
	return e, nil
}

func (e *Envelope) fold(h *happening) {
	e.Evidence.Positions = append(e.Evidence.Positions, h.position)
	switch d, first := &h.data, e.Identity.ID == ""; {
	case first:
		e.proposed(h)
	case h.Type == CandidateRecorded:
		e.Evidence.Duplicates = append(e.Evidence.Duplicates, Duplicate{d.Candidate, d.Requestor, d.Agent, h.Time})
	case h.Type == DecisionMade && d.Duplicate && d.Joins == "", h.Type == RequestRefused:
		return
	case h.Type == DecisionMade:
		e.decided(h)
	case h.Type == ApprovalGiven, h.Type == ApprovalRefused, h.Type == ApprovalRevoked:
		said := map[Type]string{ApprovalGiven: "approved", ApprovalRefused: "rejected", ApprovalRevoked: "revoked"}[h.Type]
		e.Authority.Approvals = append(e.Authority.Approvals, Opinion{said, cmp.Or(d.Approver, d.By), d.Roles, h.Time, d.Digest, h.content.Note, d.Advance, d.Passkey})
	case h.Type == GatePassed:
		e.gated(h)
	case h.Type == ContentErased:
		e.State.ErasedAt = h.Time
	case h.Type == ReadReturned:
		e.Evidence.Reference, e.State.Reasons = given(h.content.Result), h.reasons()
	default:
		e.learned(h)
	}
	if state := h.data.State; state != "" {
		e.State.Reasons = h.reasons()
		if state != e.State.State {
			e.State.State, e.State.Since = state, h.Time
		}
	}
}

func given(value json.RawMessage) json.RawMessage {
	if string(value) == "null" {
		return nil
	}
	return value
}

func (h *happening) reasons() (why []api.Reason) {
	for n, code := range h.data.Reasons {
		why = append(why, api.Reason{Code: code})
		if n < len(h.content.Reasons) {
			why[n].Message = h.content.Reasons[n]
		}
	}
	return why
}

func (e *Envelope) proposed(h *happening) {
	d, c, p := &h.data, &h.content, h.content.Proposal
	e.Identity = Identity{ID: h.Subject, Source: h.Source, Candidate: d.Candidate, CreatedAt: h.Time, Compensates: d.Undoes}
	e.State.Since, e.Authority = h.Time, Authority{Requestor: d.Requestor, Agent: d.Agent, Grant: d.Grant}
	e.Action = Action{Name: cmp.Or(d.Action, p.Action), Release: d.Release, Args: c.Args, Resources: c.Resources}
	e.Context = Context{p.Purpose, p.Case, p.CaseVersion, p.Claims, nil, h.Trace, c.StateHash, given(c.Facts), c.Assumed, nil, d.Versions}
	if d.Run != "" {
		e.Context.Run = &d.Lineage
	}
}

func (e *Envelope) decided(h *happening) {
	d, c, a := &h.data, &h.content, &e.Action
	e.Identity.Digest, e.Identity.RepeatOf, e.State.Decision, e.State.Reasons = d.Digest, d.RepeatOf, d.Decision, h.reasons()
	e.Identity.Joins, e.Context.StateHash, e.Context.Facts, e.Context.Assumed = d.Joins, c.StateHash, given(c.Facts), c.Assumed
	e.Context.CaseVersion, e.Context.Citations = cmp.Or(c.CaseVersion, e.Context.CaseVersion), c.Citations
	e.Identity.Key, e.Identity.Salt = c.Key, c.Salt
	e.Authority.Advice, e.Authority.Roles = d.Advice, c.Grounds.Roles[e.Authority.Requestor]
	e.Authority.Rules, e.Authority.Quorums, e.Authority.ExpiresAt = d.Rules, d.Quorums, d.Expires
	a.Effect, a.Contract, a.Summary, a.ArgsDigest, a.Resources, a.Amount = d.Effect, d.Contract, c.Summary, c.ArgsDigest, c.Resources, c.Amount
	if c.Args != nil {
		a.Args = c.Args
	}
}

// gated takes up what the gate bound, which is what was sent under.
func (e *Envelope) gated(h *happening) {
	d, c := &h.data, &h.content
	if len(e.Evidence.Attempts) == 0 {
		e.Identity.Key, e.Identity.Digest, e.Context.StateHash, e.Context.Facts = c.Key, d.Digest, c.StateHash, given(c.Facts)
		e.Authority.Rules, e.Authority.Quorums, e.Action.Summary = d.Rules, d.Quorums, cmp.Or(c.Summary, e.Action.Summary)
	}
	if d.Attempt > 1 && d.Resume {
		e.step(h, "resume")
	} else if d.Attempt > 1 {
		e.step(h, "resend")
	}
	if !slices.Contains(e.Authority.Workloads, d.Workload) {
		e.Authority.Workloads = append(e.Authority.Workloads, d.Workload)
	}
	e.Evidence.Attempts = append(e.Evidence.Attempts, Attempt{d.Attempt, d.Resume, h.Time, d.Deadline, d.Connector, d.Workload, d.Release, c.Request, nil})
}

var steps = map[Type]string{
	IntentTimedOut: "timeout", IntentCancelled: "cancellation", IntentResolved: "resolution", IntentRestored: "restore", CompensationAdmitted: "compensation",
}

// learned takes in what came after the gate.
func (e *Envelope) learned(h *happening) {
	d, c, ev := &h.data, &h.content, &e.Evidence
	if c.Returns != nil {
		ev.Reference = given(c.Returns)
	}
	switch h.Type {
	case AttemptReported:
		if n := slices.IndexFunc(ev.Attempts, func(a Attempt) bool { return a.Number == d.Attempt }); n >= 0 {
			ev.Attempts[n].Claimed = &Claim{h.Time, d.Delivery, d.Outcome, d.Late, c.Detail, given(c.Result)}
		}
		if d.Late {
			e.step(h, "late_report")
		}
	case ReadbackMade:
		ev.Observed = &Observation{h.Time, d.Finding, c.Detail, given(c.Saw)}
		e.step(h, "readback").Observed = ev.Observed
		if d.Finding == "pending" || d.Finding == "diverged" {
			ev.Partial = ev.Observed
		}
	default:
		if steps[h.Type] != "" {
			e.step(h, steps[h.Type])
		}
	}
}

func (e *Envelope) step(h *happening, name string) *Step {
	d := &h.data
	e.Recovery = append(e.Recovery, Step{name, h.Time, h.position, d.State, d.Attempt, d.By, d.Outcome, d.Forced, h.content.Note, nil, d.Compensation})
	return &e.Recovery[len(e.Recovery)-1]
}
