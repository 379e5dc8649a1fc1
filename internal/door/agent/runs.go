package agent

import (
	"cmp"
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/provider"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
)

// ByRun is the input of a route with a {run} in its path. It is exported because huma ignores unexported embedded
// structs.
type ByRun struct {
	Run string `path:"run" pattern:"^[\\w.:-]+$" maxLength:"128" patternDescription:"a name of letters, digits and _.:-"`
}

func (r routes) mountRuns(d *door.Door[caller]) {
	door.Handle(d.Route("POST /v0/batches", "propose-batch", "Propose several actions, which are decided one at a time"), r.batch)
	handle(d.Route("POST /v0/runs/{run}/turns", "open-turn", "Open a run's next turn, and get the actions that it offers"), r.openTurn)
	handleInDBSlot(r.engine, d.Route("GET /v0/runs/{run}", "get-run", "Get a run's current account (its summary)"),
		func(ctx context.Context, grant *kernel.Grant, in *ByRun) (api.Account, error) {
			return r.services.Runs.Checkpoint(ctx, grant, in.Run)
		})
	handleInDBSlot(r.engine, d.Route("POST /v0/runs/{run}/close", "close-run", "End a run, and get its final account"),
		func(ctx context.Context, grant *kernel.Grant, in *ByRun) (api.Account, error) {
			return r.services.Runs.Close(ctx, grant, in.Run)
		})
}

func (r routes) openTurn(ctx context.Context, grant *kernel.Grant, in *struct {
	ByRun
	ToolFormat
	Body *api.NewTurn
},
) (api.Turn, error) {
	t, err := r.engine.OpenTurn(ctx, grant, in.Run, *cmp.Or(in.Body, new(api.NewTurn)))
	t.Catalogue = provider.WithTools(in.Format, t.Catalogue)
	return t, err
}

func (r routes) batch(ctx context.Context, c caller, in *struct {
	Wait door.Wait `query:"wait" default:"20s" doc:"How long to wait for the whole batch; at most 2m."`
	Body api.Batch
},
) (api.Decisions, error) {
	all, err := r.engine.ProposeBatch(ctx, engine.Request{Grant: c.grant, Key: in.Body.ID, Wait: in.Wait.Duration}, in.Body.Proposals)
	return api.Decisions{Decisions: all}, err
}
