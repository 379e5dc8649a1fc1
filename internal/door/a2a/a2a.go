// Package a2a is the door for A2A 1.0 clients, over JSON-RPC. A message is a
// proposal, and a task is what the record says of it. The door keeps nothing
// and holds no rule. It reads the wire itself, since the SDK rounds numbers.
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

// Path is where the door is.
const Path = "/a2a"

// Door answers A2A requests.
type Door struct {
	*engine.Engine
	door.Config
	Voice toolbox.Voice
	// Proposal reads a data part, under the checks that the REST door makes.
	Proposal func(data any) (api.Proposal, error)
	// Problem is an error as a caller may see it.
	Problem func(error) error
}

// The codes of JSON-RPC and of A2A.
const (
	unreadable     = -32700
	invalidRequest = -32600
	noMethod       = -32601
	invalidParams  = -32602
	internalError  = -32603
	noTask         = -32001
	notCancelable  = -32002
	noPush         = -32003
	unsupported    = -32004
	noContentType  = -32005
	noVersion      = -32009
)

type fault struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (f *fault) Error() string { return f.Message }

func refuse(code int, format string, args ...any) error {
	return &fault{code, fmt.Sprintf(format, args...)}
}

// call is one request.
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

// A method that gives neither result nor error has written its reply.
var methods = map[string]func(*call, context.Context) (any, error){
	"SendMessage": (*call).send, "SendStreamingMessage": (*call).sendStreaming, "SubscribeToTask": (*call).subscribe,
	"GetTask": (*call).get, "ListTasks": (*call).list, "CancelTask": (*call).cancel, "GetExtendedAgentCard": (*call).extendedCard,
}

// Serve answers one request. A grant that has lapsed may only send a message, to be refused on the record.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, grant *kernel.Grant, lapsed []api.Reason) error {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return door.Problem(http.StatusMethodNotAllowed, "this takes JSON-RPC by POST; the card is at %s", CardPath)
	}
	c := &call{Door: d, grant: grant, writer: w, request: r}
	var result any
	err := c.read()
	if lapsed != nil && !strings.HasPrefix(c.body.Method, "Send") {
		return door.ReasonsProblem(http.StatusUnauthorized, lapsed)
	} else if err == nil {
		result, err = methods[c.body.Method](c, r.Context())
	}
	if err != nil {
		c.write("error", c.fault(err))
	} else if result != nil {
		c.write("result", result)
	}
	return nil
}

func (c *call) read() error {
	text := door.PeekBody(c.request)
	if _, err := canon.Parse(text); err != nil {
		return refuse(unreadable, "the body cannot be read: %v", err)
	}
	if json.Unmarshal(text, &c.body) != nil || c.body.Version != "2.0" || c.body.ID.Kind() != '"' && c.body.ID.Kind() != '0' {
		c.body.ID = nil
		return refuse(invalidRequest, `give one JSON-RPC request, with "jsonrpc": "2.0", an id and a method`)
	}
	version := cmp.Or(c.request.Header.Get("A2A-Version"), c.request.URL.Query().Get("A2A-Version"), "1.0")
	switch method := c.body.Method; {
	case !strings.HasPrefix(version+".", "1.0."), strings.Contains(method, "/"): // as 0.3 names its methods
		return refuse(noVersion, "this door speaks A2A 1.0 only")
	case strings.Contains(method, "PushNotificationConfig"):
		return errPush
	case methods[method] == nil:
		return refuse(noMethod, "there is no method %.60q", method)
	}
	return c.SyncRelease(c.request.Context())
}

var errPush = refuse(noPush, "this door sends no push notifications; subscribe to the task, or get it")

// params passes over fields that it does not know, as A2A asks.
func (c *call) params(into any) error {
	if len(c.body.Params) == 0 {
		return nil
	}
	if err := json.Unmarshal(c.body.Params, into); err != nil {
		if at, is := errors.AsType[*json.SemanticError](err); is {
			return refuse(invalidParams, "params%.200s is not what A2A 1.0 has there", strings.ReplaceAll(string(at.JSONPointer), "/", "."))
		}
		return refuse(invalidParams, "params cannot be read")
	}
	return nil
}

func (c *call) fault(err error) *fault {
	if f, is := errors.AsType[*fault](err); is {
		return f
	}
	problem, _ := errors.AsType[*api.Problem](c.Problem(err))
	switch {
	case problem.Status == http.StatusNotFound:
		return &fault{noTask, problem.Detail}
	case problem.Status >= http.StatusInternalServerError:
		return &fault{internalError, problem.Detail}
	}
	return &fault{invalidParams, problem.Detail}
}

func (c *call) write(field string, value any) {
	reply := canon.Encode(canon.Object{"jsonrpc": "2.0", "id": jsontext.Value(cmp.Or(string(c.body.ID), "null")), field: value})
	if c.streaming {
		c.event("data: %s\n\n", reply)
		return
	}
	c.writer.Header().Set("Content-Type", "application/json")
	_, _ = c.writer.Write(reply) // the caller has gone
}

func (c *call) event(format string, args ...any) {
	_, _ = fmt.Fprintf(c.writer, format, args...) // the caller has gone, which ends its context
	_ = http.NewResponseController(c.writer).Flush()
}
