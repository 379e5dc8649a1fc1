package mcp

import (
	"context"
	"crypto/rand"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/toolbox"
	"github.com/doorsill/doorsill/internal/release/identity"
)

const (
	// MaxGrants limits how many grants have their sessions kept. Beyond it, an idle grant is evicted.
	MaxGrants = 256
	// MaxSessions limits the sessions of one grant. Beyond it, the oldest is closed.
	MaxSessions = 64

	// sessionless is the first protocol revision that has no sessions.
	sessionless   = "2026-07-28"
	sessionHeader = "Mcp-Session-Id"
	// requestHeader carries a random id through the SDK, which links a call to its HTTP request.
	requestHeader = "Doorsill-Request"
)

// Handler serves MCP over Streamable HTTP for every grant.
type Handler struct {
	Options

	mu     sync.Mutex
	doors  map[string]*grantDoor
	closed atomic.Bool
}

// grantDoor is the door of one grant, with its HTTP sessions.
type grantDoor struct {
	*Door
	// limitKey is the key under which the grant is rate limited. Grants with the same root share it.
	limitKey string
	// sessionPrefix starts the id of every session that this door created.
	sessionPrefix       string
	stateful, stateless http.Handler
	release             atomic.Pointer[any]
	lastUsed            time.Time
}

// Serve answers one request of a grant's agent. The release is any comparable value that identifies the grant's current
// release. When it changes, the catalogue is reloaded.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, grant string, release any, backend toolbox.Backend) error {
	if origin := r.Header.Get("Origin"); origin != "" && !isLocal(origin) {
		return door.Problem(http.StatusForbidden, "this door accepts browser requests only from pages on localhost")
	}
	if err := chargeBatch(r); err != nil {
		return err
	}
	v, err := h.doorFor(r.Context(), grant, release, backend)
	if err != nil {
		return err
	}
	if h.closed.Load() {
		return door.Problem(http.StatusServiceUnavailable, "the server is stopping; this request was not processed")
	}
	id := rand.Text()
	r.Header.Set(requestHeader, id)
	v.requests.Store(id, r.Context())
	defer v.requests.Delete(id)
	session := r.Header.Get(sessionHeader)
	if session != "" {
		v.cancelAbandoned(r, session)
	}
	// A call needs no session state. So a session that another replica created, or this server before a restart, is
	// still served, only without notifications.
	if r.Header.Get("Mcp-Protocol-Version") >= sessionless || session != "" && !strings.HasPrefix(session, v.sessionPrefix) {
		v.stateless.ServeHTTP(w, r)
		return nil
	}
	v.stateful.ServeHTTP(w, r)
	if session == "" {
		v.closeSessions(h.sessionLimit(v))
	}
	return nil
}

func isLocal(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && identity.IsLoopback(u)
}

// doorFor returns the door of a grant, and creates it if necessary.
func (h *Handler) doorFor(ctx context.Context, grant string, release any, backend toolbox.Backend) (*grantDoor, error) {
	h.mu.Lock()
	v := h.doors[grant]
	if v != nil {
		v.lastUsed = time.Now()
	}
	h.mu.Unlock()
	if v != nil {
		return v, v.refreshIfChanged(ctx, release)
	}
	v = &grantDoor{limitKey: ratelimit.CallerName(ctx), sessionPrefix: rand.Text()[:12] + "-", lastUsed: time.Now()}
	v.release.Store(&release)
	var err error
	v.Door, err = newDoor(ctx, backend, h.Options, func() string { return v.sessionPrefix + rand.Text() })
	if err != nil {
		return nil, err
	}
	// Turn off the SDK's check of the Host header. Every request already has a token, which a DNS rebinding page lacks,
	// and the check would reject a proxy on this machine.
	server := func(*http.Request) *sdk.Server { return v.server }
	v.stateful = sdk.NewStreamableHTTPHandler(server, &sdk.StreamableHTTPOptions{DisableLocalhostProtection: true})
	v.stateless = sdk.NewStreamableHTTPHandler(server, &sdk.StreamableHTTPOptions{DisableLocalhostProtection: true, Stateless: true})
	return h.add(grant, v), nil
}

// refreshIfChanged reloads the catalogue, unless it was loaded for this release.
func (v *grantDoor) refreshIfChanged(ctx context.Context, release any) (err error) {
	if *v.release.Load() != release {
		err = v.Refresh(ctx)
		if err == nil {
			v.release.Store(&release)
		}
	}
	return err
}

// add stores a grant's door, unless a concurrent request has stored one first, and returns the stored door.
func (h *Handler) add(grant string, v *grantDoor) *grantDoor {
	h.mu.Lock()
	defer h.mu.Unlock()
	if existing := h.doors[grant]; existing != nil {
		return existing
	}
	if h.doors == nil {
		h.doors = map[string]*grantDoor{}
	}
	h.doors[grant] = v
	if len(h.doors) > MaxGrants {
		idlest := h.idlest()
		h.doors[idlest].closeSessions(0)
		delete(h.doors, idlest)
	}
	return v
}

func (h *Handler) each(visit func(*grantDoor)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, v := range h.doors {
		visit(v)
	}
}

// Refresh notifies connected clients of any change to their tools.
func (h *Handler) Refresh(ctx context.Context) {
	h.each(func(v *grantDoor) {
		if len(slices.Collect(v.server.Sessions())) > 0 {
			go v.Refresh(ctx) //nolint:errcheck // the next request retries
		}
	})
}

// Close ends every session. Their open streams would otherwise block the server's shutdown.
func (h *Handler) Close() {
	h.closed.Store(true)
	h.each(func(v *grantDoor) { v.closeSessions(0) })
}
