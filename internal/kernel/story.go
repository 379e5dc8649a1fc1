package kernel

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/evidence"
	"github.com/doorsill/doorsill/internal/base/canon"
)

// Story is how the events of one subject are found again: an intent, a
// candidate that made none, or a read of state. It is no part of the evidence.
type Story struct {
	Action, Requestor, Agent string
	// Standing is empty for an intent, whose state is its standing.
	Standing string
}

// Unlisted is the standing of what only erasure and retention look for.
const Unlisted = "-"

// Mark is something else that a story is found by.
type Mark struct{ Kind, Value string }

// The kinds of mark.
const (
	ByPrincipal = "principal" // one other than its first requestor and agent
	ByResource  = "resource"
	ByCase      = "case"
	ByOutput    = "output" // the case of an output
	ByTrace     = "trace"
	ByStateHash = "state_hash" // of a read of state
)

// story puts a candidate's story and marks on the event that says what came of it.
func (c *Candidate) story(e Event, standing string, duplicate bool) Event {
	o := c.origin
	if e.Story = (&Story{Requestor: o.Requestor, Agent: o.Agent, Standing: standing}); c.Action != nil {
		e.Story.Action, e.Action = c.Action.Name, c.Action.Name
	}
	for _, resource := range c.Normal.Resources {
		e.Marks = append(e.Marks, Mark{ByResource, resource})
	}
	if duplicate {
		e.Marks = append(e.Marks, Mark{ByPrincipal, o.Agent})
	}
	if o.Case != "" && (!duplicate || standing != "") { // an intent is of the case that it was made under, whatever joins it
		e.Marks = append(e.Marks, Mark{ByCase, o.Case})
	}
	if e.Trace = o.Traceparent; e.TraceID() != "" {
		e.Marks = append(e.Marks, Mark{ByTrace, e.TraceID()})
	}
	return e
}

// Refused is the event for a request other than a proposal that was refused. It has no content.
func Refused(subject, by, request string, why ...api.Code) Event {
	return Event{
		Type: evidence.RequestRefused, Subject: subject, Marks: []Mark{{ByPrincipal, by}},
		Data: canon.Object{"by": by, "refused": request, "reasons": why},
	}
}

// Copied is the event for handing out the whole record with its content.
func Copied(by, as string) Event {
	return Event{Type: evidence.RecordCopied, Subject: api.Everything, Data: canon.Object{"by": by, "as": as}}
}
