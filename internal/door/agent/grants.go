package agent

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/kernel"
)

func (r routes) mountGrants(d *door.Door[caller]) {
	handleInDBSlot(r.engine, d.Route("POST /v0/grants", "delegate", "Delegate a narrower grant to another agent"),
		func(ctx context.Context, grant *kernel.Grant, in *struct{ Body api.NewGrant }) (api.Credential, error) {
			return r.services.Auth.Delegate(ctx, grant, in.Body)
		})
	handleInDBSlot(r.engine, d.Route("POST /v0/routes", "route", "Delegate a narrower grant to the cheapest suitable runtime").WithSync(),
		func(ctx context.Context, grant *kernel.Grant, in *struct{ Body api.NewRoute }) (api.Route, error) {
			return r.services.Auth.Route(ctx, grant, in.Body)
		})
	handle(d.Route("DELETE /v0/grants/{id}", "revoke-grant", "Revoke this grant, or one that was delegated from it"),
		func(ctx context.Context, grant *kernel.Grant, in *door.ByID) (api.Grant, error) {
			return r.services.Auth.RevokeOwnGrant(ctx, grant, in.ID)
		})
}
