package operator

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/rollout"
)

func releaseRoutes(d *door.Door[api.Person], desk *rollout.Desk) {
	post(d, door.Route{Pattern: "POST /v0/releases", ID: "push-release", Summary: "Keep a release, and play its scenarios", MaxBody: rollout.MaxPush}, desk.Push)
	door.Handle(d, door.Route{Pattern: "GET /v0/releases", ID: "list-releases", Summary: "List releases, newest first"},
		func(ctx context.Context, p api.Person, in *door.Paging) (*door.Reply[api.ReleasePage], error) {
			releases, next, err := desk.List(ctx, p, in.After, in.Limit)
			return door.OK(api.ReleasePage{Releases: releases, Next: door.Cursor(next)}, err)
		})
	on(d, door.Route{Pattern: "GET /v0/releases/{id}", ID: "get-release", Summary: "Get a release, with its signed manifest and its files"}, desk.Show)
	postOn(d, door.Route{Pattern: "POST /v0/releases/{id}/approve", ID: "approve-release", Summary: "Approve a release, as a second person"}, desk.Approve)
	postOn(d, door.Route{Pattern: "POST /v0/releases/{id}/activate", ID: "activate-release", Summary: "Have a release govern, on every replica"}, desk.Activate)
	postOn(d, door.Route{Pattern: "POST /v0/releases/{id}/trial", ID: "try-release", Summary: "Have a release shadow the active one, or govern a share"}, desk.Try)
	door.Handle(d, door.Route{Pattern: "GET /v0/rollout", ID: "get-rollout", Summary: "Get which releases govern, and where the one on trial differs"},
		func(ctx context.Context, p api.Person, _ *struct{}) (*door.Reply[api.TrialReport], error) {
			return door.OK(desk.Report(ctx, p))
		})
	post(d, door.Route{Pattern: "POST /v0/rollout/end-trial", ID: "end-trial", Summary: "End a shadow or a share"}, desk.EndTrial)
	post(d, door.Route{Pattern: "POST /v0/rollout/rollback", ID: "roll-back", Summary: "End a share, or else go back to the release before"}, desk.RollBack)
}
