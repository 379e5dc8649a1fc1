package agent

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/kernel"
)

func (r routes) mountCases(d *door.Door[caller]) {
	handleInDBSlot(r.engine, d.Route("GET /v0/cases/{id}", "get-case", "Get the parts of a case that this grant may see"),
		func(ctx context.Context, grant *kernel.Grant, in *struct {
			door.ByID
			Purpose string `query:"purpose" maxLength:"200"`
		},
		) (api.CaseFile, error) {
			return r.services.Cases.GetForAgent(ctx, grant, in.ID, in.Purpose)
		})
	handleInDBSlot(r.engine, d.Route("POST /v0/cases/{id}/outputs", "offer-output", "Offer an output, which a person may promote to a claim"),
		func(ctx context.Context, grant *kernel.Grant, in *struct {
			door.ByID
			Body api.Output
		},
		) (api.Output, error) {
			return r.services.Cases.OfferOutput(ctx, grant, in.ID, in.Body)
		})
}
