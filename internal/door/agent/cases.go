package agent

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/kernel"
)

func (r routes) mountCases(d *door.Door[caller]) {
	handle(d, door.Route{Pattern: "GET /v0/cases/{id}", ID: "get-case", Summary: "Get the parts of a case that this grant may see"},
		func(ctx context.Context, grant *kernel.Grant, in *struct {
			door.ByID
			Purpose string `query:"purpose" maxLength:"200"`
		},
		) (*door.Reply[api.CaseFile], error) {
			return door.OK(withDBSlot(ctx, r.engine, func() (api.CaseFile, error) { return r.services.Cases.GetForAgent(ctx, grant, in.ID, in.Purpose) }))
		})
	handle(d, door.Route{Pattern: "POST /v0/cases/{id}/outputs", ID: "offer-output", Summary: "Offer an output, which a person may promote to a claim"},
		func(ctx context.Context, grant *kernel.Grant, in *struct {
			door.ByID
			Body api.Output
		},
		) (*door.Reply[api.Output], error) {
			return door.OK(withDBSlot(ctx, r.engine, func() (api.Output, error) { return r.services.Cases.OfferOutput(ctx, grant, in.ID, in.Body) }))
		})
}
