// Package mcp serves a grant's actions to MCP clients, over Streamable HTTP and over stdio. It turns a tool call into a
// proposal, and the decision into a tool result. It makes no decisions itself.
//
// [Door] is the MCP server of one grant, and [Handler] keeps one for each grant that connects over HTTP. To follow a
// tool call, start with Door.route and Door.call.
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

// DefaultHold is the default of [Options.Hold]. It is well under the minute after which clients time out.
const DefaultHold = 25 * time.Second

// Options configures a [Door].
type Options struct {
	Version string
	// Hold is how long a call waits for its intent to close, including any wait for approval.
	Hold time.Duration
	// Approve returns the command with which a person approves or resolves an intent.
	Approve func(intent string) string
	// Page returns the URL of an intent in the console, or "" if it is not known. The model reads it, so it must not be
	// a sign-in link. Page may be nil.
	Page func(intent string) string
	// NeedsPerson is called for each new intent that awaits approval or is escalated. It may be nil.
	NeedsPerson func(api.Intent)
	// Roots tracks the client's filesystem roots. Set it only for a door with a single client. It may be nil.
	Roots *Roots
	Log   *slog.Logger
}

// Formatter returns the formatter that uses these options.
func (o Options) Formatter() toolbox.Formatter {
	return toolbox.Formatter{Approve: o.Approve, Page: o.Page}
}

// ApproveByID is the [Options.Approve] of a shared server, where the command must name the intent.
func ApproveByID(intent string) string { return "doorsill approve " + intent }

// Door is the MCP server of one grant.
type Door struct {
	Options
	backend toolbox.Backend
	server  *sdk.Server

	refreshing sync.Mutex
	offer      atomic.Pointer[offer]
	// requests maps the value of [requestHeader] to the context of each HTTP request in progress.
	requests sync.Map
	// calls is the set of [*pendingCall] values.
	calls sync.Map
}

const instructions = `These tools are governed by Doorsill. A change may have to wait for a person's approval. ` +
	`Calling a tool again with the same arguments while it waits joins the first call, and sends nothing twice. ` +
	`When an outcome is unknown, do not work around it by other means: tell the user.`

// New returns the MCP server of one grant, with its current catalogue loaded.
func New(ctx context.Context, backend toolbox.Backend, options Options) (*Door, error) {
	return newDoor(ctx, backend, options, nil)
}

func newDoor(ctx context.Context, backend toolbox.Backend, options Options, sessionID func() string) (*Door, error) {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	d := &Door{Options: options, backend: backend}
	d.server = sdk.NewServer(&sdk.Implementation{Name: "doorsill", Version: options.Version}, &sdk.ServerOptions{
		Instructions: instructions, GetSessionID: sessionID, Capabilities: new(offer).capabilities(),
		SetCacheable: func(_ context.Context, _ sdk.Request, c *sdk.Cacheable) { *c = uncached },
	})
	d.server.AddReceivingMiddleware(d.route)
	if options.Roots != nil {
		d.server.AddReceivingMiddleware(options.Roots.middleware)
	}
	for _, t := range toolbox.BuiltIns() {
		if t.Name != toolbox.ReadCase { // setCatalogue adds that tool only if the catalogue has cases
			d.addBuiltIn(t)
		}
	}
	d.offer.Store(new(offer))
	if err := d.Refresh(ctx); err != nil {
		return nil, err
	}
	return d, nil
}

// uncached forbids caching. Every result depends on the grant, and may change at any time.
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

// setCapabilities puts the current catalogue's capabilities in the reply to a handshake. The SDK knows only those that
// it was created with.
func (d *Door) setCapabilities(result sdk.Result) {
	switch handshake := result.(type) {
	case *sdk.InitializeResult:
		handshake.Capabilities = d.offer.Load().capabilities()
	case *sdk.DiscoverResult:
		handshake.Capabilities = d.offer.Load().capabilities()
	}
}

// Refresh reloads the catalogue, and notifies clients if their tools have changed.
func (d *Door) Refresh(ctx context.Context) error {
	d.refreshing.Lock()
	defer d.refreshing.Unlock()
	catalogue, err := d.backend.Actions(ctx)
	err = cmp.Or(err, ctx.Err())
	if err == nil { // a catalogue whose request was cancelled may list actions that should be withheld
		d.setCatalogue(catalogue)
	}
	return err
}

// recoverPanic turns a panic into an error, and must be deferred. These goroutines are not started by net/http, so a
// panic would otherwise end the process.
func (d *Door) recoverPanic(what string, err *error) {
	if p := recover(); p != nil {
		d.Log.Error("an MCP request failed", "request", what, "panic", p)
		*err = internalError(fmt.Errorf("%s failed inside Doorsill", what))
	}
}

// route is middleware that handles every request that depends on the catalogue. The SDK answers the rest.
func (d *Door) route(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (result sdk.Result, err error) {
		defer d.recoverPanic(method, &err)
		trimInitialize(request)
		ctx = withTrace(d.bindToRequest(ctx, request), request)
		switch call, isCall := request.(*sdk.CallToolRequest); {
		case isCall && toolbox.BuiltInNamed(call.Params.Name) == nil:
			return d.call(ctx, call, call.Params.Name, call.Params.Arguments, ""), nil
		case method == "tools/list":
			if err := d.Refresh(ctx); err != nil {
				return nil, internalError(err)
			}
		case relays[method] != nil:
			return relays[method](ctx, d, method, request.GetParams())
		}
		result, err = next(ctx, method, request)
		if err == nil {
			d.setCapabilities(result)
		}
		return result, err
	}
}
