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
	// MaxGrants is how many grants have their sessions kept.
	MaxGrants = 256
	// MaxSessions is how many sessions each of those has.
	MaxSessions = 64

	sessionless   = "2026-07-28"
	sessionHeader = "Mcp-Session-Id"
	requestHeader = "Doorsill-Request"
)

// Handler is the door over Streamable HTTP, for every grant.
type Handler struct {
	Options

	mu     sync.Mutex
	doors  map[string]*visited
	closed atomic.Bool
}

// visited is the door of one grant, with its sessions.
type visited struct {
	*Door
	// account is the name under which the grant's requests are counted.
	account string
	// mark starts the ids of its sessions.
	mark                string
	stateful, stateless http.Handler
	release             atomic.Pointer[any]
	used                time.Time
}

// Serve answers a request of a grant's agent. Release stands for what the catalogue was made from.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, grant string, release any, boundary toolbox.Boundary) error {
	if origin := r.Header.Get("Origin"); origin != "" && !isLocal(origin) {
		return door.Problem(http.StatusForbidden, "a web page of another machine may not use this door")
	}
	if err := chargeBatch(r); err != nil {
		return err
	}
	v, err := h.door(r.Context(), grant, release, boundary)
	if err != nil {
		return err
	} else if h.closed.Load() {
		return door.Problem(http.StatusServiceUnavailable, "the server is stopping; this request was not looked at")
	}
	id := rand.Text()
	r.Header.Set(requestHeader, id)
	v.requests.Store(id, r.Context())
	defer v.requests.Delete(id)
	session := r.Header.Get(sessionHeader)
	if session != "" {
		v.abandon(r, session)
	}
	// A session holds nothing that a call needs. So one that another replica or an
	// earlier start began is served all the same, without its notifications.
	if r.Header.Get("Mcp-Protocol-Version") >= sessionless || session != "" && !strings.HasPrefix(session, v.mark) {
		v.stateless.ServeHTTP(w, r)
		return nil
	}
	v.stateful.ServeHTTP(w, r)
	if session == "" {
		v.closeSessions(h.sessionsOf(v))
	}
	return nil
}

func isLocal(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && identity.IsLoopback(u)
}

func (h *Handler) door(ctx context.Context, grant string, release any, boundary toolbox.Boundary) (*visited, error) {
	h.mu.Lock()
	v := h.doors[grant]
	if v != nil {
		v.used = time.Now()
	}
	h.mu.Unlock()
	if v != nil {
		return v, v.takeUp(ctx, release)
	}
	v = &visited{account: ratelimit.CallerName(ctx), mark: rand.Text()[:12] + "-", used: time.Now()}
	v.release.Store(&release)
	var err error
	if v.Door, err = newDoor(ctx, boundary, h.Options, func() string { return v.mark + rand.Text() }); err != nil {
		return nil, err
	}
	// Every request has shown a token, which a page that rebinds a name does not have. The
	// SDK's check of Host would add nothing to that, and would shut out a proxy on this machine.
	server := func(*http.Request) *sdk.Server { return v.server }
	v.stateful = sdk.NewStreamableHTTPHandler(server, &sdk.StreamableHTTPOptions{DisableLocalhostProtection: true})
	v.stateless = sdk.NewStreamableHTTPHandler(server, &sdk.StreamableHTTPOptions{DisableLocalhostProtection: true, Stateless: true})
	return h.keep(grant, v), nil
}

// takeUp refreshes the catalogue, unless it was made from this release.
func (v *visited) takeUp(ctx context.Context, release any) (err error) {
	if *v.release.Load() != release {
		err = v.Refresh(ctx)
		if err == nil {
			v.release.Store(&release)
		}
	}
	return err
}

func (h *Handler) keep(grant string, v *visited) *visited {
	h.mu.Lock()
	defer h.mu.Unlock()
	if quicker := h.doors[grant]; quicker != nil {
		return quicker
	}
	if h.doors == nil {
		h.doors = map[string]*visited{}
	}
	h.doors[grant] = v
	if len(h.doors) > MaxGrants {
		idlest := h.idlest()
		h.doors[idlest].closeSessions(0)
		delete(h.doors, idlest)
	}
	return v
}

func (h *Handler) each(visit func(*visited)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, v := range h.doors {
		visit(v)
	}
}

// Refresh tells the clients that are connected of any change to their tools.
func (h *Handler) Refresh(ctx context.Context) {
	h.each(func(v *visited) {
		if len(slices.Collect(v.server.Sessions())) > 0 {
			go v.Refresh(ctx) //nolint:errcheck // the next request tries again
		}
	})
}

// Close ends every session, whose streams would keep a server from stopping.
func (h *Handler) Close() {
	h.closed.Store(true)
	h.each(func(v *visited) { v.closeSessions(0) })
}
