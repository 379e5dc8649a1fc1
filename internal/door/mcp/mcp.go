// Package mcp is the door for MCP clients, over HTTP and over standard streams.
// It turns a call into a proposal and a decision into words for a model, and holds no rule.
package mcp

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
)

// DefaultHold is how long a call waits for a person. Clients give up after a minute.
const DefaultHold = 25 * time.Second

// Boundary is what one grant can ask of Doorsill, in this process or through [client.Agent].
type Boundary interface {
	Actions(context.Context) (api.Catalogue, error)
	ReadState(context.Context, api.StateQuery) (api.Snapshot, error)
	Propose(context.Context, api.Proposal, client.Options) (api.Decision, error)
	Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error)
	Cancel(ctx context.Context, id string) (api.Intent, error)
	Unresolved(context.Context, client.Page) (api.IntentPage, error)
}

// Options is what a door is made with.
type Options struct {
	Version string
	// Hold is how long a call waits for its intent to close.
	Hold time.Duration
	// Approve gives the command with which a person deals with an intent.
	Approve func(intent string) string
	// NeedsPerson is told of each new intent that waits for a person. It may be nil.
	NeedsPerson func(api.Intent)
	Log         *slog.Logger
}

// ApproveByID is the Approve of a server that many people use.
func ApproveByID(intent string) string { return "doorsill approve " + intent }

// Door is the MCP server of one grant.
type Door struct {
	Options
	boundary Boundary
	server   *sdk.Server

	refreshing sync.Mutex
	offer      atomic.Pointer[offer]
	// requests has the context of each HTTP request under way, by its [requestHeader].
	requests sync.Map
}

const instructions = `These tools are governed by Doorsill. A change may have to wait for a person's approval. ` +
	`Calling a tool again with the same arguments while it waits joins the first call, and sends nothing twice. ` +
	`When an outcome is unknown, do not work around it by other means: tell the user.`

// New makes the door of one grant.
func New(ctx context.Context, boundary Boundary, options Options) (*Door, error) {
	return newDoor(ctx, boundary, options, nil)
}

func newDoor(ctx context.Context, boundary Boundary, options Options, sessionID func() string) (*Door, error) {
	catalogue, err := boundary.Actions(ctx)
	if err != nil {
		return nil, err
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	d := &Door{Options: options, boundary: boundary}
	d.server = sdk.NewServer(&sdk.Implementation{Name: "doorsill", Version: options.Version}, &sdk.ServerOptions{
		Instructions: instructions, GetSessionID: sessionID, Capabilities: capabilities(catalogue),
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { *c = uncached },
	})
	d.server.AddReceivingMiddleware(d.route)
	d.addBuiltIns()
	d.offer.Store(new(offer))
	d.take(catalogue)
	return d, nil
}

// uncached is for every result, since each depends on the grant and on the moment.
var uncached = sdk.Cacheable{CacheScope: "private"}

func capabilities(catalogue api.Catalogue) *sdk.ServerCapabilities {
	answers := func(methods ...string) bool {
		return slices.ContainsFunc(catalogue.Actions, func(a api.Action) bool { return slices.Contains(methods, a.MCP.Method) })
	}
	can := &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}}
	if answers(api.ListResources, api.ListTemplates, api.ReadResource) {
		can.Resources = &sdk.ResourceCapabilities{}
	}
	if answers(api.ListPrompts, api.GetPrompt) {
		can.Prompts = &sdk.PromptCapabilities{}
	}
	if answers(api.Complete) {
		can.Completions = &sdk.CompletionCapabilities{}
	}
	return can
}

// Refresh takes up the present catalogue, and tells clients if their tools have changed.
func (d *Door) Refresh(ctx context.Context) error {
	d.refreshing.Lock()
	defer d.refreshing.Unlock()
	catalogue, err := d.boundary.Actions(ctx)
	if err == nil {
		d.take(catalogue)
	}
	return err
}

// route takes every request that rests on the catalogue. The SDK answers the rest.
func (d *Door) route(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (result sdk.Result, err error) {
		defer func() { // the SDK's goroutine is not net/http's, and a panic in it would end the process
			if p := recover(); p != nil {
				d.Log.Error("an MCP request failed", "method", method, "panic", p)
				result, err = nil, fmt.Errorf("%s failed inside Doorsill", method)
			}
		}()
		ctx, release := d.tie(ctx, request)
		defer release()
		switch call, isCall := request.(*sdk.CallToolRequest); {
		case isCall && builtIn(call.Params.Name) == nil:
			return d.call(ctx, call, call.Params.Name, call.Params.Arguments, ""), nil
		case method == "tools/list":
			if err := d.Refresh(ctx); err != nil {
				return nil, err
			}
		case relays[method] != nil:
			return relays[method](ctx, d, method, request.GetParams())
		}
		return next(ctx, method, request)
	}
}
