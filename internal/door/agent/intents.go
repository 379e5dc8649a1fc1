package agent

import (
	"context"
	"strings"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/door/provider"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
)

func (r routes) mountIntents(d *door.Door[caller]) {
	unfinished := map[string]string{"202": "The intent is still open.", "424": "The action failed, or was stopped."}
	door.Handle(d, door.Route{Pattern: "POST /v0/intents", ID: "propose", Summary: "Propose an action", OtherStatuses: map[string]string{
		"202": unfinished["202"], "424": unfinished["424"],
		"403": "Blocked.", "409": "In conflict, or paused.", "422": "The action is unknown, or its arguments are invalid.",
	}}, r.propose)
	handle(d, door.Route{Pattern: "GET /v0/actions", ID: "list-actions", Summary: "List the actions that are offered to this grant", SyncRelease: true}, r.actions)
	handle(d, door.Route{Pattern: "POST /v0/read-state", ID: "read-state", Summary: "Read the facts that an action would be decided on", SyncRelease: true}, r.readState)
	handle(d, door.Route{Pattern: "GET /v0/intents", ID: "list-unresolved", Summary: "List the open intents that this grant may see, newest first"}, r.unresolved)
	handle(d, door.Route{Pattern: "GET /v0/intents/{id}", ID: "get-intent", Summary: "Get an intent, optionally waiting until it is closed or escalated"}, r.follow)
	handle(d, door.Route{Pattern: "POST /v0/intents/{id}/cancel", ID: "cancel-intent", Summary: "Stop a waiting intent, or prevent further attempts"}, r.cancel)
	handle(d, door.Route{Pattern: "POST /v0/intents/{id}/reconcile", ID: "reconcile-intent", Summary: "Run an intent's readback now"}, r.reconcile)
	handle(d, door.Route{Pattern: "POST /v0/intents/{id}/compensate", ID: "compensate-intent", Summary: "Propose the undo of an intent, and get the new intent", OtherStatuses: unfinished}, r.compensate)
}

func (r routes) propose(ctx context.Context, c caller, in *struct {
	Wait door.Wait `query:"wait" default:"20s" doc:"How long to wait for the intent to close or to need a person; at most 2m."`
	Key  string    `header:"Idempotency-Key" pattern:"^[ -~]+$" maxLength:"255" patternDescription:"up to 255 ASCII characters" doc:"A retry of the same request with the same key returns the same candidate."`
	Body api.Proposal
},
) (*door.Reply[api.Decision], error) {
	d, err := r.engine.Propose(ctx, engine.Request{Grant: c.grant, Key: strings.Trim(in.Key, `"`), Wait: in.Wait.Duration}, in.Body)
	return &door.Reply[api.Decision]{Status: d.Status(), Body: d}, err
}

func (r routes) actions(ctx context.Context, grant *kernel.Grant, in *ToolFormat) (*door.Reply[api.Catalogue], error) {
	return door.OK(provider.WithTools(in.Format, r.engine.Catalogue(ctx, grant)), nil)
}

func (r routes) readState(ctx context.Context, grant *kernel.Grant, in *struct{ Body api.StateQuery }) (*door.Reply[api.Snapshot], error) {
	snapshot, why, err := r.engine.ReadState(ctx, grant, in.Body)
	if why != nil && err == nil {
		err = door.ReasonsProblem(kernel.RefusalDecision(why).Status(), why)
	}
	return door.OK(snapshot, err)
}

func (r routes) unresolved(ctx context.Context, grant *kernel.Grant, in *door.Paging) (*door.Reply[api.IntentPage], error) {
	intents, next, err := r.engine.ListOpenIntents(ctx, grant, in.After, in.Limit)
	return door.OK(api.IntentPage{Intents: intents, Next: door.Cursor(next)}, err)
}

func (r routes) follow(ctx context.Context, grant *kernel.Grant, in *struct {
	door.ByID
	Wait door.Wait `query:"wait" doc:"How long to wait; at most 2m."`
},
) (*door.Reply[*api.Intent], error) {
	return door.OK(r.engine.WaitForIntent(ctx, grant, in.ID, in.Wait.Duration))
}

func (r routes) cancel(ctx context.Context, grant *kernel.Grant, in *door.ByID) (*door.Reply[*api.Intent], error) {
	return door.OK(r.engine.CancelAsAgent(ctx, grant, in.ID))
}

func (r routes) reconcile(ctx context.Context, grant *kernel.Grant, in *door.ByID) (*door.Reply[*api.Intent], error) {
	return door.OK(r.engine.ReadBackAsAgent(ctx, grant, in.ID))
}

func (r routes) compensate(ctx context.Context, grant *kernel.Grant, in *struct {
	door.ByID
	Wait door.Wait `query:"wait" default:"20s" doc:"How long to wait for the new intent to close or to need a person; at most 2m."`
},
) (*door.Reply[*api.Intent], error) {
	d, err := r.engine.Compensate(ctx, engine.Request{Grant: grant, Wait: in.Wait.Duration}, in.ID)
	if err == nil && (d.Intent == nil || d.Decision == api.Paused) {
		err = door.ReasonsProblem(d.Status(), d.Reasons)
	}
	return &door.Reply[*api.Intent]{Status: d.Status(), Body: d.Intent}, err
}
