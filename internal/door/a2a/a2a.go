// Package a2a is the door for A2A (Agent2Agent) 1.0 clients, over JSON-RPC. A message is a proposal, and a task is a
// view of what the record says about it. The door stores nothing and makes no decisions. It parses the JSON itself,
// because the SDK rounds numbers. Start with [Door.Serve].
package a2a

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/toolbox"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
)

// Path is the path of the JSON-RPC endpoint.
const Path = "/a2a"

// Door answers A2A requests.
type Door struct {
	Engine *engine.Engine
	door.Config
	Formatter toolbox.Formatter
	// DecodeProposal decodes a data part, with the same validation as the REST door.
	DecodeProposal func(data any) (api.Proposal, error)
	// PublicError converts an error to the problem that a caller may see.
	PublicError func(error) error
}

// The error codes of JSON-RPC and of A2A.
const (
	codeParseError             = -32700
	codeInvalidRequest         = -32600
	codeMethodNotFound         = -32601
	codeInvalidParams          = -32602
	codeInternalError          = -32603
	codeTaskNotFound           = -32001
	codeNotCancelable          = -32002
	codePushUnsupported        = -32003
	codeUnsupported            = -32004
	codeContentTypeUnsupported = -32005
	codeVersionUnsupported     = -32009
)

type rpcError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (f *rpcError) Error() string { return f.Message }

func rpcErrorf(code int, format string, args ...any) error {
	return &rpcError{code, fmt.Sprintf(format, args...)}
}

// call is one JSON-RPC request.
type call struct {
	*Door
	grant   *kernel.Grant
	writer  http.ResponseWriter
	request *http.Request
	// streaming is set once the reply has begun as an event stream.
	streaming bool

	body struct {
		Version string         `json:"jsonrpc"`
		ID      jsontext.Value `json:"id"`
		Method  string         `json:"method"`
		Params  jsontext.Value `json:"params"`
	}
}

// methods has the handler of each method. A handler that returns neither a result nor an error has written its own
// reply.
var methods = map[string]func(*call, context.Context) (any, error){
	"SendMessage": (*call).send, "SendStreamingMessage": (*call).sendStreaming, "SubscribeToTask": (*call).subscribe,
	"GetTask": (*call).get, "ListTasks": (*call).list, "CancelTask": (*call).cancel, "GetExtendedAgentCard": (*call).extendedCard,
}

// Serve answers one request. If the grant is revoked or expired, inactiveErr is the reply, unless the request sends
// a message. That is accepted, so that its refusal is recorded.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, grant *kernel.Grant, inactiveErr error) error {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return door.Problem(http.StatusMethodNotAllowed, "send JSON-RPC with POST; the agent card is at %s", CardPath)
	}
	c := &call{Door: d, grant: grant, writer: w, request: r}
	var result any
	err := c.readRequest()
	if inactiveErr != nil && !strings.HasPrefix(c.body.Method, "Send") {
		return inactiveErr
	}
	if err == nil {
		result, err = methods[c.body.Method](c, r.Context())
	}
	if err != nil {
		c.write("error", c.toRPCError(err))
	} else if result != nil {
		c.write("result", result)
	}
	return nil
}

func (c *call) readRequest() error {
	text := door.PeekBody(c.request)
	if _, err := canon.Parse(text); err != nil {
		return rpcErrorf(codeParseError, "the body cannot be read: %v", err)
	}
	err := json.Unmarshal(text, &c.body)
	if err != nil || c.body.Version != "2.0" || c.body.ID.Kind() != '"' && c.body.ID.Kind() != '0' {
		c.body.ID = nil
		return rpcErrorf(codeInvalidRequest, `give one JSON-RPC request, with "jsonrpc": "2.0", an id and a method`)
	}
	version := cmp.Or(c.request.Header.Get("A2A-Version"), c.request.URL.Query().Get("A2A-Version"), "1.0")
	switch method := c.body.Method; {
	case !strings.HasPrefix(version+".", "1.0."), strings.Contains(method, "/"): // the method names of A2A 0.3 have a slash
		return rpcErrorf(codeVersionUnsupported, "this door supports only A2A 1.0")
	case strings.Contains(method, "PushNotificationConfig"):
		return errPush
	case methods[method] == nil:
		return rpcErrorf(codeMethodNotFound, "there is no method %.60q", method)
	}
	return c.SyncRelease(c.request.Context())
}

var errPush = rpcErrorf(codePushUnsupported, "this door sends no push notifications; subscribe to the task, or get it")

// params decodes the request's parameters. It ignores unknown fields, as A2A requires.
func (c *call) params(into any) error {
	if len(c.body.Params) == 0 {
		return nil
	}
	if err := json.Unmarshal(c.body.Params, into); err != nil {
		if at, is := errors.AsType[*json.SemanticError](err); is {
			return rpcErrorf(codeInvalidParams, "params%.200s does not match the A2A 1.0 schema",
				strings.ReplaceAll(string(at.JSONPointer), "/", "."))
		}
		return rpcErrorf(codeInvalidParams, "params cannot be read")
	}
	return nil
}

func (c *call) toRPCError(err error) *rpcError {
	if f, is := errors.AsType[*rpcError](err); is {
		return f
	}
	problem, _ := errors.AsType[*api.Problem](c.PublicError(err))
	switch {
	case problem.Status == http.StatusNotFound:
		return &rpcError{codeTaskNotFound, problem.Detail}
	case problem.Status >= http.StatusInternalServerError:
		return &rpcError{codeInternalError, problem.Detail}
	}
	return &rpcError{codeInvalidParams, problem.Detail}
}

func (c *call) write(field string, value any) {
	reply := canon.Encode(canon.Object{"jsonrpc": "2.0", "id": jsontext.Value(cmp.Or(string(c.body.ID), "null")), field: value})
	if c.streaming {
		c.writeEvent("data: %s\n\n", reply)
		return
	}
	c.writer.Header().Set("Content-Type", "application/json")
	_, _ = c.writer.Write(reply) // fails only if the caller has disconnected
}

func (c *call) writeEvent(format string, args ...any) {
	_, _ = fmt.Fprintf(c.writer, format, args...) // a failure means a disconnect, which also ends the request's context
	_ = http.NewResponseController(c.writer).Flush()
}
