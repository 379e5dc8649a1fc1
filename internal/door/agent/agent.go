// Package agent has the routes of the agent door. It serves the REST API, and mounts the MCP, A2A, model provider and
// OAuth endpoints on the same listener. It turns requests into proposals and decisions into replies. The engine makes
// all the decisions. Start with [New] and intents.go.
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

// caller is an authenticated agent. If its grant is revoked or expired, inactive has the reasons. It may then still
// propose, so that the refusal is decided and recorded.
type caller struct {
	grant    *kernel.Grant
	inactive []api.Reason
}

type routes struct {
	engine   *engine.Engine
	services Services
}

// Services are the services that the agent door calls, besides the engine.
type Services struct {
	Authenticator *auth.Authenticator
	Auth          *auth.Service
	Cases         *cases.Service
	Runs          *runs.Service
}

// New returns the handler of the agent door.
func New(config door.Config, e *engine.Engine, services Services, tools *mcp.Handler) http.Handler {
	d := door.New("agent", "Agents propose actions here. The token identifies a grant.", config,
		func(ctx context.Context, credentials verify.Credentials) (caller, string, error) {
			grant, inactive, err := services.Authenticator.AuthenticateAgent(ctx, credentials)
			if err != nil {
				return caller{}, "", err
			}
			limitKey, err := services.Authenticator.RateLimitKey(ctx, grant)
			return caller{grant, inactive}, limitKey, err
		})
	d.Inactive = func(c caller) bool { return c.inactive != nil }
	r := routes{e, services}
	r.mountMCP(d, tools)
	r.mountRuns(d)
	r.mountProvider(d, tools.Formatter())
	r.mountA2A(d, tools.Formatter())
	r.mountCases(d)
	oauth.Mount(d, services.Authenticator)
	r.mountIntents(d)
	r.mountGrants(d)
	return d
}

// checkActive returns a 401 if the grant is revoked or expired.
func (c caller) checkActive() error {
	if c.inactive != nil {
		return door.ReasonsProblem(http.StatusUnauthorized, c.inactive)
	}
	return nil
}

// handle adds a route that requires an active grant.
func handle[I, O any](route door.Route[caller], handler func(context.Context, *kernel.Grant, *I) (O, error)) {
	door.Handle(route, func(ctx context.Context, c caller, in *I) (none O, _ error) {
		if err := c.checkActive(); err != nil {
			return none, err
		}
		return handler(ctx, c.grant, in)
	})
}

// handleInDBSlot is like [handle], for a handler that needs only the store. It runs the handler once the caller's
// credential has a database slot.
func handleInDBSlot[I, O any](e *engine.Engine, route door.Route[caller], handler func(context.Context, *kernel.Grant, *I) (O, error)) {
	handle(route, func(ctx context.Context, grant *kernel.Grant, in *I) (result O, err error) {
		err = e.WithDBSlot(ctx, func() error {
			result, err = handler(ctx, grant, in)
			return err
		})
		return result, err
	})
}
