package client

import (
	"context"
	"net/url"

	"github.com/doorsill/doorsill/api"
)

func releasePath(id, rest string) string { return "/v0/releases/" + url.PathEscape(id) + rest }

// PushRelease uploads a release, and the server runs its scenarios. Pushing the same files again returns the same
// release.
func (o Operator) PushRelease(ctx context.Context, p api.Push) (api.Release, error) {
	return post[api.Release](ctx, o, "/v0/releases", p)
}

// Releases lists releases, newest first.
func (o Operator) Releases(ctx context.Context, page Page) (api.ReleasePage, error) {
	return get[api.ReleasePage](ctx, o, "/v0/releases", page.query())
}

// Release returns a release with its signed manifest and its files.
func (o Operator) Release(ctx context.Context, id string) (api.Release, error) {
	return get[api.Release](ctx, o, releasePath(id, ""), nil)
}

// ApproveRelease approves a release as the replacement for the currently active one.
func (o Operator) ApproveRelease(ctx context.Context, id string, note api.ReleaseNote) (api.Release, error) {
	return post[api.Release](ctx, o, releasePath(id, "/approve"), note)
}

// ActivateRelease makes a release the active one on every replica.
func (o Operator) ActivateRelease(ctx context.Context, id string, note api.ReleaseNote) (api.Rollout, error) {
	return post[api.Rollout](ctx, o, releasePath(id, "/activate"), note)
}

// TryRelease starts a trial of a release, either as a shadow or as a canary for a share of the requestors.
func (o Operator) TryRelease(ctx context.Context, id string, t api.NewTrial) (api.Rollout, error) {
	return post[api.Rollout](ctx, o, releasePath(id, "/trial"), t)
}

// Rollout returns the active release, and how the decisions of the release on trial differ from it.
func (o Operator) Rollout(ctx context.Context) (api.TrialReport, error) {
	return get[api.TrialReport](ctx, o, "/v0/rollout", nil)
}

// EndTrial ends the trial, so that the active release governs every proposal.
func (o Operator) EndTrial(ctx context.Context, note api.ReleaseNote) (api.Rollout, error) {
	return post[api.Rollout](ctx, o, "/v0/rollout/end-trial", note)
}

// RollBack ends a share trial. If there is none, it activates the previous release.
func (o Operator) RollBack(ctx context.Context, note api.ReleaseNote) (api.Rollout, error) {
	return post[api.Rollout](ctx, o, "/v0/rollout/rollback", note)
}
