// Package agent is the REST door for agents. It turns requests into proposals
// and decisions into replies, and holds no rule.
package agent

import (
	"context"
	"net/http"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/mcp"
	"github.com/doorsill/doorsill/internal/door/oauth"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/service/auth"
	"github.com/doorsill/doorsill/internal/service/auth/verify"
	"github.com/doorsill/doorsill/internal/service/cases"
	"github.com/doorsill/doorsill/internal/service/runs"
)

// caller is an agent whose token is known. If its grant has lapsed, it may
// still propose, so that the refusal is decided and recorded.
type caller struct {
	grant  *kernel.Grant
	lapsed []api.Reason
}

type routes struct {
	*engine.Engine
	services Services
}

// Services are the services that the agent door calls, besides the engine.
type Services struct {
	Authenticator *auth.Authenticator
	Auth          *auth.Service
	Cases         *cases.Service
	Runs          *runs.Service
}

// New makes the agent door.
func New(config door.Config, e *engine.Engine, services Services, tools *mcp.Handler) http.Handler {
	d := door.New("agent", "Where agents propose. The token stands for a grant.", config, func(ctx context.Context, shown verify.Credentials) (caller, string, error) {
		grant, lapsed, err := services.Authenticator.AuthenticateAgent(ctx, shown)
		if err != nil {
			return caller{}, "", err
		}
		account, err := services.Authenticator.RateLimitKey(ctx, grant)
		return caller{grant, lapsed}, account, err
	})
	d.Lapsed = func(c caller) bool { return c.lapsed != nil }
	r := routes{e, services}
	r.mountMCP(d, tools)
	r.mountRuns(d)
	r.mountProvider(d, tools.Voice())
	r.mountA2A(d, tools.Voice())
	r.mountCases(d)
	oauth.Mount(d, services.Authenticator)
	r.mountIntents(d)
	r.mountGrants(d)
	return d
}

// handle adds a route that takes a live grant.
func handle[I, O any](d *door.Door[caller], route door.Route, handler func(context.Context, *kernel.Grant, *I) (*door.Reply[O], error)) {
	door.Handle(d, route, func(ctx context.Context, c caller, in *I) (*door.Reply[O], error) {
		if c.lapsed != nil {
			return nil, door.Refused(http.StatusUnauthorized, c.lapsed)
		}
		return handler(ctx, c.grant, in)
	})
}

// inTurn makes a call that needs only the store, once it is its credential's turn there.
func inTurn[T any](ctx context.Context, e *engine.Engine, call func() (T, error)) (result T, err error) {
	err = e.WithDBSlot(ctx, func() error {
		result, err = call()
		return err
	})
	return result, err
}
