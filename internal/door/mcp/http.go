package mcp

import (
	"context"
	"crypto/rand"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/doorsill/doorsill/api"
)

const (
	// MaxGrants is how many grants have their sessions kept, and MaxSessions how many each of those has.
	MaxGrants   = 256
	MaxSessions = 64

	sessionless   = "2026-07-28"
	sessionHeader = "Mcp-Session-Id"
	requestHeader = "Doorsill-Request"
)

// Handler is the door over Streamable HTTP, for every grant.
type Handler struct {
	Options

	mu    sync.Mutex
	doors map[string]*visited
}

// visited is the door of one grant, with its sessions.
type visited struct {
	*Door
	// mark starts the ids of its sessions.
	mark                string
	stateful, stateless http.Handler
	release             any
	used                time.Time
}

// Serve answers a request of a grant's agent. Release stands for what the catalogue was made from.
func (h *Handler) Serve(w http.ResponseWriter, r *http.Request, grant string, release any, boundary Boundary) error {
	if origin := r.Header.Get("Origin"); origin != "" && !isLocal(origin) {
		return &api.Problem{Title: "Forbidden", Status: http.StatusForbidden, Detail: "a web page of another machine may not use this door"}
	}
	v, err := h.door(r.Context(), grant, release, boundary)
	if err != nil {
		return err
	}
	id := rand.Text()
	r.Header.Set(requestHeader, id)
	v.requests.Store(id, r.Context())
	defer v.requests.Delete(id)
	// A session holds nothing that a call needs. So one that another replica or an
	// earlier start began is served all the same, without its notifications.
	session := r.Header.Get(sessionHeader)
	if r.Header.Get("Mcp-Protocol-Version") >= sessionless || session != "" && !strings.HasPrefix(session, v.mark) {
		v.stateless.ServeHTTP(w, r)
		return nil
	}
	if session == "" {
		v.closeSessions(MaxSessions - 1)
	}
	v.stateful.ServeHTTP(w, r)
	return nil
}

func isLocal(origin string) bool {
	u, err := url.Parse(origin)
	return err == nil && (u.Hostname() == "localhost" || net.ParseIP(u.Hostname()).IsLoopback())
}

func (h *Handler) door(ctx context.Context, grant string, release any, boundary Boundary) (*visited, error) {
	h.mu.Lock()
	v := h.doors[grant]
	stale := v != nil && v.release != release
	if v != nil {
		v.used, v.release = time.Now(), release
	}
	h.mu.Unlock()
	if stale {
		return v, v.Refresh(ctx)
	} else if v != nil {
		return v, nil
	}
	v = &visited{mark: rand.Text()[:12] + "-", release: release, used: time.Now()}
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

func (h *Handler) keep(grant string, v *visited) *visited {
	h.mu.Lock()
	defer h.mu.Unlock()
	if quicker := h.doors[grant]; quicker != nil {
		return quicker
	}
	if h.doors == nil {
		h.doors = map[string]*visited{}
	}
	if h.doors[grant] = v; len(h.doors) > MaxGrants {
		idlest := grant
		for other, o := range h.doors {
			if o.used.Before(h.doors[idlest].used) {
				idlest = other
			}
		}
		h.doors[idlest].closeSessions(0)
		delete(h.doors, idlest)
	}
	return v
}

// closeSessions ends all but the newest sessions, each once its calls have been answered.
func (v *visited) closeSessions(keep int) {
	sessions := slices.DeleteFunc(slices.Collect(v.server.Sessions()), func(s *sdk.ServerSession) bool { return keep > 0 && s.ID() == "" })
	for _, s := range sessions[:max(len(sessions)-keep, 0)] {
		go s.Close() //nolint:errcheck // nobody is left to tell
	}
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
func (h *Handler) Close() { h.each(func(v *visited) { v.closeSessions(0) }) }

// tie ends a call's context with its HTTP request. An answer that nobody can get must not count as told.
func (d *Door) tie(ctx context.Context, request sdk.Request) (context.Context, func()) {
	extra := request.GetExtra()
	if extra == nil || !request.GetID().IsValid() {
		return ctx, func() {}
	}
	ctx, cancel := context.WithCancel(ctx)
	carrier, underWay := d.requests.Load(extra.Header.Get(requestHeader))
	if !underWay {
		cancel()
		return ctx, cancel
	}
	forget := context.AfterFunc(carrier.(context.Context), cancel)
	return ctx, func() { forget(); cancel() }
}
