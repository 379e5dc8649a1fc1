package operator

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/rollout"
)

func releaseRoutes(d *door.Door[api.Person], service *rollout.Service) {
	withBody(d, door.Route{Pattern: "POST /v0/releases", ID: "push-release", Summary: "Upload a release, and run its scenarios", MaxBody: rollout.MaxPushSize}, service.Push)
	list(d, door.Route{Pattern: "GET /v0/releases", ID: "list-releases", Summary: "List releases, newest first"}, service.List,
		func(found []api.Release, next string) api.ReleasePage {
			return api.ReleasePage{Releases: found, Next: next}
		})
	withID(d, door.Route{Pattern: "GET /v0/releases/{id}", ID: "get-release", Summary: "Get a release, with its signed manifest and its files"}, service.Get)
	withIDAndBody(d, door.Route{Pattern: "POST /v0/releases/{id}/approve", ID: "approve-release", Summary: "Approve a release, as a second person"}, service.Approve)
	withIDAndBody(d, door.Route{Pattern: "POST /v0/releases/{id}/activate", ID: "activate-release", Summary: "Activate a release on every replica"}, service.Activate)
	withIDAndBody(d, door.Route{Pattern: "POST /v0/releases/{id}/trial", ID: "try-release", Summary: "Try a release as a shadow, or on a share of the requestors"}, service.StartTrial)
	get(d, door.Route{Pattern: "GET /v0/rollout", ID: "get-rollout", Summary: "Get the active release, and how the release on trial differs"}, service.TrialReport)
	withBody(d, door.Route{Pattern: "POST /v0/rollout/end-trial", ID: "end-trial", Summary: "End a shadow or share trial"}, service.EndTrial)
	withBody(d, door.Route{Pattern: "POST /v0/rollout/rollback", ID: "roll-back", Summary: "End a share trial, or else activate the previous release"}, service.RollBack)
}
