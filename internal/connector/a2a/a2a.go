// Package a2a implements the kind of connector that sends a task to a remote agent and looks up its status, using A2A
// 1.0 over JSON-RPC. The http connector does the transport. What the remote agent reports is treated like any other
// target's answer. Start with client.Do.
package a2a

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/connector/http"
)

// GrantHeader carries the token of the grant that is delegated to a task. A header is used so that the token stays out
// of the task's history.
const GrantHeader = "Doorsill-Grant"

// verbs maps each operation to its fields.
var verbs = map[string][]string{"send": {"key", "text", "data", "grant"}, "task": {"key", "id"}, "cancel": {"id"}}

// Kind is the a2a connector.
var Kind = &connector.Kind{
	Name:   "a2a",
	Fields: canon.Keys(verbs),
	Result: map[string]string{"state": "string", "task": "string", "text": "string", "status": "int", "code": "int"},
	Secret: http.Kind.Secret,
	Open: func(settings *yamlfile.Node) connector.Opened {
		opened := http.OpenEndpoint(settings)
		opened.Connector = client{opened.Connector}
		return opened
	},
	// These JSON-RPC codes mean task not found and invalid parameters.
	RejectsArguments: func(result canon.Object) bool {
		return result["code"] == canon.Int(-32001) || result["code"] == canon.Int(-32602)
	},
	CheckCall: checkCall,
	CheckRequest: func(request canon.Object) error {
		_, _, err := toRPC(request)
		return err
	},
}

func checkCall(call *yamlfile.Node, read bool) {
	given := call.PresentKeys(canon.Keys(verbs)...)
	if len(given) != 1 {
		call.Errorf("needs exactly one of send, task and cancel")
		return
	}
	n := call.Get(given[0]).AllowKeys(verbs[given[0]]...)
	for _, field := range []string{"key", "id", "text"} {
		n.Get(field).Text()
	}
	warnOfUnsoundConditions(call)
	switch {
	case given[0] != "task" && read:
		n.Errorf("changes something at the remote agent, so it cannot be a read; use task")
	case given[0] == "send":
		n.Require("key", "give ${{ intent.key }}, by which the task is found again")
		if grant := n.Get("grant"); grant.Exists() {
			grant.AllowKeys("agent", "actions", "ttl", "resources", "purposes", "case",
				"constraints", "max_amount", "uses", "depth", "clearance", "dpop_jkt")
			grant.Require("agent", "name the remote agent, as agent:NAME")
			grant.Require("actions", "list what the remote agent may propose")
			grant.Require("ttl", "say how long its grant lasts, as in 60s")
		}
	}
}

// warnOfUnsoundConditions warns about readback conditions that conclude more than A2A can prove.
func warnOfUnsoundConditions(call *yamlfile.Node) {
	mentions := func(condition string, states ...string) bool {
		text, _ := call.Get(condition).Scalar().(string)
		return slices.ContainsFunc(states, func(state string) bool { return strings.Contains(text, state) })
	}
	if mentions("absent", "absent", "no_task") {
		call.Get("absent").Warnf("A2A cannot show that work was not done, " +
			"since an agent may work without a task or purge one; remove this condition")
	}
	if mentions("rejected", "failed", "canceled") {
		call.Get("rejected").Warnf(`a task that failed or was canceled may have done part of its work; ` +
			`write result.state == "rejected", so that a person looks at the others`)
	}
}

// toRPC converts a request to a JSON-RPC method and its params.
func toRPC(request canon.Object) (string, canon.Object, error) {
	const noHistory = canon.Number("0")
	text := func(verb, field string) string {
		fields, _ := request[verb].(canon.Object)
		value, _ := fields[field].(string)
		return value
	}
	switch send, _ := request["send"].(canon.Object); {
	case text("send", "key") != "":
		var parts []any
		if text("send", "text") != "" {
			parts = append(parts, canon.Object{"text": send["text"]})
		}
		if send["data"] != nil {
			parts = append(parts, canon.Object{"data": send["data"]})
		}
		if parts == nil {
			return "", nil, errors.New("send needs text or data")
		}
		message := canon.Object{"messageId": send["key"], "contextId": send["key"], "role": "ROLE_USER", "parts": parts}
		configuration := canon.Object{"returnImmediately": true, "historyLength": noHistory}
		return "SendMessage", canon.Object{"message": message, "configuration": configuration}, nil
	case text("task", "id") != "":
		return "GetTask", canon.Object{"id": text("task", "id"), "historyLength": noHistory}, nil
	case text("task", "key") != "":
		return "ListTasks", canon.Object{"contextId": text("task", "key"), "includeArtifacts": true, "historyLength": noHistory}, nil
	case text("cancel", "id") != "":
		return "CancelTask", canon.Object{"id": text("cancel", "id")}, nil
	}
	return "", nil, errors.New("send needs a key, task a key or an id, and cancel an id, each as text")
}

type client struct{ connector.Connector }

func (c client) Do(ctx context.Context, request canon.Object) connector.Outcome {
	method, params, err := toRPC(request)
	headers := canon.Object{"A2A-Version": "1.0"}
	if send, _ := request["send"].(canon.Object); send["grant"] != nil && err == nil {
		headers[GrantHeader], err = connector.Delegate(ctx, send["grant"])
	}
	if err != nil {
		return connector.UnsentLocally(strings.TrimSpace(err.Error()))
	}
	outcome := c.Connector.Do(ctx, canon.Object{
		"post": "/", "headers": headers,
		"json": canon.Object{"jsonrpc": "2.0", "id": canon.Int(1), "method": method, "params": params},
	})
	if outcome.Delivery == connector.Answered {
		convertAnswer(&outcome, method, params)
	}
	return outcome
}
