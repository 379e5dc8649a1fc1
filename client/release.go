package client

import (
	"context"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

func releasePath(id, rest string) string { return "/v0/releases/" + url.PathEscape(id) + rest }

// PushRelease has the server keep a release, and play its scenarios. The same files give the same release again.
func (o Operator) PushRelease(ctx context.Context, p api.Push) (api.Release, error) {
	return call[api.Release](ctx, Door(o), post("/v0/releases", p))
}

// Releases lists releases, newest first.
func (o Operator) Releases(ctx context.Context, page Page) (api.ReleasePage, error) {
	return call[api.ReleasePage](ctx, Door(o), get("/v0/releases", page.query()))
}

// Release is one release, with its signed manifest and its files.
func (o Operator) Release(ctx context.Context, id string) (api.Release, error) {
	return call[api.Release](ctx, Door(o), get(releasePath(id, ""), nil))
}

// ApproveRelease says that a release may take the place of the one that is active now.
func (o Operator) ApproveRelease(ctx context.Context, id string, note api.ReleaseNote) (api.Release, error) {
	return call[api.Release](ctx, Door(o), post(releasePath(id, "/approve"), note))
}

// ActivateRelease has a release govern, on every replica.
func (o Operator) ActivateRelease(ctx context.Context, id string, note api.ReleaseNote) (api.Rollout, error) {
	return call[api.Rollout](ctx, Door(o), post(releasePath(id, "/activate"), note))
}

// TryRelease has a release shadow the active one, or govern a share of the requestors.
func (o Operator) TryRelease(ctx context.Context, id string, t api.NewTrial) (api.Rollout, error) {
	return call[api.Rollout](ctx, Door(o), post(releasePath(id, "/trial"), t))
}

// Rollout says which releases govern, and where the one on trial differs.
func (o Operator) Rollout(ctx context.Context) (api.TrialReport, error) {
	return call[api.TrialReport](ctx, Door(o), get("/v0/rollout", nil))
}

// EndTrial leaves the active release alone again.
func (o Operator) EndTrial(ctx context.Context, note api.ReleaseNote) (api.Rollout, error) {
	return call[api.Rollout](ctx, Door(o), post("/v0/rollout/end-trial", note))
}

// RollBack ends a share or, with none, goes back to the release that was active before.
func (o Operator) RollBack(ctx context.Context, note api.ReleaseNote) (api.Rollout, error) {
	return call[api.Rollout](ctx, Door(o), post("/v0/rollout/rollback", note))
}
