package operator

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/runs"
)

func runRoutes(d *door.Door[api.Person], service *runs.Service) {
	list(d.Route("GET /v0/runs", "list-runs", "List runs, newest first"), service.List,
		func(found []api.Run, next string) api.RunPage { return api.RunPage{Runs: found, Next: next} })
	withID(d.Route("GET /v0/runs/{id}", "get-run", "Get a run's account (its summary)"), service.Get)
	withID(d.Route("POST /v0/runs/{id}/stop", "stop-run", "Stop a run, so that its further proposals are refused"), service.Stop)
	withID(d.Route("POST /v0/runs/{id}/resume", "resume-run", "Reopen a run"), service.Resume)
}
