// Package caller makes a proposal over each protocol that an agent can use, so that tests can compare the decisions. It
// contains only client code. Start at [Doors].
package caller

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

// Door is one protocol over which an agent can propose.
type Door struct {
	Name string
	// Propose makes a proposal. It waits up to wait for the intent to finish, if the protocol can express that.
	Propose func(ctx context.Context, agent client.Agent, p api.Proposal, wait time.Duration) (api.Decision, error)
}

// Doors returns REST, MCP, A2A and the tool call format of each model provider, in that order.
func Doors() []Door {
	all := []Door{{"rest", rest}, {"mcp", MCP}, {"a2a", a2a}}
	for _, f := range api.Formats() {
		all = append(all, Door{string(f), provider(f).propose})
	}
	return all
}

func rest(ctx context.Context, agent client.Agent, p api.Proposal, wait time.Duration) (api.Decision, error) {
	return agent.Propose(ctx, p, client.Options{Wait: wait})
}

// toolName returns the name of the tool that offers an action to a model, or the action's name if it is not offered.
func toolName(ctx context.Context, agent client.Agent, action string) string {
	catalogue, _ := agent.Actions(ctx) // this fails for an inactive grant, which is offered nothing
	for name, offered := range toolbox.New(catalogue).Offered {
		if offered.Name == action {
			return name
		}
	}
	return action
}

// MCP proposes by calling an MCP tool. The server decides how long the call waits.
func MCP(ctx context.Context, agent client.Agent, p api.Proposal, _ time.Duration) (api.Decision, error) {
	const revision = "2026-07-28"
	name := toolName(ctx, agent, p.Action)
	meta := canon.Object{
		"io.modelcontextprotocol/protocolVersion": revision, "io.modelcontextprotocol/clientCapabilities": canon.Object{},
	}
	for field, value := range canon.Value(p).(canon.Object) {
		if field != "action" && field != "args" {
			meta["doorsill/"+field] = value
		}
	}
	var result struct {
		Meta metadata `json:"_meta"`
	}
	header := http.Header{"Mcp-Protocol-Version": {revision}, "Mcp-Method": {"tools/call"}, "Mcp-Name": {name}}
	err := rpc(ctx, agent, "/mcp", header, "tools/call", canon.Object{"name": name, "arguments": p.Args, "_meta": meta},
		&result)
	return result.Meta.decision(err)
}

func a2a(ctx context.Context, agent client.Agent, p api.Proposal, wait time.Duration) (api.Decision, error) {
	var result struct {
		Task struct {
			Metadata metadata `json:"metadata"`
		} `json:"task"`
	}
	err := rpc(ctx, agent, "/a2a", http.Header{"A2a-Version": {"1.0"}}, "SendMessage", canon.Object{
		"message": canon.Object{
			"messageId": ids.New("msg"), "role": "ROLE_USER", "parts": []any{canon.Object{"data": p}},
		},
		"configuration": canon.Object{"returnImmediately": wait == 0},
	}, &result)
	return result.Task.Metadata.decision(err)
}

// metadata is the part of an MCP or A2A reply that carries the decision.
type metadata struct {
	Decision *api.Decision `json:"doorsill/decision"`
}

func (c metadata) decision(err error) (api.Decision, error) {
	if err != nil || c.Decision == nil {
		return api.Decision{}, cmp.Or(err, errUndecided)
	}
	return *c.Decision, nil
}

var errUndecided = errors.New("the reply contains no decision")

// rpc makes one JSON-RPC call. If the response is an event stream, the reply is its last event.
func rpc(
	ctx context.Context, agent client.Agent, path string, header http.Header, method string, params, result any,
) error {
	body := canon.Encode(canon.Object{"jsonrpc": "2.0", "id": "1", "method": method, "params": params})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, agent.URL+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.Header = header
	header.Set("Authorization", "Bearer "+agent.Token)
	header.Set("Content-Type", "application/json")
	header.Set("Accept", "application/json, text/event-stream")
	response, err := cmp.Or(agent.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	body, err = io.ReadAll(response.Body)
	if err != nil {
		return err
	}
	if at := bytes.LastIndex(body, []byte("\ndata: ")); at >= 0 {
		body = body[at+len("\ndata: "):]
	}
	var reply struct{ Result json.RawMessage }
	if err := json.Unmarshal(body, &reply); err != nil || reply.Result == nil {
		return fmt.Errorf("%s answered %s: %.300s", path, response.Status, body)
	}
	return json.Unmarshal(reply.Result, result)
}
