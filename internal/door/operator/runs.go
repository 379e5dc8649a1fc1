package operator

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/runs"
)

func runRoutes(d *door.Door[api.Person], book *runs.Service) {
	list(d, door.Route{Pattern: "GET /v0/runs", ID: "list-runs", Summary: "List runs, newest first"}, book.List,
		func(found []api.Run, next string) api.RunPage { return api.RunPage{Runs: found, Next: next} })
	on(d, door.Route{Pattern: "GET /v0/runs/{id}", ID: "get-run", Summary: "Get a run's account"}, book.Get)
	on(d, door.Route{Pattern: "POST /v0/runs/{id}/stop", ID: "stop-run", Summary: "Refuse whatever else a run proposes"}, book.Stop)
	on(d, door.Route{Pattern: "POST /v0/runs/{id}/resume", ID: "resume-run", Summary: "Open a run again"}, book.Resume)
}
