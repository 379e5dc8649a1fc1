package client

import (
	"context"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

func runtimePath(id string) string { return "/v0/runtimes/" + url.PathEscape(id) }

// Route chooses the cheapest runtime that meets the needs, and delegates a narrower grant to it. If there is none, the
// error is an [*api.Problem] with a reason for each runtime.
func (a Agent) Route(ctx context.Context, r api.NewRoute) (api.Route, error) {
	return post[api.Route](ctx, a, "/v0/routes", r)
}

// RegisterRuntime registers an agent as a runtime, replacing any earlier registration. It revokes the agent's grants
// that have a higher clearance than the registration.
func (o Operator) RegisterRuntime(ctx context.Context, id string, registration api.Registration) (api.RuntimeChange, error) {
	return put[api.RuntimeChange](ctx, o, runtimePath(id), registration)
}

// Runtimes lists the registered runtimes.
func (o Operator) Runtimes(ctx context.Context) (api.Runtimes, error) {
	return get[api.Runtimes](ctx, o, "/v0/runtimes", nil)
}

// RemoveRuntime removes a registration, and revokes every grant of its agent.
func (o Operator) RemoveRuntime(ctx context.Context, id string) (api.RuntimeChange, error) {
	return remove[api.RuntimeChange](ctx, o, runtimePath(id))
}
