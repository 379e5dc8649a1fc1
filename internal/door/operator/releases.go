package operator

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/rollout"
)

func releaseRoutes(d *door.Door[api.Person], service *rollout.Service) {
	withBody(d.Route("POST /v0/releases", "push-release", "Upload a release, and run its scenarios").WithMaxBody(rollout.MaxPushSize), service.Push)
	list(d.Route("GET /v0/releases", "list-releases", "List releases, newest first"), service.List,
		func(found []api.Release, next string) api.ReleasePage {
			return api.ReleasePage{Releases: found, Next: next}
		})
	withID(d.Route("GET /v0/releases/{id}", "get-release", "Get a release, with its signed manifest and its files"), service.Get)
	withIDAndBody(d.Route("POST /v0/releases/{id}/approve", "approve-release", "Approve a release, as a second person"), service.Approve)
	withIDAndBody(d.Route("POST /v0/releases/{id}/activate", "activate-release", "Activate a release on every replica"), service.Activate)
	withIDAndBody(d.Route("POST /v0/releases/{id}/trial", "try-release", "Try a release as a shadow, or on a share of the requestors"),
		service.StartTrial)
	get(d.Route("GET /v0/rollout", "get-rollout", "Get the active release, and how the release on trial differs"), service.TrialReport)
	withBody(d.Route("POST /v0/rollout/end-trial", "end-trial", "End a shadow or share trial"), service.EndTrial)
	withBody(d.Route("POST /v0/rollout/rollback", "roll-back", "End a share trial, or else activate the previous release"), service.RollBack)
}
