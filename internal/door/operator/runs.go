package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/runs"
)

func runRoutes(d *door.Door[api.Person], book runs.Book) {
	door.Handle(d, door.Route{Pattern: "GET /v0/runs", ID: "list-runs", Summary: "List runs, newest first"},
		func(ctx context.Context, p api.Person, in *door.Paging) (*door.Reply[api.RunPage], error) {
			found, next, err := book.List(ctx, p, in.After, in.Limit)
			return door.OK(api.RunPage{Runs: found, Next: door.Cursor(next)}, err)
		})
	on(d, door.Route{Pattern: "GET /v0/runs/{id}", ID: "get-run", Summary: "Get a run's account"}, book.Show)
	on(d, door.Route{Pattern: "POST /v0/runs/{id}/stop", ID: "stop-run", Summary: "Refuse whatever else a run proposes"}, book.Stop)
	on(d, door.Route{Pattern: "POST /v0/runs/{id}/resume", ID: "resume-run", Summary: "Open a run again"}, book.Resume)
}
