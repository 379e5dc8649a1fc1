package kernel

import (
	"fmt"
	"reflect"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// buildRuling turns the reasons into the agent's decision, and builds the events that record it.
func (d *decision) buildRuling() *Ruling {
	id := d.params.Candidate
	stop := d.addRunStep()
	d.Decision.Candidate, d.Decision.Decision = id, verdict(d.reasons)
	d.Decision.Reasons = redactForAgent(d.reasons, d.hiddenValues(d.reading))
	d.Decision.Next, d.Decision.Retry = nextSteps(d.reasons)
	d.Decision.Lasting = isLasting(d.reasons)
	event, status := d.decisionEvent(), string(d.Decision.Decision)
	switch {
	case d.Decision.Duplicate && d.Change.Intent.Origin.Requestor != d.grant.Requestor:
		// Another requestor's duplicate gets its own subject, so that one requestor's receipts and erasures do not
		// include the other's events.
		event.Data["joins"] = event.Subject
		event.Subject, status = id, api.Duplicate
		delete(event.Data, "state")
	case d.Change != nil:
		status = ""
	case d.Vars != nil:
		status = api.Read
	}
	received := d.withLineage(d.recordedEvent(id, event.Subject))
	decided := d.withSearchEntry(withReasons(event, d.reasons), status, d.Decision.Duplicate)
	d.Events = redactEvents(append([]Event{received, decided}, stop...), d.secretsToRedact(d.reading))
	if d.Undoes != nil && d.Change != nil && !d.Decision.Duplicate {
		d.Events = append(d.Events, Event{
			Type: evidence.CompensationAdmitted, Subject: d.Undoes.ID,
			Data: canon.Object{"compensation": event.Subject, "by": d.grant.Agent},
		})
	}
	return &d.Ruling
}

// decisionEvent returns the event that records the decision and its inputs.
func (d *decision) decisionEvent() Event {
	id, duplicate := d.params.Candidate, d.Decision.Duplicate
	data := canon.Object{"candidate": id, "decision": string(d.Decision.Decision), "duplicate": duplicate}
	content := canon.Object{}
	d.assessed.annotate(data)
	if d.assessed != nil {
		n := d.Normal
		data["contract"], data["effect"] = d.Action.Digest, d.Action.Effect
		content = canon.Object{
			"args": n.Args, "args_digest": n.ArgsDigest, "resources": n.Resources, "facts": d.reading.Facts,
			"assumed": d.reading.Assumed,
		}
		if n.Amount != nil {
			content["amount"] = n.Amount.Object()
		}
		if a := d.assessed; a.facts.Case != nil {
			content["case_version"], content["citations"] = canon.Int(a.origin.CaseVersion), d.citations
		}
	}
	if in := d.inputs(); !reflect.ValueOf(in).Elem().IsZero() {
		content["grounds"] = in
	}
	if d.Change == nil {
		return Event{Type: evidence.DecisionMade, Subject: id, Data: data, Content: content}
	}
	i := d.Change.Intent
	data["state"] = string(i.State)
	if !duplicate {
		data["digest"], data["expires"] = i.Digest(), i.ExpiresAt().Format(time.RFC3339Nano)
		content["key"], content["state_hash"], content["summary"] = i.Key, i.Binding.StateHash, i.Binding.Summary
		if len(i.secretsToRedact()) == 0 {
			content["salt"] = i.Binding.Salt
		}
		if i.RepeatOf != "" {
			data["repeat_of"] = i.RepeatOf
		}
		if len(i.Quorums) > 0 {
			// Record what the approvers are shown, because the intent may never reach the gate, which records it too.
			content["request"], content["review"] = i.Binding.Request, i.Binding.Notes
		}
		if i.Binding.Remarks != nil {
			content["remarks"] = i.Binding.Remarks
		}
	}
	return Event{Type: evidence.DecisionMade, Subject: i.ID, Data: data, Content: content}
}

// MaxInactiveProposalBytes is the most bytes that are recorded of a proposal made under a revoked or expired grant.
const MaxInactiveProposalBytes = 4 << 10

// ProposalSize returns the number of bytes in the fields of a proposal that the agent controls.
func ProposalSize(p api.Proposal) int {
	size := len(p.Action) + len(p.Args) + len(p.StateHash) + len(p.Purpose) + len(p.Case) + len(p.RepeatOf) +
		len(p.Run) + len(p.Model) + len(p.Prompt) + len(p.Adapter) + len(p.Tracestate)
	for _, claim := range p.Claims {
		size += len(claim) + len(`"",`)
	}
	return size
}

// TruncateProposal returns what to record of a proposal whose grant is revoked or expired. A large proposal keeps only
// the start of its action, purpose, case and run, and a note replaces its arguments. The note is not JSON, so no
// decision or replay can mistake it for real arguments.
func TruncateProposal(p api.Proposal) api.Proposal {
	size := ProposalSize(p)
	if size <= MaxInactiveProposalBytes {
		return p
	}
	cut := func(text string) string { return fmt.Sprintf("%.200s", text) }
	return api.Proposal{
		Action: cut(p.Action), Purpose: cut(p.Purpose), Case: cut(p.Case), Run: cut(p.Run), Turn: p.Turn,
		Traceparent: p.Traceparent, Args: fmt.Appendf(nil,
			"(not recorded: the proposal had %d bytes, and its grant was revoked or had expired)", size),
	}
}

// IsRetry reports whether the proposal only repeated an earlier intent: it joined that intent, or was refused with
// done_before.
func (r *Ruling) IsRetry() bool {
	return r.Decision.Duplicate || hasCode(r.Decision.Reasons, api.DoneBefore)
}

// OmitProposal replaces the recorded proposal of a retry with a note of its size, and marks the event so that replay
// skips it.
func (r *Ruling) OmitProposal(size int) {
	candidate := &r.Events[0]
	candidate.Data["abridged"] = true
	candidate.Content = canon.Object{
		"proposal": canon.Object{"action": candidate.Data["action"]},
		"args":     fmt.Sprintf("(not recorded: the proposal had %d bytes, and was a retry past its credential's limit)", size),
	}
}
