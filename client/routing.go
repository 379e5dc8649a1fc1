package client

import (
	"context"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

func runtimePath(id string) string { return "/v0/runtimes/" + url.PathEscape(id) }

// Route has the cheapest runtime that fits chosen, and a narrower grant made for
// it. If none fits, the error is an [*api.Problem] with a reason for each.
func (a Agent) Route(ctx context.Context, r api.NewRoute) (api.Route, error) {
	return call[api.Route](ctx, Door(a), post("/v0/routes", r))
}

// RegisterRuntime replaces any earlier registration of an agent, and revokes its grants that are cleared for more.
func (o Operator) RegisterRuntime(ctx context.Context, id string, registration api.Registration) (api.RuntimeChange, error) {
	return call[api.RuntimeChange](ctx, Door(o), put(runtimePath(id), registration))
}

// Runtimes lists all that are registered.
func (o Operator) Runtimes(ctx context.Context) (api.Runtimes, error) {
	return call[api.Runtimes](ctx, Door(o), get("/v0/runtimes", nil))
}

// RemoveRuntime ends a registration, and revokes every grant of its agent.
func (o Operator) RemoveRuntime(ctx context.Context, id string) (api.RuntimeChange, error) {
	return call[api.RuntimeChange](ctx, Door(o), remove(runtimePath(id)))
}
