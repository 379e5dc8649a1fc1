package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/cases"
)

func caseRoutes(d *door.Door[api.Person], service *cases.Service) {
	page := func(ctx context.Context, p api.Person, id string, in door.Paging) (api.CasePage, error) {
		found, next, err := service.List(ctx, p, id, in.After, in.Limit)
		return api.CasePage{Cases: found, Next: door.Cursor(next)}, err
	}
	withIDAndBody(d.Route("PUT /v0/cases/{id}", "put-case", "Create a case or its next version"), service.Put)
	withIDAndBody(d.Route("POST /v0/cases/{id}/claims", "add-claim", "Add a claim, or promote a read or an output to a claim"), service.AddClaim)
	withID(d.Route("GET /v0/cases/{id}", "get-case", "Show a case with its claims and intents").WithSync(), service.Get)
	door.Handle(d.Route("GET /v0/cases", "list-cases", "List cases, newest first").WithSync(),
		func(ctx context.Context, p api.Person, in *door.Paging) (api.CasePage, error) {
			return page(ctx, p, "", *in)
		})
	door.Handle(d.Route("GET /v0/cases/{id}/history", "get-case-history", "List a case's versions, newest first").WithSync(),
		func(ctx context.Context, p api.Person, in *struct {
			door.ByID
			door.Paging
		},
		) (api.CasePage, error) {
			return page(ctx, p, in.ID, in.Paging)
		})
	door.Handle(d.Route("GET /v0/cases/{id}/diff", "compare-case", "Compare two versions of a case"),
		func(ctx context.Context, p api.Person, in *struct {
			door.ByID
			From int64 `query:"from" minimum:"1" doc:"The default is the version before to."`
			To   int64 `query:"to" minimum:"1" doc:"The default is the latest."`
		},
		) (api.Comparison, error) {
			return service.Compare(ctx, p, in.ID, in.From, in.To)
		})
}
