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

// These limit the size of a list.
const (
	maxPages = 1000
	maxItems = 10_000
)

const (
	// maxListBytes is the size of a list after which no further page is requested.
	maxListBytes = 16 << 20
	// toolCacheTTL is how long a list of tools may be used to check a pin, unless a fresh list is requested.
	toolCacheTTL = 2 * time.Second

	cannotListTools = "its tools cannot be listed"
)

// listAll reads every page of a list. It skips any item that is not a valid value.
func (s *session) listAll(ctx context.Context, method, field string) (items []any, t rpcResult) {
	seen, size := map[string]bool{}, 0
	params := canon.Object{}
	for len(seen) < maxPages && len(items) <= maxItems && size <= maxListBytes {
		next := s.roundTrip(ctx, method, params, nil)
		if rpcErr := next.serverError(); rpcErr != nil && rpcErr.Code == jsonrpc.CodeInvalidParams && params["cursor"] == "" {
			return canon.Set(items), t // this server writes "no next page" as an empty cursor
		}
		t = next
		if t.err != nil {
			return nil, t
		}
		page, _ := t.result[field].([]any)
		for _, item := range page[:min(len(page), maxItems+1)] {
			if item, err := toCanon(item); err == nil {
				items = append(items, item)
			}
		}
		if max(len(items), len(page)) > maxItems {
			break
		}
		// MCP treats an empty cursor like any other. A repeated cursor can return nothing new, so it ends the list.
		cursor, more := t.result["nextCursor"].(string)
		if !more || seen[cursor] {
			return canon.Set(items), t
		}
		seen[cursor] = true
		params = canon.Object{"cursor": cursor}
		size += t.size
	}
	t.err = connector.SafeError(fmt.Sprintf("the server's list has more than %d pages, %d items or %d MiB",
		maxPages, maxItems, maxListBytes>>20))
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

// Describe returns the request that reads everything that a server offers.
func Describe() canon.Object { return canon.Object{"describe": true, "fresh": true} }

// pick returns those of the given fields that are neither null nor "".
func pick(from canon.Object, keys ...string) canon.Object {
	picked := canon.Object{}
	for _, key := range keys {
		if value := from[key]; value != nil && value != "" {
			picked[key] = value
		}
	}
	return picked
}

// toolCache holds a session's most recent list of tools.
type toolCache struct {
	changes atomic.Int64 // counts the server's list_changed notifications

	lock        chan struct{} // guards the rest
	tools       map[string]Tool
	began       time.Time
	changesSeen int64 // the value of changes when the listing began
}

// listTools returns the tools by name. The cache expires quickly, because a server may change its tools without
// notifying us.
func (s *session) listTools(ctx context.Context, fresh bool) (map[string]Tool, rpcResult) {
	c, since := &s.tools, time.Now()
	if !fresh {
		since = since.Add(-toolCacheTTL)
	}
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, rpcResult{err: ctx.Err()}
	}
	began, after := time.Now(), c.changes.Load()
	if c.began.After(since) && c.changesSeen == after {
		return c.tools, rpcResult{}
	}
	items, t := s.listAll(ctx, "tools/list", "tools")
	if t.serverError() != nil && s.capabilities["tools"] == nil {
		return nil, rpcResult{} // it has only resources or prompts
	}
	if t.err == nil {
		c.tools, c.began, c.changesSeen = parseTools(items, s.schemas), began, after
	}
	return c.tools, t
}

// parseTools maps tool names to tools. It leaves out any name that has a malformed definition.
func parseTools(items []any, schemas Schemas) map[string]Tool {
	tools, malformed := map[string]Tool{}, map[string]bool{"": true}
	for _, listed := range items {
		name, _ := asObject(listed)["name"].(string)
		tool := parseTool(asObject(listed), schemas)
		if other, twice := tools[name]; twice && other.Pin != tool.Pin {
			// The server may run either definition, so the pin covers both.
			tool.Pin = canon.Digest("mcp-tool", []any{other.Pin, tool.Pin})
			tool.ListedPin = canon.Digest("mcp-tool", []any{other.ListedPin, tool.ListedPin})
		}
		tools[name] = tool
		if err := json.Unmarshal(canon.Bytes(tool.Definition), new(sdk.Tool)); err != nil {
			malformed[name] = true
		}
	}
	maps.DeleteFunc(tools, func(name string, _ Tool) bool { return malformed[name] })
	return tools
}

// define answers [connector.DefinitionsRequest] and [Describe].
func (s *session) define(ctx context.Context, request canon.Object) connector.Outcome {
	tools, t := s.listTools(ctx, request["fresh"] == true)
	if t.err != nil {
		return t.asPrerequisiteFailure(cannotListTools)
	}
	names, _ := request["define"].([]any)
	body := canon.Object{}
	for _, name := range names {
		if tool, is := tools[canon.Text(name)]; is {
			body[canon.Text(name)] = tool.digests(s.schemas)
		}
	}
	if request["describe"] != nil {
		body = asObject(canon.Value(Server{
			Name:      s.name,
			Tools:     tools,
			Resources: s.capabilities["resources"] != nil,
			Prompts:   s.capabilities["prompts"] != nil,
			Completes: s.capabilities["completions"] != nil,
		}))
	}
	return rpcResult{result: canon.Object{"ok": true, "body": body}}.outcome()
}
