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

// decodedEvent is an event of any type, with its data and content decoded.
type decodedEvent struct {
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

func decodeEntry(entry Entry) (event *decodedEvent, err error) {
	event = &decodedEvent{position: entry.Position}
	event.Event, err = ParseEvent(entry.Event)
	if err == nil {
		err = json.Unmarshal(canon.Bytes(event.Data), &event.data)
	}
	if err == nil && entry.Content != nil {
		err = json.Unmarshal(entry.Content, &event.content)
	}
	if err != nil {
		return nil, fmt.Errorf("the event at position %d cannot be read: %w", entry.Position, err)
	}
	return event, nil
}

// ErrNoStory means that the entries have no candidate or state read for the subject.
var ErrNoStory = errors.New("no such intent or candidate is on record")

// NewEnvelope builds the envelope of a subject from entries, which must be in log order. It ignores the entries of
// other subjects, except for the one that issued the subject's grant.
func NewEnvelope(subject string, entries []Entry) (*Envelope, error) {
	e, grants := &Envelope{Version: 1, Recovery: []Step{}}, map[string]json.RawMessage{}
	for _, entry := range entries {
		event, err := decodeEntry(entry)
		switch {
		case err != nil:
			return nil, err
		case event.Type == GrantIssued:
			grants[event.Subject] = event.content.Grant
		case event.Subject == subject && (e.Identity.ID != "" || event.Type == CandidateRecorded || event.Type == StateRead):
			e.apply(event)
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

// apply updates the envelope with the subject's next event.
func (e *Envelope) apply(event *decodedEvent) {
	e.Evidence.Positions = append(e.Evidence.Positions, event.position)
	switch d, first := &event.data, e.Identity.ID == ""; {
	case first:
		e.applyProposal(event)
	case event.Type == CandidateRecorded:
		e.Evidence.Duplicates = append(e.Evidence.Duplicates, Duplicate{d.Candidate, d.Requestor, d.Agent, event.Time})
	case event.Type == DecisionMade && d.Duplicate && d.Joins == "", event.Type == RequestRefused:
		return
	case event.Type == DecisionMade:
		e.applyDecision(event)
	case event.Type == ApprovalGiven, event.Type == ApprovalRefused, event.Type == ApprovalRevoked:
		said := map[Type]string{ApprovalGiven: "approved", ApprovalRefused: "rejected", ApprovalRevoked: "revoked"}[event.Type]
		e.Authority.Approvals = append(e.Authority.Approvals, Opinion{
			Said: said, By: cmp.Or(d.Approver, d.By), Roles: d.Roles, At: event.Time,
			Digest: d.Digest, Note: event.content.Note, Advance: d.Advance, Passkey: d.Passkey,
		})
	case event.Type == GatePassed:
		e.applyGate(event)
	case event.Type == ContentErased:
		e.State.ErasedAt = event.Time
	case event.Type == ReadReturned:
		e.Evidence.Reference, e.State.Reasons = nilIfNull(event.content.Result), event.reasons()
	default:
		e.applyOutcome(event)
	}
	if state := event.data.State; state != "" {
		e.State.Reasons = event.reasons()
		if state != e.State.State {
			e.State.State, e.State.Since = state, event.Time
		}
	}
}

func nilIfNull(value json.RawMessage) json.RawMessage {
	if string(value) == "null" {
		return nil
	}
	return value
}

func (event *decodedEvent) reasons() (why []api.Reason) {
	for n, code := range event.data.Reasons {
		why = append(why, api.Reason{Code: code})
		if n < len(event.content.Reasons) {
			why[n].Message = event.content.Reasons[n]
		}
	}
	return why
}

func (e *Envelope) applyProposal(event *decodedEvent) {
	d, c, p := &event.data, &event.content, event.content.Proposal
	e.Identity = Identity{ID: event.Subject, Source: event.Source, Candidate: d.Candidate, CreatedAt: event.Time, Compensates: d.Undoes}
	e.State.Since, e.Authority = event.Time, Authority{Requestor: d.Requestor, Agent: d.Agent, Grant: d.Grant}
	e.Action = Action{Name: cmp.Or(d.Action, p.Action), Release: d.Release, Args: c.Args, Resources: c.Resources}
	e.Context = Context{
		Purpose: p.Purpose, Case: p.Case, CaseVersion: p.CaseVersion, Claims: p.Claims, Traceparent: event.Trace,
		StateHash: c.StateHash, Facts: nilIfNull(c.Facts), Assumed: c.Assumed, Versions: d.Versions,
	}
	if d.Run != "" {
		e.Context.Run = &d.Lineage
	}
}

func (e *Envelope) applyDecision(event *decodedEvent) {
	d, c, a := &event.data, &event.content, &e.Action
	e.Identity.Digest, e.Identity.RepeatOf, e.Identity.Joins = d.Digest, d.RepeatOf, d.Joins
	e.State.Decision, e.State.Reasons = d.Decision, event.reasons()
	e.Context.StateHash, e.Context.Facts, e.Context.Assumed = c.StateHash, nilIfNull(c.Facts), c.Assumed
	e.Context.CaseVersion, e.Context.Citations = cmp.Or(c.CaseVersion, e.Context.CaseVersion), c.Citations
	e.Identity.Key, e.Identity.Salt = c.Key, c.Salt
	e.Authority.Advice, e.Authority.Roles = d.Advice, c.Grounds.Roles[e.Authority.Requestor]
	e.Authority.Rules, e.Authority.Quorums, e.Authority.ExpiresAt = d.Rules, d.Quorums, d.Expires
	a.Effect, a.Contract, a.Summary = d.Effect, d.Contract, c.Summary
	a.ArgsDigest, a.Resources, a.Amount = c.ArgsDigest, c.Resources, c.Amount
	if c.Args != nil {
		a.Args = c.Args
	}
}

// applyGate adds an attempt. The values that the first gate recorded replace those of the decision, because the request
// was sent with them.
func (e *Envelope) applyGate(event *decodedEvent) {
	d, c := &event.data, &event.content
	if len(e.Evidence.Attempts) == 0 {
		e.Identity.Key, e.Identity.Digest, e.Context.StateHash, e.Context.Facts = c.Key, d.Digest, c.StateHash, nilIfNull(c.Facts)
		e.Authority.Rules, e.Authority.Quorums, e.Action.Summary = d.Rules, d.Quorums, cmp.Or(c.Summary, e.Action.Summary)
	}
	if d.Attempt > 1 && d.Resume {
		e.addStep(event, "resume")
	} else if d.Attempt > 1 {
		e.addStep(event, "resend")
	}
	if !slices.Contains(e.Authority.Workloads, d.Workload) {
		e.Authority.Workloads = append(e.Authority.Workloads, d.Workload)
	}
	e.Evidence.Attempts = append(e.Evidence.Attempts, Attempt{
		Number: d.Attempt, Resume: d.Resume, GatedAt: event.Time, Deadline: d.Deadline,
		Connector: d.Connector, Workload: d.Workload, Release: d.Release, Request: c.Request,
	})
}

var stepNames = map[Type]string{
	IntentTimedOut: "timeout", IntentCancelled: "cancellation", IntentResolved: "resolution",
	IntentRestored: "restore", CompensationAdmitted: "compensation",
}

// applyOutcome adds a report, a readback or another recovery step.
func (e *Envelope) applyOutcome(event *decodedEvent) {
	d, c, ev := &event.data, &event.content, &e.Evidence
	if c.Returns != nil {
		ev.Reference = nilIfNull(c.Returns)
	}
	switch event.Type {
	case AttemptReported:
		if n := slices.IndexFunc(ev.Attempts, func(a Attempt) bool { return a.Number == d.Attempt }); n >= 0 {
			ev.Attempts[n].Claimed = &Claim{event.Time, d.Delivery, d.Outcome, d.Late, c.Detail, nilIfNull(c.Result)}
		}
		if d.Late {
			e.addStep(event, "late_report")
		}
	case ReadbackMade:
		ev.Observed = &Observation{event.Time, d.Finding, c.Detail, nilIfNull(c.Saw)}
		e.addStep(event, "readback").Observed = ev.Observed
		if d.Finding == "pending" || d.Finding == "diverged" {
			ev.Partial = ev.Observed
		}
	default:
		if stepNames[event.Type] != "" {
			e.addStep(event, stepNames[event.Type])
		}
	}
}

func (e *Envelope) addStep(event *decodedEvent, name string) *Step {
	d := &event.data
	e.Recovery = append(e.Recovery, Step{
		Step: name, At: event.Time, Position: event.position, State: d.State, Attempt: d.Attempt, By: d.By,
		Outcome: d.Outcome, Forced: d.Forced, Note: event.content.Note, Compensation: d.Compensation,
	})
	return &e.Recovery[len(e.Recovery)-1]
}
