package operator

import (
	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/service/rollout"
)

func releaseRoutes(d *door.Door[api.Person], desk *rollout.Service) {
	post(d, door.Route{Pattern: "POST /v0/releases", ID: "push-release", Summary: "Keep a release, and play its scenarios", MaxBody: rollout.MaxPushSize}, desk.Push)
	list(d, door.Route{Pattern: "GET /v0/releases", ID: "list-releases", Summary: "List releases, newest first"}, desk.List,
		func(found []api.Release, next string) api.ReleasePage {
			return api.ReleasePage{Releases: found, Next: next}
		})
	on(d, door.Route{Pattern: "GET /v0/releases/{id}", ID: "get-release", Summary: "Get a release, with its signed manifest and its files"}, desk.Get)
	postOn(d, door.Route{Pattern: "POST /v0/releases/{id}/approve", ID: "approve-release", Summary: "Approve a release, as a second person"}, desk.Approve)
	postOn(d, door.Route{Pattern: "POST /v0/releases/{id}/activate", ID: "activate-release", Summary: "Have a release govern, on every replica"}, desk.Activate)
	postOn(d, door.Route{Pattern: "POST /v0/releases/{id}/trial", ID: "try-release", Summary: "Have a release shadow the active one, or govern a share"}, desk.StartTrial)
	get(d, door.Route{Pattern: "GET /v0/rollout", ID: "get-rollout", Summary: "Get which releases govern, and where the one on trial differs"}, desk.TrialReport)
	post(d, door.Route{Pattern: "POST /v0/rollout/end-trial", ID: "end-trial", Summary: "End a shadow or a share"}, desk.EndTrial)
	post(d, door.Route{Pattern: "POST /v0/rollout/rollback", ID: "roll-back", Summary: "End a share, or else go back to the release before"}, desk.RollBack)
}
