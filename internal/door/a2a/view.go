package a2a

import (
	"encoding/json"
	"net/http"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door/toolbox"
	"github.com/doorsill/doorsill/internal/engine"
)

const statePrefix = "TASK_STATE_"

// timeLayout has a fixed width, so that timestamps sort as text.
const timeLayout = "2006-01-02T15:04:05.000Z"

type task struct {
	ID      string `json:"id"`
	Context string `json:"contextId"`
	Status  struct {
		State   string       `json:"state"`
		Message canon.Object `json:"message"`
		At      string       `json:"timestamp,omitempty"`
	} `json:"status"`
	Artifacts []canon.Object `json:"artifacts,omitzero"`
	Metadata  canon.Object   `json:"metadata"`
}

func unfinished(t engine.Task) bool { return t.Intent != nil && t.Intent.State.Open() }

// state maps a task to its A2A state, which never claims more than the record does. A2A has no state for an unknown
// outcome, so an unknown or escalated intent is WORKING.
func state(t engine.Task) string {
	switch i := t.Intent; {
	case i == nil && t.Decision.Decision != api.Admitted:
		return "REJECTED"
	case i == nil && t.Status() == http.StatusOK, i != nil && i.State.Done():
		return "COMPLETED"
	case i == nil, i.State == api.Failed:
		return "FAILED"
	case i.State == api.AwaitingApproval:
		return "AUTH_REQUIRED"
	case i.State.Open():
		return "WORKING"
	case toolbox.HasReason(i.Reasons, api.Cancelled):
		return "CANCELED"
	}
	return "REJECTED"
}

func (c *call) view(t engine.Task) task {
	v := task{ID: t.ID, Context: t.Context, Metadata: canon.Object{"doorsill/decision": t.Decision}}
	v.Status.State = statePrefix + state(t)
	if !t.Since.IsZero() {
		v.Status.At = t.Since.UTC().Format(timeLayout)
	}
	text, result, status := "Read.", t.Result, state(t)
	var more []any
	switch {
	case t.Intent != nil:
		text, result, status = c.Formatter.DescribeIntent(*t.Intent), t.Intent.Result, string(t.Intent.State)
		if t.Duplicate {
			text = strings.TrimSpace("This joined an earlier intent, and caused nothing to be sent. "+toolbox.DescribeAge(*t.Intent)) + "\n" + text
		}
	case status != "COMPLETED":
		catalogue := c.Engine.UncheckedCatalogue(c.grant)
		text = c.Formatter.ExplainNoResult(toolbox.New(catalogue), t.Decision)
		if t.Status() == http.StatusUnprocessableEntity {
			text += "\nSend one data part that matches the following JSON Schema."
			more = append(more, canon.Object{"data": proposalSchema(catalogue.Actions), "mediaType": "application/schema+json"})
		}
	}
	v.Status.Message = canon.Object{
		"messageId": t.ID + "." + strings.ToLower(status), "role": "ROLE_AGENT", "taskId": t.ID, "contextId": t.Context,
		"parts": append([]any{canon.Object{"text": strings.TrimSpace(text)}}, more...),
	}
	if state(t) == "COMPLETED" {
		v.Artifacts = []canon.Object{artifact(t, result)}
	}
	return v
}

// artifact holds a result, its source, and whether it was read, verified or only reported.
func artifact(t engine.Task, result json.RawMessage) canon.Object {
	data := canon.Object{"status": "read", "candidate": t.Candidate}
	if t.Intent != nil {
		data["status"], data["intent"] = t.Intent.State, t.Intent.ID
	}
	if result != nil {
		data["result"] = result
	}
	return canon.Object{"artifactId": "result", "name": "result", "parts": []any{canon.Object{"data": data, "mediaType": "application/json"}}}
}

// proposalSchema returns the JSON Schema of a data part that proposes one of the actions.
func proposalSchema(actions []api.Action) canon.Object {
	choices := []any{}
	for _, a := range actions {
		choices = append(choices, canon.Object{
			"description": a.Description, "required": []string{"action"},
			"properties": canon.Object{"action": canon.Object{"const": a.Name}, "args": a.Input},
		})
	}
	return canon.Object{"type": "object", "oneOf": choices}
}
