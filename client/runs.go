package client

import (
	"context"
	"net/url"
	"time"

	"github.com/doorsill/doorsill/api"
)

func runPath(run, rest string) string { return "/v0/runs/" + url.PathEscape(run) + rest }

// Batch proposes several actions. The wait applies to the whole batch. It is safe to retry with the same batch.
func (a Agent) Batch(ctx context.Context, b api.Batch, wait time.Duration) ([]api.Decision, error) {
	all, err := call[api.Decisions](ctx, a, postRequest("/v0/batches", waitQuery(wait), b))
	return all.Decisions, err
}

// OpenTurn opens the next turn of the named run, and returns the actions that the turn offers.
func (a Agent) OpenTurn(ctx context.Context, run string, t api.NewTurn) (api.Turn, error) {
	return post[api.Turn](ctx, a, runPath(run, "/turns"), t)
}

// Run returns the current summary of the named run.
func (a Agent) Run(ctx context.Context, run string) (api.Account, error) {
	return get[api.Account](ctx, a, runPath(run, ""), nil)
}

// CloseRun ends a run, and returns its final summary. Its open intents continue.
func (a Agent) CloseRun(ctx context.Context, run string) (api.Account, error) {
	return post[api.Account](ctx, a, runPath(run, "/close"), nil)
}

// Runs lists runs, newest first.
func (o Operator) Runs(ctx context.Context, page Page) (api.RunPage, error) {
	return get[api.RunPage](ctx, o, "/v0/runs", page.query())
}

// Run returns the summary of the run with this id.
func (o Operator) Run(ctx context.Context, id string) (api.Account, error) {
	return get[api.Account](ctx, o, runPath(id, ""), nil)
}

// StopRun stops a run, so that its further proposals are refused.
func (o Operator) StopRun(ctx context.Context, id string) (api.Run, error) {
	return post[api.Run](ctx, o, runPath(id, "/stop"), nil)
}

// ResumeRun reopens a run.
func (o Operator) ResumeRun(ctx context.Context, id string) (api.Run, error) {
	return post[api.Run](ctx, o, runPath(id, "/resume"), nil)
}
