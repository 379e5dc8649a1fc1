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
	"github.com/doorsill/doorsill/internal/door/toolbox"
)

// DefaultHold is how long a call waits for a person. Clients give up after a minute.
const DefaultHold = 25 * time.Second

// Options is what a door is made with.
type Options struct {
	Version string
	// Hold is how long a call waits for its intent to close.
	Hold time.Duration
	// Approve gives the command with which a person deals with an intent.
	Approve func(intent string) string
	// Page gives the URL of an intent in the console, if that is known. The model reads it, so it must sign nobody in. It may be nil.
	Page func(intent string) string
	// NeedsPerson is told of each new intent that waits for a person. It may be nil.
	NeedsPerson func(api.Intent)
	// Roots follows the roots of the client, at a door that has only one. It may be nil.
	Roots *Roots
	Log   *slog.Logger
}

// Voice speaks to a model as these options say.
func (o Options) Voice() toolbox.Voice { return toolbox.Voice{Approve: o.Approve, Page: o.Page} }

// ApproveByID is the Approve of a server that many people use.
func ApproveByID(intent string) string { return "doorsill approve " + intent }

// Door is the MCP server of one grant.
type Door struct {
	Options
	boundary toolbox.Boundary
	server   *sdk.Server

	refreshing sync.Mutex
	offer      atomic.Pointer[offer]
	// requests has the context of each HTTP request under way, by its [requestHeader].
	requests sync.Map
	// calls is a set of [*tied].
	calls sync.Map
}

const instructions = `These tools are governed by Doorsill. A change may have to wait for a person's approval. ` +
	`Calling a tool again with the same arguments while it waits joins the first call, and sends nothing twice. ` +
	`When an outcome is unknown, do not work around it by other means: tell the user.`

// New makes the door of one grant.
func New(ctx context.Context, boundary toolbox.Boundary, options Options) (*Door, error) {
	return newDoor(ctx, boundary, options, nil)
}

func newDoor(ctx context.Context, boundary toolbox.Boundary, options Options, sessionID func() string) (*Door, error) {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	d := &Door{Options: options, boundary: boundary}
	d.server = sdk.NewServer(&sdk.Implementation{Name: "doorsill", Version: options.Version}, &sdk.ServerOptions{
		Instructions: instructions, GetSessionID: sessionID, Capabilities: new(offer).capabilities(),
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { *c = uncached },
	})
	d.server.AddReceivingMiddleware(d.route)
	if options.Roots != nil {
		d.server.AddReceivingMiddleware(options.Roots.middleware)
	}
	for _, t := range toolbox.BuiltIns() {
		if t.Name != toolbox.ReadCase { // that one comes and goes with the catalogue
			d.addBuiltIn(t)
		}
	}
	d.offer.Store(new(offer))
	if err := d.Refresh(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// uncached is for every result, since each depends on the grant and on the moment.
var uncached = sdk.Cacheable{CacheScope: "private"}

func (o *offer) capabilities() *sdk.ServerCapabilities {
	answers := func(methods ...string) bool {
		return slices.ContainsFunc(methods, func(method string) bool { return o.Methods[method] != nil })
	}
	can := &sdk.ServerCapabilities{Tools: &sdk.ToolCapabilities{ListChanged: true}}
	if o.Cases || answers(api.ListResources, api.ListTemplates, api.ReadResource) {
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

// announce greets a client with what the catalogue offers now. The SDK knows only what it did at first.
func (d *Door) announce(result sdk.Result) {
	switch greeting := result.(type) {
	case *sdk.InitializeResult:
		greeting.Capabilities = d.offer.Load().capabilities()
	case *sdk.DiscoverResult:
		greeting.Capabilities = d.offer.Load().capabilities()
	}
}

// Refresh takes up the present catalogue, and tells clients if their tools have changed.
func (d *Door) Refresh(ctx context.Context) error {
	d.refreshing.Lock()
	defer d.refreshing.Unlock()
	catalogue, err := d.boundary.Actions(ctx)
	err = cmp.Or(err, ctx.Err())
	if err == nil { // a catalogue that was cut short withholds nothing
		d.take(catalogue)
	}
	return err
}

// survive turns a panic into an error. Our goroutines are not net/http's, and a panic in one would end the process.
func (d *Door) survive(what string, err *error) {
	if p := recover(); p != nil {
		d.Log.Error("an MCP request failed", "request", what, "panic", p)
		*err = internal(fmt.Errorf("%s failed inside Doorsill", what))
	}
}

// route takes every request that rests on the catalogue. The SDK answers the rest.
func (d *Door) route(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (result sdk.Result, err error) {
		defer d.survive(method, &err)
		trimGreeting(request)
		ctx = traced(d.tie(ctx, request), request)
		switch call, isCall := request.(*sdk.CallToolRequest); {
		case isCall && toolbox.BuiltInNamed(call.Params.Name) == nil:
			return d.call(ctx, call, call.Params.Name, call.Params.Arguments, ""), nil
		case method == "tools/list":
			if err := d.Refresh(ctx); err != nil {
				return nil, internal(err)
			}
		case relays[method] != nil:
			return relays[method](ctx, d, method, request.GetParams())
		}
		result, err = next(ctx, method, request)
		if err == nil {
			d.announce(result)
		}
		return result, err
	}
}
