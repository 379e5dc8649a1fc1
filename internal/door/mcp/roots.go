package mcp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
)

// listRootsTimeout is how long a client has to answer roots/list.
const listRootsTimeout = 10 * time.Second

// rootsRequest is the key of the door's roots request in the inputRequests of a result.
const rootsRequest = "doorsill-roots"

// Roots tracks the filesystem roots of a door's only client. No tool, resource or prompt is served until they are
// known.
type Roots struct {
	// Known is called with the client's first answer, before any request is served.
	Known func(ctx context.Context, roots json.RawMessage) error

	mu          sync.Mutex
	list        json.RawMessage
	usable      json.RawMessage // the last list that named a folder which exists
	err         error           // why the list cannot be used
	initialized bool            // Known has succeeded
}

// List returns the roots/list results to give an upstream server, in order, or nil if the client has no roots. The last
// result is the current one. List blocks while the client is being asked.
//
// A server may keep its earlier roots when a list names no existing folder. So such a list is preceded by the last list
// that did name one.
func (r *Roots) List() ([]json.RawMessage, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	switch {
	case r.list == nil:
		return nil, r.err
	case r.usable == nil || bytes.Equal(r.usable, r.list):
		return []json.RawMessage{r.list}, r.err
	}
	return []json.RawMessage{r.usable, r.list}, r.err
}

func isFolder(r *root) bool {
	if r == nil {
		return false
	}
	uri, err := url.Parse(r.URI)
	if err != nil || uri.Scheme != "file" {
		return false
	}
	path := uri.Path
	if bare := strings.TrimPrefix(path, "/"); filepath.VolumeName(bare) != "" { // as in /C:/work
		path = bare
	}
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// update stores the roots that ask returns. If the client answers with a JSON-RPC error, its previous roots stay.
func (r *Roots) update(ctx context.Context, ask func() (*listRootsResult, error)) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	result, err := ask()
	if err != nil && !errors.As(err, new(*jsonrpc.Error)) {
		r.err = fmt.Errorf("the client did not list its roots: %w", err)
		return r.err
	}
	if result != nil {
		r.list, _ = json.Marshal(listRootsResult{Roots: append([]*root{}, result.Roots...)}) // cannot fail, because it was decoded from JSON
		if slices.ContainsFunc(result.Roots, isFolder) {
			r.usable = r.list
		}
	}
	r.err = nil
	if r.initialized {
		return nil
	}
	err = r.Known(ctx, r.list)
	r.initialized = err == nil
	return err
}

func (r *Roots) current() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.initialized && r.err == nil
}

// The protocol has deprecated roots, but servers still limit their access by them.
type (
	root            = sdk.Root            //nolint:staticcheck // see above
	listRootsParams = sdk.ListRootsParams //nolint:staticcheck // see above
	listRootsResult = sdk.ListRootsResult //nolint:staticcheck // see above
)

// clientRequest is the information about the client that every request carries.
type clientRequest interface {
	ProtocolVersion() string
	ClientCapabilities() *sdk.ClientCapabilities
}

// middleware keeps the roots up to date. The SDK handles a notification before any request that follows it.
func (r *Roots) middleware(next sdk.MethodHandler) sdk.MethodHandler {
	return func(ctx context.Context, method string, request sdk.Request) (sdk.Result, error) {
		switch method {
		case "notifications/initialized", "notifications/roots/list_changed":
			result, err := next(ctx, method, request)
			_ = r.ask(ctx, request) // the next call asks again, and reports the error
			return result, err
		case "tools/call", "resources/read", "prompts/get":
			needsInput, err := r.beforeCall(ctx, request)
			if needsInput != nil || err != nil {
				return needsInput, err
			}
		}
		return next(ctx, method, request)
	}
}

func hasRoots(request sdk.Request) bool {
	can := request.(clientRequest).ClientCapabilities()
	return can != nil && can.RootsV2 != nil //nolint:staticcheck // servers still use roots
}

// ask sends roots/list. Only the protocol revisions that have sessions allow a server to send it.
func (r *Roots) ask(ctx context.Context, request sdk.Request) error {
	return r.update(ctx, func() (*listRootsResult, error) {
		if !hasRoots(request) {
			return nil, nil
		}
		ctx, cancel := context.WithTimeout(ctx, listRootsTimeout)
		defer cancel()
		return request.GetSession().(*sdk.ServerSession).ListRoots(ctx, nil) //nolint:staticcheck // servers still use roots
	})
}

// beforeCall makes sure that the roots are known. It returns a result if the client must repeat the call with its
// roots, which a client without sessions must do for every call.
func (r *Roots) beforeCall(ctx context.Context, request sdk.Request) (sdk.Result, error) {
	if request.(clientRequest).ProtocolVersion() < sessionless || !hasRoots(request) {
		if r.current() {
			return nil, nil
		}
		return nil, r.ask(ctx, request)
	}
	var responses sdk.InputResponseMap
	var needsInput sdk.Result
	requests := sdk.InputRequestMap{rootsRequest: &listRootsParams{}}
	switch params := request.GetParams().(type) {
	case *sdk.CallToolParamsRaw:
		responses, needsInput = params.InputResponses, &sdk.CallToolResult{InputRequests: requests}
	case *sdk.ReadResourceParams:
		responses, needsInput = params.InputResponses, &sdk.ReadResourceResult{InputRequests: requests}
	case *sdk.GetPromptParams:
		responses, needsInput = params.InputResponses, &sdk.GetPromptResult{InputRequests: requests}
	}
	result, given := responses[rootsRequest].(*listRootsResult)
	if !given {
		return needsInput, nil
	}
	return nil, r.update(ctx, func() (*listRootsResult, error) { return result, nil })
}
