package kernel

import (
	"iter"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Event is something to record in the same transaction as the state that it explains.
type Event struct {
	Type    evidence.Type
	Subject string
	// Data holds ids, digests and codes, which stay for good.
	Data canon.Object
	// Content holds what may have to be erased.
	Content canon.Object
	// Trace is the traceparent of the proposal behind it, if any.
	Trace string

	// The rest is for finding and counting it, and is no part of the evidence.
	Search *SearchEntry
	Tags   []SearchTag
	Action string
	// ChangesState says that it explains a change of its intent's state.
	ChangesState bool
}

// TraceID is the id in its Trace, or empty.
func (e Event) TraceID() string {
	const from, to = 3, 35
	if len(e.Trace) < to {
		return ""
	}
	return e.Trace[from:to]
}

// withReasons puts the codes of the reasons in an event, and their words in its content.
func withReasons(e Event, why []api.Reason) Event {
	if len(why) == 0 {
		return e
	}
	if e.Content == nil {
		e.Content = canon.Object{}
	}
	var codes, words []any
	for _, r := range why {
		codes, words = append(codes, string(r.Code)), append(words, r.Message)
	}
	e.Data["reasons"], e.Content["reasons"] = codes, words
	return e
}

// SearchEntry is how the events of one subject are found again: an intent, a
// candidate that made none, or a read of state. It is no part of the evidence.
type SearchEntry struct {
	Action, Requestor, Agent string
	// Status is empty for an intent, whose state is its standing.
	Status string
}

// Unlisted is the standing of what only erasure and retention look for.
const Unlisted = "-"

// SearchTag is something else that a story is found by.
type SearchTag struct{ Kind, Value string }

// The kinds of mark.
const (
	ByPrincipal = "principal" // one other than its first requestor and agent
	ByResource  = "resource"
	ByCase      = "case"
	ByOutput    = "output" // the case of an output
	ByTrace     = "trace"
	ByStateHash = "state_hash" // of a read of state
)

// withSearchEntry puts a candidate's story and marks on the event that says what came of it.
func (c *Candidate) withSearchEntry(e Event, standing string, duplicate bool) Event {
	o := c.origin
	e.Search = (&SearchEntry{Requestor: o.Requestor, Agent: o.Agent, Status: standing})
	if c.Action != nil {
		e.Search.Action, e.Action = c.Action.Name, c.Action.Name
	}
	for _, resource := range c.Normal.Resources {
		e.Tags = append(e.Tags, SearchTag{ByResource, resource})
	}
	if duplicate {
		e.Tags = append(e.Tags, SearchTag{ByPrincipal, o.Agent})
	}
	if o.Case != "" && (!duplicate || standing != "") { // an intent is of the case that it was made under, whatever joins it
		e.Tags = append(e.Tags, SearchTag{ByCase, o.Case})
	}
	e.Trace = o.Traceparent
	if e.TraceID() != "" {
		e.Tags = append(e.Tags, SearchTag{ByTrace, e.TraceID()})
	}
	return e
}

// RequestRefusedEvent is the event for a request other than a proposal that was refused. It has no content.
func RequestRefusedEvent(subject, by, request string, why ...api.Code) Event {
	return Event{
		Type: evidence.RequestRefused, Subject: subject, Tags: []SearchTag{{ByPrincipal, by}},
		Data: canon.Object{"by": by, "refused": request, "reasons": why},
	}
}

// RecordCopiedEvent is the event for handing out the whole record with its content.
func RecordCopiedEvent(by, as string) Event {
	return Event{Type: evidence.RecordCopied, Subject: api.Everything, Data: canon.Object{"by": by, "as": as}}
}

// declaredVersions gives each version that is set, after its kind.
func declaredVersions(v api.Versions) iter.Seq2[string, string] {
	return func(yield func(kind, version string) bool) {
		for _, pair := range [][2]string{{"model", v.Model}, {"prompt", v.Prompt}, {"adapter", v.Adapter}} {
			if pair[1] != "" && !yield(pair[0], pair[1]) {
				return
			}
		}
	}
}

func addVersions(data canon.Object, v api.Versions) {
	for kind, version := range declaredVersions(v) {
		data[kind] = version
	}
}

// AssemblyFailedEvent is the event for a model's reply that yielded no candidates. Of p it takes the run, turn and versions.
// Nothing of the reply is kept, since a fragment is no proposal.
func AssemblyFailedEvent(grant *Grant, p api.Proposal, format api.Format, why api.Code) Event {
	data := canon.Object{"grant": grant.ID, "requestor": grant.Requestor, "agent": grant.Agent, "format": string(format), "failure": string(why)}
	addVersions(data, p.Versions)
	if p.Run != "" {
		data["run"] = RunID(grant.Requestor, p.Run)
	}
	if p.Turn != 0 {
		data["turn"] = canon.Int(p.Turn)
	}
	return Event{Type: evidence.AssemblyFailed, Subject: grant.ID, Tags: []SearchTag{{ByPrincipal, grant.Agent}, {ByPrincipal, grant.Requestor}}, Data: data}
}
