package agent

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/kernel"
)

func (r routes) mountGrants(d *door.Door[caller]) {
	handle(d, door.Route{Pattern: "POST /v0/grants", ID: "delegate", Summary: "Delegate a narrower grant to another agent"},
		func(ctx context.Context, grant *kernel.Grant, in *struct{ Body api.NewGrant }) (*door.Reply[api.Credential], error) {
			return door.OK(withDBSlot(ctx, r.engine, func() (api.Credential, error) { return r.services.Auth.Delegate(ctx, grant, in.Body) }))
		})
	handle(d, door.Route{Pattern: "POST /v0/routes", ID: "route", Summary: "Delegate a narrower grant to the cheapest suitable runtime", SyncRelease: true},
		func(ctx context.Context, grant *kernel.Grant, in *struct{ Body api.NewRoute }) (*door.Reply[api.Route], error) {
			return door.OK(withDBSlot(ctx, r.engine, func() (api.Route, error) { return r.services.Auth.Route(ctx, grant, in.Body) }))
		})
	handle(d, door.Route{Pattern: "DELETE /v0/grants/{id}", ID: "revoke-grant", Summary: "Revoke this grant, or one that was delegated from it"},
		func(ctx context.Context, grant *kernel.Grant, in *door.ByID) (*door.Reply[api.Grant], error) {
			return door.OK(r.services.Auth.RevokeOwnGrant(ctx, grant, in.ID))
		})
}
