// Package mcp is the kind of connector that calls an MCP server: a child process
// or a URL. It owns that server's life and the knowledge of how far a call got.
// It repeats no call of a tool, and knows nothing of what a tool does.
package mcp

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"regexp"
	"strings"
	"sync"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/yamlfile"
	"github.com/doorsill/doorsill/internal/connector"
)

// Name is the name of the kind.
const Name = "mcp"

// Options is what the connectors of one process are opened with.
type Options struct {
	// Environ is the environment of this process.
	Environ []string
	// Inherit starts children as the client that started us would have: in our
	// folder, with all of Environ but our own variables.
	Inherit bool
	// Roots gives the roots of that client, which children are then told. It may be nil.
	Roots RootsSource
	// Log gets what children print besides the protocol.
	Log *slog.Logger
}

// New makes the kind. Its connectors share one upstream for as long as their
// settings are equal, so that a reload restarts no child.
func New(options Options, schemas Schemas) *connector.Kind {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	p := &pool{Options: options, schemas: schemas, upstreams: map[string]*upstream{}, users: map[*upstream]map[*handle]bool{}}
	return &connector.Kind{
		Name:      Name,
		Fields:    []string{"tool", "method", "arguments", "pin"},
		Result:    map[string]string{"text": "string", "content": "list", "structured": "bool", "code": "int", "status": "int"},
		Stateful:  true,
		Open:      p.open,
		Secret:    secret,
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

var digests = regexp.MustCompile(`^sha256:[0-9a-f]{64}$`)

func checkCall(call *yamlfile.Node, read bool) {
	tool, method, pinned, arguments := call.Get("tool"), call.Get("method"), call.Get("pin"), call.Get("arguments")
	method.Choice(api.Methods()...)
	switch {
	case !method.Exists():
		call.RequireNonEmpty("tool", "name the tool to call").Literal()
	case tool.Exists() || pinned.Exists():
		method.Errorf("cannot stand beside tool or pin; keep one")
	case !read:
		method.Errorf("changes nothing; name a tool")
	}
	if pinned.Exists() && !digests.MatchString(pinned.Text()) {
		pinned.Errorf("must be the digest that doorsill import mcp wrote")
	}
	if text, _ := arguments.Scalar().(string); arguments.Exists() && !arguments.IsMap() && !strings.Contains(text, "${{") {
		arguments.Errorf("must be a mapping of names to values, or ${{ args }}")
	}
}

func pin(call *yamlfile.Node) (name, digest string) {
	name, _ = call.Get("tool").Scalar().(string)
	digest, _ = call.Get("pin").Scalar().(string)
	return name, digest
}

// pool has the upstreams that some connector uses.
type pool struct {
	Options
	schemas Schemas

	mu        sync.Mutex
	upstreams map[string]*upstream
	users     map[*upstream]map[*handle]bool
}

// handle is one opened connector. A call after Close starts its upstream again.
type handle struct {
	*pool
	key  string
	dial dialer
}

func (h *handle) Do(ctx context.Context, request canon.Object) connector.Outcome {
	return h.take().do(ctx, request)
}

func (h *handle) take() *upstream {
	h.mu.Lock()
	defer h.mu.Unlock()
	u := h.upstreams[h.key]
	if u == nil {
		u = newUpstream(h.dial, h.Roots, h.schemas)
		h.upstreams[h.key], h.users[u] = u, map[*handle]bool{}
	}
	h.users[u][h] = true
	return u
}

func (h *handle) Close() {
	h.mu.Lock()
	u := h.upstreams[h.key]
	delete(h.users[u], h)
	last := u != nil && len(h.users[u]) == 0
	if last {
		delete(h.upstreams, h.key)
		delete(h.users, u)
	}
	h.mu.Unlock()
	if last {
		u.close()
	}
}
