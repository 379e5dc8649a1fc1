package agent

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/kernel"
)

func (r routes) mountGrants(d *door.Door[caller]) {
	handle(d, door.Route{Pattern: "POST /v0/grants", ID: "delegate", Summary: "Make a narrower grant for another agent"},
		func(ctx context.Context, grant *kernel.Grant, in *struct{ Body api.NewGrant }) (*door.Reply[api.Credential], error) {
			return door.OK(inTurn(ctx, r.Engine, func() (api.Credential, error) { return r.services.Auth.Delegate(ctx, grant, in.Body) }))
		})
	handle(d, door.Route{Pattern: "POST /v0/routes", ID: "route", Summary: "Make a narrower grant for the cheapest runtime that fits", Current: true},
		func(ctx context.Context, grant *kernel.Grant, in *struct{ Body api.NewRoute }) (*door.Reply[api.Route], error) {
			return door.OK(inTurn(ctx, r.Engine, func() (api.Route, error) { return r.services.Auth.Route(ctx, grant, in.Body) }))
		})
	handle(d, door.Route{Pattern: "DELETE /v0/grants/{id}", ID: "revoke-grant", Summary: "Revoke this grant, or one that descends from it"},
		func(ctx context.Context, grant *kernel.Grant, in *door.ByID) (*door.Reply[api.Grant], error) {
			return door.OK(r.services.Auth.RevokeOwnGrant(ctx, grant, in.ID))
		})
}
