package operator

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/runs"
)

func runRoutes(d *door.Door[api.Person], service *runs.Service) {
	list(d, door.Route{Pattern: "GET /v0/runs", ID: "list-runs", Summary: "List runs, newest first"}, service.List,
		func(found []api.Run, next string) api.RunPage { return api.RunPage{Runs: found, Next: next} })
	withID(d, door.Route{Pattern: "GET /v0/runs/{id}", ID: "get-run", Summary: "Get a run's account (its summary)"}, service.Get)
	withID(d, door.Route{Pattern: "POST /v0/runs/{id}/stop", ID: "stop-run", Summary: "Stop a run, so that its further proposals are refused"}, service.Stop)
	withID(d, door.Route{Pattern: "POST /v0/runs/{id}/resume", ID: "resume-run", Summary: "Reopen a run"}, service.Resume)
}
