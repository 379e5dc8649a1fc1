package mcp_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/door/mcp"
	. "github.com/doorsill/doorsill/internal/testkit/servertest"
)

const (
	oldRevision = "2025-11-25"
	newRevision = "2026-07-28"
)

// transport is how a client connects: its protocol revision, and HTTP or stdio.
type transport struct {
	revision string
	stdio    bool
}

var (
	oldHTTP, newHTTP = transport{oldRevision, false}, transport{newRevision, false}

	overHTTP      = []transport{oldHTTP, newHTTP}
	overStdio     = []transport{{oldRevision, true}, {newRevision, true}}
	allTransports = append(overHTTP, overStdio...)
)

func (w transport) String() string {
	return map[bool]string{false: "http ", true: "stdio "}[w.stdio] + w.revision
}

// message is any JSON-RPC message from the door. For an HTTP error, only status is set.
type message struct {
	ID     *int64
	Method string
	Params struct {
		Progress float64
		Message  string
	}
	Result json.RawMessage
	Error  struct {
		Code    int
		Message string
	}
	status int
}

// peer is a client that writes JSON-RPC by hand, so that tests see the same bytes as a real client.
type peer struct {
	transport
	t     *testing.T
	agent client.Agent
	// hello is the reply to initialize or server/discover.
	hello         message
	header        http.Header
	notifications chan message
	// disconnect drops every connection. Over stdio, served then receives the result of Serve.
	disconnect func()
	served     <-chan error
	door       *mcp.Door

	ctx     context.Context
	input   io.WriteCloser
	last    atomic.Int64
	replies sync.Map
}

// newPeer returns a peer that has not done the handshake yet.
func newPeer(t *testing.T, w transport, agent client.Agent, options mcp.Options) *peer {
	p := &peer{transport: w, t: t, agent: agent, notifications: make(chan message, 1000), header: http.Header{
		"Authorization": {"Bearer " + agent.Token}, "Accept": {"application/json, text/event-stream"}, "Mcp-Protocol-Version": {w.revision},
	}}
	p.ctx, p.disconnect = context.WithCancel(t.Context())
	if w.stdio {
		in, input := io.Pipe()
		output, out := io.Pipe()
		options.Approve = mcp.ApproveByID
		p.door, p.input = Must(mcp.New(t.Context(), agent, options))(t), input
		p.disconnect = func() { _ = input.Close() }
		p.served = Later(func() error { defer out.Close(); return p.door.Serve(p.ctx, in, out) })
		go p.receive(output)
	}
	return p
}

func (p *peer) handshake() *peer {
	if p.revision == newRevision {
		p.hello = p.roundTrip("server/discover", ``)
		return p
	}
	p.hello = p.roundTrip("initialize", `"protocolVersion":"`+p.revision+`","capabilities":{},"clientInfo":{"name":"test","version":"1"}`)
	p.notify("notifications/initialized", ``)
	return p
}

func (p *peer) receive(from io.Reader) {
	lines := bufio.NewScanner(from)
	lines.Buffer(nil, 1<<20)
	for lines.Scan() {
		var m message
		if err := json.Unmarshal([]byte(strings.TrimPrefix(lines.Text(), "data: ")), &m); err != nil {
			continue
		}
		if m.ID == nil {
			p.notifications <- m
			continue
		}
		reply, awaited := p.replies.LoadAndDelete(*m.ID)
		if awaited {
			reply.(chan message) <- m
		}
	}
}

// request makes one HTTP request, and returns its status once the reply has begun. The body is read in the background.
func (p *peer) request(header http.Header, verb, body string) int {
	r, _ := http.NewRequestWithContext(p.ctx, verb, p.agent.URL+"/mcp", strings.NewReader(body))
	r.Header, r.Close = header, true
	reply, err := http.DefaultClient.Do(r) //nolint:bodyclose // the goroutine below closes it
	if err != nil {
		return 0
	}
	if session := reply.Header.Get("Mcp-Session-Id"); session != "" {
		p.header.Set("Mcp-Session-Id", session)
	}
	go func() { defer reply.Body.Close(); p.receive(reply.Body) }()
	return reply.StatusCode
}

func (p *peer) status(verb, body string) int { return p.request(p.header.Clone(), verb, body) }

func join(members ...string) string {
	return "{" + strings.Trim(strings.Join(members, ","), ",") + "}"
}

