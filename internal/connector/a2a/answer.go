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

// A lent token is not kept, so one that comes back in a later answer is known only by its shape.
var token = regexp.MustCompile(`dsa_[a-z2-7]{26}`)

// read turns an HTTP answer into this kind's.
func read(o *connector.Outcome, method string, params canon.Object) {
	var r reply
	body := canon.Bytes(o.Result["body"])
	o.Secrets = canon.Distinct(o.Secrets, token.FindAllString(string(body), -1))
	unreadable := canon.Decode(body, &r) != nil
	fine := o.Result["ok"] == true
	o.Result = canon.Object{"ok": false, "status": o.Result["status"], "code": canon.Int(0), "state": "", "task": "", "text": "", "body": nil}
	switch {
	case !unreadable && r.Error != nil:
		o.Result["code"], o.Result["text"], o.Detail = canon.Int(r.Error.Code), r.Error.Message, fmt.Sprintf("A2A error %d", r.Error.Code)
		return
	case !fine:
		return
	case unreadable || r.Result == nil:
		o.Detail += ", which is no A2A 1.0 answer"
		return
	}
	t, state := cmp.Or(r.Result.Task, &r.Result.task), ""
	if found := r.Result.Tasks; method == "ListTasks" {
		// An agent that ignores the filter must not have another's task taken for this one.
		switch {
		case slices.ContainsFunc(found, func(t task) bool { return t.Context != params["contextId"] }), len(found) == 0 && r.Result.Next != "":
			o.Detail = "the remote agent does not list tasks by context"
			return
		case len(found) == 0:
			// This does not show that nothing was done: an agent may answer with a message alone, and may purge a task.
			o.Result["state"], o.Detail = "no_task", "the remote agent lists no task for it, and may have done the work without one"
			return
		case len(found) > 1:
			state = "several"
		default:
			t = &found[0]
		}
	} else if r.Result.Message != nil {
		t.Status.Message, state = *r.Result.Message, "message"
	}
	if name, is := strings.CutPrefix(t.Status.State, "TASK_STATE_"); state == "" && (!is || t.ID == "") {
		o.Detail += ", with no task"
		return
	} else if state == "" {
		state = strings.ToLower(name)
	}
	var texts []string
	for _, holder := range append(t.Artifacts, t.Status.Message) {
		for _, part := range holder.Parts {
			if part.Text != "" {
				texts = append(texts, part.Text)
			} else if part.Data != nil && o.Result["body"] == nil {
				o.Result["body"] = canon.Value(part.Data)
			}
		}
	}
	o.Result["ok"], o.Result["state"], o.Result["task"], o.Result["text"] = true, state, t.ID, strings.Join(texts, "\n")
	o.Detail = fmt.Sprintf("A2A %.30s", state)
}
