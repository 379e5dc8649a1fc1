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
	door.Handle(d, door.Route{Pattern: "POST /v0/batches", ID: "propose-batch", Summary: "Propose several actions, which are decided one at a time"}, r.batch)
	handle(d, door.Route{Pattern: "POST /v0/runs/{run}/turns", ID: "open-turn", Summary: "Open a run's next turn, and get the actions that it offers"}, r.openTurn)
	handle(d, door.Route{Pattern: "GET /v0/runs/{run}", ID: "get-run", Summary: "Get a run's current account (its summary)"},
		func(ctx context.Context, grant *kernel.Grant, in *ByRun) (*door.Reply[api.Account], error) {
			return door.OK(withDBSlot(ctx, r.engine, func() (api.Account, error) { return r.services.Runs.Checkpoint(ctx, grant, in.Run) }))
		})
	handle(d, door.Route{Pattern: "POST /v0/runs/{run}/close", ID: "close-run", Summary: "End a run, and get its final account"},
		func(ctx context.Context, grant *kernel.Grant, in *ByRun) (*door.Reply[api.Account], error) {
			return door.OK(withDBSlot(ctx, r.engine, func() (api.Account, error) { return r.services.Runs.Close(ctx, grant, in.Run) }))
		})
}

func (r routes) openTurn(ctx context.Context, grant *kernel.Grant, in *struct {
	ByRun
	ToolFormat
	Body *api.NewTurn
},
) (*door.Reply[api.Turn], error) {
	t, err := r.engine.OpenTurn(ctx, grant, in.Run, *cmp.Or(in.Body, new(api.NewTurn)))
	t.Catalogue = provider.WithTools(in.Format, t.Catalogue)
	return door.OK(t, err)
}

func (r routes) batch(ctx context.Context, c caller, in *struct {
	Wait door.Wait `query:"wait" default:"20s" doc:"How long to wait for the whole batch; at most 2m."`
	Body api.Batch
},
) (*door.Reply[api.Decisions], error) {
	all, err := r.engine.ProposeBatch(ctx, engine.Request{Grant: c.grant, Key: in.Body.ID, Wait: in.Wait.Duration}, in.Body.Proposals)
	return door.OK(api.Decisions{Decisions: all}, err)
}
