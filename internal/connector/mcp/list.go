package mcp

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
)

// Limits on a listing.
const (
	MaxPages = 1000
	MaxItems = 10_000
)

const (
	// maxListed is how many bytes of a list are read before no further page is asked for.
	maxListed = 16 << 20
	// recent is how old a list of tools may be when a read is checked against it.
	recent = 2 * time.Second

	unlisted = "its tools cannot be listed"
)

// listing reads every page of a list. It leaves out an item that cannot be read.
func (s *session) listing(ctx context.Context, method, field string) (items []any, t trip) {
	seen, size := map[string]bool{}, 0
	for params := (canon.Object{}); len(seen) < MaxPages && len(items) <= MaxItems && size <= maxListed; size += t.size {
		next := s.ask(ctx, method, params, nil)
		if said := next.said(); said != nil && said.Code == jsonrpc.CodeInvalidParams && params["cursor"] == "" {
			return append([]any{}, canon.Set(items)...), t // this server writes "no next page" as an empty cursor
		}
		t = next
		if t.err != nil {
			return nil, t
		}
		page, _ := t.result[field].([]any)
		for _, item := range page[:min(len(page), MaxItems+1)] {
			if item, err := plain(item); err == nil {
				items = append(items, item)
			}
		}
		if max(len(items), len(page)) > MaxItems {
			break
		}
		// An empty cursor is a cursor like any other. One that comes again can bring nothing new.
		cursor, more := t.result["nextCursor"].(string)
		if !more || seen[cursor] {
			return append([]any{}, canon.Set(items)...), t
		}
		seen[cursor], params = true, canon.Object{"cursor": cursor}
	}
	t.err = connector.SafeError(fmt.Sprintf("the server's list has more than %d pages, %d items or %d MiB", MaxPages, MaxItems, maxListed>>20))
	return nil, t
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

	turn  chan struct{} // guards the rest
	tools map[string]Tool
	began time.Time
	after int64 // the changes before it began
}

// list gives the tools by name. A server may change them without a word, so a list does not last.
func (s *session) list(ctx context.Context, fresh bool) (map[string]Tool, trip) {
	c, since := &s.tools, time.Now()
	if !fresh {
		since = since.Add(-recent)
	}
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, trip{err: ctx.Err()}
	}
	began, after := time.Now(), c.changes.Load()
	if c.began.After(since) && c.after == after {
		return c.tools, trip{}
	}
	items, t := s.listing(ctx, "tools/list", "tools")
	if t.said() != nil && s.can["tools"] == nil {
		return nil, trip{} // it has only resources or prompts
	} else if t.err == nil {
		c.tools, c.began, c.after = toolsOf(items, s.schemas), began, after
	}
	return c.tools, t
}

// toolsOf leaves out each name that has a malformed definition.
func toolsOf(items []any, schemas Schemas) map[string]Tool {
	tools, malformed := map[string]Tool{}, map[string]bool{"": true}
	for _, listed := range items {
		name, _ := mapping(listed)["name"].(string)
		tool := toolOf(mapping(listed), schemas)
		if other, twice := tools[name]; twice && other.Pin != tool.Pin { // either may be the one that runs, so both are pinned
			tool.Pin = canon.Digest("mcp-tool", []any{other.Pin, tool.Pin})
			tool.ListedPin = canon.Digest("mcp-tool", []any{other.ListedPin, tool.ListedPin})
		}
		tools[name] = tool
		malformed[name] = malformed[name] || json.Unmarshal(canon.Bytes(tool.Definition), new(sdk.Tool)) != nil
	}
	maps.DeleteFunc(tools, func(name string, _ Tool) bool { return malformed[name] })
	return tools
}

// define answers [connector.DefinitionsRequest] and [Describe].
func (s *session) define(ctx context.Context, request canon.Object) connector.Outcome {
	tools, t := s.list(ctx, request["fresh"] == true)
	if t.err != nil {
		return t.stopped(unlisted)
	}
	names, _ := request["define"].([]any)
	body := canon.Object{}
	for _, name := range names {
		if tool, is := tools[canon.Text(name)]; is {
			body[canon.Text(name)] = tool.digests(s.schemas)
		}
	}
	if request["describe"] != nil {
		body = mapping(canon.Value(Server{s.name, tools, s.can["resources"] != nil, s.can["prompts"] != nil, s.can["completions"] != nil}))
	}
	return trip{result: canon.Object{"ok": true, "body": body}}.outcome()
}
