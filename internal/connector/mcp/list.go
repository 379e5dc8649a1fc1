package mcp

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// Limits on a listing.
const (
	MaxPages = 1000
	MaxItems = 10_000
)

const (
	// recent is how old a list of tools may be when a read is checked against it.
	recent = 2 * time.Second
	// hung is how long a server with nothing else to do may leave lists unanswered before it is restarted.
	hung = 10 * time.Second
)

// listing reads every page of a list.
func listing(field string, page method) method {
	return func(s *sdk.ClientSession, ctx context.Context, _ canon.Object) (canon.Object, error) {
		items, seen := []any{}, map[string]bool{}
		for cursor := ""; !seen[cursor] && len(seen) < MaxPages && len(items) <= MaxItems; {
			seen[cursor] = true
			result, err := page(s, ctx, canon.Object{"cursor": cursor})
			if err != nil {
				return nil, err
			}
			body, _ := result["body"].(canon.Object)
			more, _ := body[field].([]any)
			items = append(items, more...)
			// A cursor that comes again can bring nothing new.
			if cursor, _ = body["nextCursor"].(string); seen[cursor] && len(items) <= MaxItems {
				return canon.Object{"ok": true, "body": canon.Object{field: canon.Set(items)}}, nil
			}
		}
		return nil, phrase(fmt.Sprintf("the server's list has more than %d pages or %d items", MaxPages, MaxItems))
	}
}

// Tool is a tool as a server defines it.
type Tool struct {
	// Definition has all of it that a model or a reviewer is shown.
	Definition canon.Object `json:"definition"`
	Pin        string       `json:"pin"`
}

// Server is the body of the answer to [Describe].
type Server struct {
	Name      string          `json:"name"`
	Tools     map[string]Tool `json:"tools"`
	Resources bool            `json:"resources"`
	Prompts   bool            `json:"prompts"`
	Completes bool            `json:"completes"`
}

// Describe is the read that gives all that a server offers.
func Describe() canon.Object { return canon.Object{"describe": true, "fresh": true} }

// toolOf names the fields itself, and leaves out what says nothing, so that a pin outlasts the SDK's spelling.
func toolOf(listed canon.Object) Tool {
	definition := pick(listed, "name", "title", "description", "inputSchema", "outputSchema")
	annotations, _ := listed["annotations"].(canon.Object)
	hints := pick(annotations, "title", "readOnlyHint", "idempotentHint", "destructiveHint", "openWorldHint")
	for hint, usual := range map[string]bool{"readOnlyHint": false, "idempotentHint": false, "destructiveHint": true, "openWorldHint": true} {
		if hints[hint] == usual {
			delete(hints, hint)
		}
	}
	if len(hints) > 0 {
		definition["annotations"] = hints
	}
	return Tool{definition, canon.Digest("mcp-tool", definition)}
}

func pick(from canon.Object, keys ...string) canon.Object {
	picked := canon.Object{}
	for _, key := range keys {
		if value := from[key]; value != nil && value != "" {
			picked[key] = value
		}
	}
	return picked
}

// catalogue is the tools of one session, as they were last listed.
type catalogue struct {
	changes atomic.Int64 // how often the server has said that they changed

	turn   chan struct{} // guards the rest
	tools  map[string]Tool
	began  time.Time
	after  int64         // the changes before it began
	waited time.Duration // for answers that never came, since the last that did
}

var listTools = listing("tools", typed((*sdk.ClientSession).ListTools))

// list gives the tools by name. A server may change them without a word, so a list does not last.
func (s *session) list(ctx context.Context, fresh bool) (map[string]Tool, error) {
	c, since := &s.tools, time.Now()
	if !fresh {
		since = since.Add(-recent)
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	began, after := time.Now(), c.changes.Load()
	if c.began.After(since) && c.after == after {
		return c.tools, nil
	}
	ctx, trip := track(ctx)
	result, err := listTools(s.ClientSession, ctx, nil)
	if s.review(trip, err); errors.Is(err, context.DeadlineExceeded) && s.calls.Load() == 1 {
		if c.waited += time.Since(began); c.waited >= hung {
			s.drop()
		}
	}
	if err != nil && said(err) != nil && s.InitializeResult().Capabilities != nil && s.InitializeResult().Capabilities.Tools == nil {
		return nil, nil // it has only resources or prompts
	} else if err != nil {
		return nil, phrase("its tools cannot be listed: " + trip.outcome(nil, err).Words())
	}
	c.tools, c.began, c.after, c.waited = map[string]Tool{}, began, after, 0
	for _, listed := range result["body"].(canon.Object)["tools"].([]any) {
		listed, _ := listed.(canon.Object)
		name, tool := canon.Text(listed["name"]), toolOf(listed)
		if other, twice := c.tools[name]; twice { // either may be the one that runs, so both are pinned
			tool.Pin = canon.Digest("mcp-tool", []any{other.Pin, tool.Pin})
		}
		c.tools[name] = tool
	}
	return c.tools, nil
}

// define answers [connector.Define] and [Describe].
func (s *session) define(ctx context.Context, request canon.Object) connector.Outcome {
	tools, err := s.list(ctx, request["fresh"] == true)
	if err != nil {
		return notSent(err)
	}
	names, _ := request["define"].([]any)
	body := canon.Object{}
	for _, name := range names {
		if tool, is := tools[canon.Text(name)]; is {
			body[canon.Text(name)] = tool.Pin
		}
	}
	if request["describe"] != nil {
		server, hello := Server{Tools: tools}, s.InitializeResult()
		if hello.ServerInfo != nil {
			server.Name = hello.ServerInfo.Name
		}
		if can := hello.Capabilities; can != nil {
			server.Resources, server.Prompts, server.Completes = can.Resources != nil, can.Prompts != nil, can.Completions != nil
		}
		body = canon.Value(server).(canon.Object)
	}
	return new(trip).outcome(canon.Object{"ok": true, "body": body}, nil)
}