// start sends a request. The params and meta are JSON object members, without the braces.
func (p *peer) start(method, params string, meta ...string) (int64, <-chan message) {
	id, reply, header := p.last.Add(1), make(chan message, 2), p.header.Clone()
	if p.revision == newRevision {
		meta = append(meta, `"io.modelcontextprotocol/protocolVersion":"`+newRevision+`","io.modelcontextprotocol/clientCapabilities":{}`)
		var named struct{ Name, URI string }
		_ = json.Unmarshal([]byte(join(params)), &named)
		header.Set("Mcp-Method", method)
		header.Set("Mcp-Name", named.Name+named.URI)
	}
	line := fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, join(params, `"_meta":`+join(meta...)))
	if p.stdio {
		p.replies.Store(id, reply)
		_, _ = fmt.Fprintln(p.input, line)
		return id, reply
	}
	answer := make(chan message, 1)
	p.replies.Store(id, answer)
	go func() {
		// The new revision sends some errors of the protocol with status 400.
		status := p.request(header, http.MethodPost, line)
		if status == http.StatusOK || status == http.StatusBadRequest {
			select {
			case m := <-answer:
				reply <- m
			case <-p.ctx.Done():
			}
		} else {
			reply <- message{status: status}
		}
	}()
	return id, reply
}

func (p *peer) roundTrip(method, params string, meta ...string) message {
	p.t.Helper()
	_, reply := p.start(method, params, meta...)
	return Receive(p.t, reply)
}

func (p *peer) notify(method, params string) {
	line := fmt.Sprintf(`{"jsonrpc":"2.0","method":%q,"params":%s}`, method, join(params))
	if p.stdio {
		_, _ = fmt.Fprintln(p.input, line)
	} else {
		Want(p.t, "202", p.status(http.MethodPost, line))
	}
}

// await returns the next notification with this method.
func (p *peer) await(method string) message {
	p.t.Helper()
	for {
		m := Receive(p.t, p.notifications)
		if m.Method == method {
			return m
		}
	}
}

// listen subscribes to changes of the tool list, and returns once the subscription is active.
func (p *peer) listen() {
	p.t.Helper()
	if p.revision == newRevision {
		p.start("subscriptions/listen", `"notifications":{"toolsListChanged":true}`)
		p.await("notifications/subscriptions/acknowledged")
	} else if !p.stdio {
		Want(p.t, "200", p.status(http.MethodGet, ""))
	}
}

// result is the result of a tool call.
type result struct {
	Content           []struct{ Type, Text, MIMEType, Data string }
	StructuredContent json.RawMessage
	IsError           bool
	Meta              struct {
		Decision  api.Decision `json:"doorsill/decision"`
		Intent    api.Intent   `json:"doorsill/intent"`
		Intents   []api.Intent `json:"doorsill/intents"`
		StateHash string       `json:"doorsill/state_hash"`
	} `json:"_meta"`

	t *testing.T
}

func decode[T any](t *testing.T, m message) (value T) {
	t.Helper()
	if err := json.Unmarshal(m.Result, &value); err != nil {
		t.Fatalf("no result, but status %d and error %+v", m.status, m.Error)
	}
	return value
}

func callParams(tool, args string) string { return fmt.Sprintf(`"name":%q,"arguments":%s`, tool, args) }

func (p *peer) result(m message) result {
	p.t.Helper()
	r := decode[result](p.t, m)
	r.t = p.t
	return r
}

func (p *peer) call(tool, args string, meta ...string) result {
	p.t.Helper()
	return p.result(p.roundTrip("tools/call", callParams(tool, args), meta...))
}

// text returns everything that a model is shown.
func (r result) text() (all string) {
	for _, c := range r.Content {
		all += strings.TrimSpace(c.Text+c.MIMEType+" "+c.Data) + "\n"
	}
	return all
}

// wantOutcome checks the decision, that isError agrees with it, and that the model is told each phrase.
func (r result) wantOutcome(outcome string, phrases ...string) result {
	r.t.Helper()
	Want(r.t, outcome, Outcome(r.Meta.Decision))
	return r.wantText(!strings.HasPrefix(outcome, "200"), phrases...)
}

func (r result) wantText(isError bool, phrases ...string) result {
	r.t.Helper()
	if r.IsError != isError || isError && r.StructuredContent != nil {
		r.t.Errorf("isError is %t, with structured content %q and the text:\n%s", r.IsError, r.StructuredContent, r.text())
	}
	for _, phrase := range phrases {
		if !strings.Contains(r.text(), phrase) {
			r.t.Errorf("the model is not told %q, but:\n%s", phrase, r.text())
		}
	}
	return r
}

func (r result) intent() string {
	r.t.Helper()
	if r.Meta.Decision.Intent == nil {
		r.t.Fatalf("there is no intent:\n%s", r.text())
	}
	return r.Meta.Decision.Intent.ID
}

// names returns the names or URIs that a list method returns, without the built-in tools.
func (p *peer) names(method string) (names []string) {
	p.t.Helper()
	type items []struct{ Name, URI, URITemplate string }
	list := decode[struct{ Tools, Prompts, Resources, ResourceTemplates items }](p.t, p.roundTrip(method, ``))
	for _, item := range append(list.Tools, list.Prompts...) {
		if !strings.HasPrefix(item.Name, "doorsill_") {
			names = append(names, item.Name)
		}
	}
	for _, item := range append(list.Resources, list.ResourceTemplates...) {
		names = append(names, item.URI+item.URITemplate)
	}
	return names
}
