package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/cases"
)

func caseRoutes(d *door.Door[api.Person], service *cases.Service) {
	page := func(ctx context.Context, p api.Person, id string, in door.Paging) (*door.Reply[api.CasePage], error) {
		found, next, err := service.List(ctx, p, id, in.After, in.Limit)
		return door.OK(api.CasePage{Cases: found, Next: door.Cursor(next)}, err)
	}
	withIDAndBody(d, door.Route{Pattern: "PUT /v0/cases/{id}", ID: "put-case", Summary: "Create a case or its next version"}, service.Put)
	withIDAndBody(d, door.Route{Pattern: "POST /v0/cases/{id}/claims", ID: "add-claim", Summary: "Add a claim, or promote a read or an output to a claim"}, service.AddClaim)
	withID(d, door.Route{Pattern: "GET /v0/cases/{id}", ID: "get-case", Summary: "Show a case with its claims and intents", SyncRelease: true}, service.Get)
	door.Handle(d, door.Route{Pattern: "GET /v0/cases", ID: "list-cases", Summary: "List cases, newest first", SyncRelease: true},
		func(ctx context.Context, p api.Person, in *door.Paging) (*door.Reply[api.CasePage], error) {
			return page(ctx, p, "", *in)
		})
	door.Handle(d, door.Route{Pattern: "GET /v0/cases/{id}/history", ID: "get-case-history", Summary: "List a case's versions, newest first", SyncRelease: true},
		func(ctx context.Context, p api.Person, in *struct {
			door.ByID
			door.Paging
		},
		) (*door.Reply[api.CasePage], error) {
			return page(ctx, p, in.ID, in.Paging)
		})
	door.Handle(d, door.Route{Pattern: "GET /v0/cases/{id}/diff", ID: "compare-case", Summary: "Compare two versions of a case"},
		func(ctx context.Context, p api.Person, in *struct {
			door.ByID
			From int64 `query:"from" minimum:"1" doc:"The default is the version before to."`
			To   int64 `query:"to" minimum:"1" doc:"The default is the latest."`
		},
		) (*door.Reply[api.Comparison], error) {
			return door.OK(service.Compare(ctx, p, in.ID, in.From, in.To))
		})
}
