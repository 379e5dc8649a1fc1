package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Event is an entry for the audit log. The caller must store it in the same transaction as the change that it explains.
type Event struct {
	Type    evidence.Type
	Subject string
	// Data is kept forever, so it may hold only ids, digests and codes.
	Data canon.Object
	// Content holds what agents, people and targets wrote. It can be erased.
	Content canon.Object
	// Trace is the traceparent of the proposal that led to the event, if any.
	Trace string

	// The remaining fields are for search and metrics, and are not part of the signed record.
	Search *SearchEntry
	Tags   []SearchTag
	Action string
	// ChangesState is true if the event records a change of its intent's state.
	ChangesState bool
}

// TraceID returns the trace id within Trace, or "" if there is none.
func (e Event) TraceID() string {
	const from, to = 3, 35
	if len(e.Trace) < to {
		return ""
	}
	return e.Trace[from:to]
}

// withReasons adds the reasons' codes to an event's data, and their messages to its erasable content.
func withReasons(e Event, why []api.Reason) Event {
	if len(why) == 0 {
		return e
	}
	if e.Content == nil {
		e.Content = canon.Object{}
	}
	var codes, messages []any
	for _, r := range why {
		codes, messages = append(codes, string(r.Code)), append(messages, r.Message)
	}
	e.Data["reasons"], e.Content["reasons"] = codes, messages
	return e
}

// SearchEntry is the search index's entry for the events of one subject, such as an intent, a candidate that created no
// intent, or a read of state. It is not part of the signed record.
type SearchEntry struct {
	Action, Requestor, Agent string
	// Status is empty for an intent, which is listed under its current state.
	Status string
}

// StatusUnlisted is the Status of an entry that searches leave out. It exists only for erasure and retention.
const StatusUnlisted = "-"

// SearchTag is an additional value by which a subject can be found.
type SearchTag struct{ Kind, Value string }

// The kinds of [SearchTag].
const (
	ByPrincipal = "principal" // a principal other than the entry's requestor and agent
	ByResource  = "resource"
	ByCase      = "case"
	ByOutput    = "output" // the case that an agent's output is for
	ByTrace     = "trace"
	ByStateHash = "state_hash" // the hash that a read of state returned
)

// withSearchEntry adds the candidate's search entry and tags to the event that records its outcome.
func (c *Candidate) withSearchEntry(e Event, status string, duplicate bool) Event {
	o := c.origin
	e.Search = &SearchEntry{Requestor: o.Requestor, Agent: o.Agent, Status: status}
	if c.Action != nil {
		e.Search.Action, e.Action = c.Action.Name, c.Action.Name
	}
	for _, resource := range c.Normal.Resources {
		e.Tags = append(e.Tags, SearchTag{ByResource, resource})
	}
	if duplicate {
		e.Tags = append(e.Tags, SearchTag{ByPrincipal, o.Agent})
	}
	if o.Case != "" && (!duplicate || status != "") {
		// An intent keeps the case that it was created under, whatever the case of a duplicate that joins it.
		e.Tags = append(e.Tags, SearchTag{ByCase, o.Case})
	}
	e.Trace = o.Traceparent
	if e.TraceID() != "" {
		e.Tags = append(e.Tags, SearchTag{ByTrace, e.TraceID()})
	}
	return e
}

// withPrincipals adds the grant's id, requestor and agent to an event's data.
func (g *Grant) withPrincipals(data canon.Object) canon.Object {
	data["grant"], data["requestor"], data["agent"] = g.ID, g.Requestor, g.Agent
	return data
}

// RequestRefusedEvent returns the event for a refused request other than a proposal. It has no content.
func RequestRefusedEvent(subject, by, request string, why ...api.Code) Event {
	return Event{
		Type: evidence.RequestRefused, Subject: subject, Tags: []SearchTag{{ByPrincipal, by}},
		Data: canon.Object{"by": by, "refused": request, "reasons": why},
	}
}

// RecordCopiedEvent returns the event for handing out a copy of the whole record, including its content.
func RecordCopiedEvent(by, as string) Event {
	return Event{Type: evidence.RecordCopied, Subject: api.Everything, Data: canon.Object{"by": by, "as": as}}
}

// versionsByKind lists the kinds of version in a fixed order, each with its value, which may be empty.
func versionsByKind(v api.Versions) []struct{ kind, version string } {
	return []struct{ kind, version string }{{"model", v.Model}, {"prompt", v.Prompt}, {"adapter", v.Adapter}}
}

func addVersions(data canon.Object, versions api.Versions) {
	for _, v := range versionsByKind(versions) {
		if v.version != "" {
			data[v.kind] = v.version
		}
	}
}

// AssemblyFailedEvent returns the event for a model's reply that could not be assembled into proposals. It uses only
// the run, turn and versions of p. The reply is not recorded, because a fragment is not a proposal.
func AssemblyFailedEvent(grant *Grant, p api.Proposal, format api.Format, why api.Code) Event {
	data := grant.withPrincipals(canon.Object{"format": string(format), "failure": string(why)})
	addVersions(data, p.Versions)
	if p.Run != "" {
		data["run"] = RunID(grant.Requestor, p.Run)
	}
	if p.Turn != 0 {
		data["turn"] = canon.Int(p.Turn)
	}
	return Event{
		Type: evidence.AssemblyFailed, Subject: grant.ID,
		Tags: []SearchTag{{ByPrincipal, grant.Agent}, {ByPrincipal, grant.Requestor}}, Data: data,
	}
}
