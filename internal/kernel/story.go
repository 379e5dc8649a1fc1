package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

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
