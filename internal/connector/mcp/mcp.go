// Package mcp implements the kind of connector that calls an MCP server, either a child process or a URL. It starts,
// restarts and stops the server, and determines how far each call got. It never retries a tool call that may have been
// sent, and does not know what any tool does.
//
// A call goes from handle.Do to an upstream (one server), its current session, and that session's transport (stdio.go
// or remote.go). Start with upstream.do. Tool definitions are pinned in pin.go.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"sync"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// Name is the name of the kind.
const Name = "mcp"

// Options configures all the mcp connectors of one process.
type Options struct {
	// Environ is the environment of this process.
	Environ []string
	// Inherit starts children as the client that started Doorsill would have: in our working directory, and with all of
	// Environ except the DOORSILL_ variables.
	Inherit bool
	// Roots returns that client's roots, which are passed on to children. It may be nil.
	Roots RootsSource
	// Log receives whatever children print that is not an MCP message.
	Log *slog.Logger
}

// New returns the mcp kind of connector. Connectors with equal settings share one server, so that reloading a release
// does not restart a child.
func New(options Options, schemas Schemas) *connector.Kind {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	p := &pool{Options: options, schemas: schemas, upstreams: map[string]*upstream{}}
	return &connector.Kind{
		Name:      Name,
		Fields:    []string{"tool", "method", "arguments", "pin"},
		Result:    map[string]string{"text": "string", "content": "list", "structured": "bool", "code": "int", "status": "int"},
		Stateful:  true,
		Open:      p.open,
		Secret:    isSecret,
		Public:    isPath,
		CheckCall: checkCall,
		Pin:       pin,
		CheckRequest: func(request canon.Object) error {
			if _, is := request["arguments"].(canon.Object); !is && request["arguments"] != nil {
				return errors.New("arguments: must be a mapping of names to values")
			}
			return nil
		},
	}
}

var pinPattern = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func checkCall(call *yamlfile.Node, read bool) {
	tool, method, pinned, arguments := call.Get("tool"), call.Get("method"), call.Get("pin"), call.Get("arguments")
	method.Choice(api.Methods()...)
	switch {
	case !method.Exists():
		call.RequireNonEmpty("tool", "name the tool to call").Literal()
	case tool.Exists() || pinned.Exists():
		method.Errorf("cannot be used together with tool or pin; keep one")
	case !read:
		method.Errorf("changes nothing; name a tool")
	}
	if pinned.Exists() && !pinPattern.MatchString(pinned.Text()) {
		pinned.Errorf("must be the digest that doorsill import mcp wrote")
	}
	if arguments.Exists() && !arguments.IsMap() && !arguments.HasTemplate() {
		arguments.Errorf("must be a mapping of names to values, or ${{ args }}")
	}
}

func pin(call *yamlfile.Node) (name, digest string) {
	name, _ = call.Get("tool").Scalar().(string)
	digest, _ = call.Get("pin").Scalar().(string)
	return name, digest
}

// pool holds the upstreams that are in use, by a digest of their settings.
type pool struct {
	Options
	schemas Schemas

	mu        sync.Mutex
	upstreams map[string]*upstream
}

// handle is one opened connector. A call after Close restarts its upstream.
type handle struct {
	*pool
	key  string
	dial dialer
}

func (h *handle) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return h.acquire().do(ctx, request)
}

// acquire returns the handle's upstream, creating it if needed, and registers the handle as a user.
func (h *handle) acquire() *upstream {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := h.upstreams[h.key]
	if u == nil {
		u = &upstream{dial: h.dial, roots: h.Roots, schemas: h.schemas, users: map[*handle]bool{}}
		u.ctx, u.cancel = context.WithCancel(context.Background())
		h.upstreams[h.key] = u
	}
	u.users[h] = true
	return u
}

func (h *handle) Close() {
	unused := h.release()
	if unused != nil {
		unused.close()
	}
}

// release unregisters the handle. If it was the last user, it removes the upstream from the pool and returns it.
func (h *handle) release() *upstream {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := h.upstreams[h.key]
	if u == nil {
		return nil
	}
	delete(u.users, h)
	if len(u.users) > 0 {
		return nil
	}
	delete(h.upstreams, h.key)
	return u
}
