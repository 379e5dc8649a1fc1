package a2a

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

type parts struct {
	Parts []struct {
		Text string          `json:"text"`
		Data json.RawMessage `json:"data"`
	} `json:"parts"`
}

type task struct {
	ID      string `json:"id"`
	Context string `json:"contextId"`
	Status  struct {
		State   string `json:"state"`
		Message parts  `json:"message"`
	} `json:"status"`
	Artifacts []parts `json:"artifacts"`
}

type reply struct {
	Error *struct {
		Code    int64  `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
	Result *struct {
		task
		Task    *task  `json:"task"`
		Message *parts `json:"message"`
		Tasks   []task `json:"tasks"`
		Next    string `json:"nextPageToken"`
	} `json:"result"`
}

// grantToken matches a delegated token. The token is not stored, so if a later answer echoes it, it can be recognised
// only by its format.
var grantToken = regexp.MustCompile(`dsa_[a-z2-7]{26}`)

// convertAnswer replaces the HTTP result in o with this kind's result.
func convertAnswer(o *connector.Outcome, method string, params canon.Object) {
	body := canon.Bytes(o.Result["body"])
	o.Secrets = canon.Distinct(o.Secrets, grantToken.FindAllString(string(body), -1))
	var r reply
	err := canon.Decode(body, &r)
	httpOK := o.Result["ok"] == true
	o.Result = canon.Object{
		"ok": false, "status": o.Result["status"], "code": canon.Int(0), "state": "", "task": "", "text": "", "body": nil,
	}
	switch {
	case err == nil && r.Error != nil:
		o.Result["code"], o.Result["text"] = canon.Int(r.Error.Code), r.Error.Message
		o.Detail = fmt.Sprintf("A2A error %d", r.Error.Code)
		return
	case !httpOK:
		return
	case err != nil || r.Result == nil:
		o.Detail += ", but the reply is not valid A2A 1.0"
		return
	}
	t, state := cmp.Or(r.Result.Task, &r.Result.task), ""
	if found := r.Result.Tasks; method == "ListTasks" {
		// If the agent ignores the filter, another intent's task must not be mistaken for this one.
		unfiltered := slices.ContainsFunc(found, func(t task) bool { return t.Context != params["contextId"] })
		switch {
		case unfiltered, len(found) == 0 && r.Result.Next != "":
			o.Detail = "the remote agent does not list tasks by context"
			return
		case len(found) == 0:
			// This does not prove that nothing was done: an agent may answer with only a message, or purge a task.
			o.Result["state"] = "no_task"
			o.Detail = "the remote agent lists no task for it, and may have done the work without one"
			return
		case len(found) > 1:
			state = "several"
		default:
			t = &found[0]
		}
	} else if r.Result.Message != nil {
		t.Status.Message, state = *r.Result.Message, "message"
	}
	if state == "" {
		name, ok := strings.CutPrefix(t.Status.State, "TASK_STATE_")
		if !ok || t.ID == "" {
			o.Detail += ", with no task"
			return
		}
		state = strings.ToLower(name)
	}
	o.Result["ok"], o.Result["state"], o.Result["task"] = true, state, t.ID
	o.Result["text"], o.Result["body"] = t.content()
	o.Detail = fmt.Sprintf("A2A %.30s", state)
}

// content returns the text parts of a task, joined by newlines, and its first data part.
func (t *task) content() (text string, data any) {
	var texts []string
	for _, holder := range append(t.Artifacts, t.Status.Message) {
		for _, part := range holder.Parts {
			if part.Text != "" {
				texts = append(texts, part.Text)
			} else if part.Data != nil && data == nil {
				data = canon.Value(part.Data)
			}
		}
	}
	return strings.Join(texts, "\n"), data
}
