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
	const open, failed = "The intent is still open.", "The action failed, or was stopped."
	door.HandleWithStatus(d.Route("POST /v0/intents", "propose", "Propose an action"), map[string]string{
		"202": open, "424": failed,
		"403": "Blocked.", "409": "In conflict, or paused.", "422": "The action is unknown, or its arguments are invalid.",
	}, r.propose)
	door.HandleWithStatus(d.Route("POST /v0/intents/{id}/compensate", "compensate-intent",
		"Propose the undo of an intent, and get the new intent"), map[string]string{"202": open, "424": failed}, r.compensate)
	handle(d.Route("GET /v0/actions", "list-actions", "List the actions that are offered to this grant").WithSync(), r.actions)
	handle(d.Route("POST /v0/read-state", "read-state", "Read the facts that an action would be decided on").WithSync(), r.readState)
	handle(d.Route("GET /v0/intents", "list-unresolved", "List the open intents that this grant may see, newest first"), r.unresolved)
	handle(d.Route("GET /v0/intents/{id}", "get-intent", "Get an intent, optionally waiting until it is closed or escalated"), r.follow)
	handle(d.Route("POST /v0/intents/{id}/cancel", "cancel-intent", "Stop a waiting intent, or prevent further attempts"), r.cancel)
	handle(d.Route("POST /v0/intents/{id}/reconcile", "reconcile-intent", "Run an intent's readback now"), r.reconcile)
}

func (r routes) propose(ctx context.Context, c caller, in *struct {
	Wait door.Wait `query:"wait" default:"20s" doc:"How long to wait for the intent to close or to need a person; at most 2m."`
	Key  string    `header:"Idempotency-Key" pattern:"^[ -~]+$" maxLength:"255" patternDescription:"up to 255 ASCII characters" doc:"A retry of the same request with the same key returns the same candidate."`
	Body api.Proposal
},
) (api.Decision, int, error) {
	d, err := r.engine.Propose(ctx, engine.Request{Grant: c.grant, Key: strings.Trim(in.Key, `"`), Wait: in.Wait.Duration}, in.Body)
	return d, d.Status(), err
}

func (r routes) actions(ctx context.Context, grant *kernel.Grant, in *ToolFormat) (api.Catalogue, error) {
	return provider.WithTools(in.Format, r.engine.Catalogue(ctx, grant)), nil
}

func (r routes) readState(ctx context.Context, grant *kernel.Grant, in *struct{ Body api.StateQuery }) (api.Snapshot, error) {
	snapshot, why, err := r.engine.ReadState(ctx, grant, in.Body)
	if why != nil && err == nil {
		err = door.ReasonsProblem(kernel.RefusalDecision(why).Status(), why)
	}
	return snapshot, err
}

func (r routes) unresolved(ctx context.Context, grant *kernel.Grant, in *door.Paging) (api.IntentPage, error) {
	intents, next, err := r.engine.ListOpenIntents(ctx, grant, in.After, in.Limit)
	return api.IntentPage{Intents: intents, Next: door.Cursor(next)}, err
}

func (r routes) follow(ctx context.Context, grant *kernel.Grant, in *struct {
	door.ByID
	Wait door.Wait `query:"wait" doc:"How long to wait; at most 2m."`
},
) (*api.Intent, error) {
	return r.engine.WaitForIntent(ctx, grant, in.ID, in.Wait.Duration)
}

func (r routes) cancel(ctx context.Context, grant *kernel.Grant, in *door.ByID) (*api.Intent, error) {
	return r.engine.CancelAsAgent(ctx, grant, in.ID)
}

func (r routes) reconcile(ctx context.Context, grant *kernel.Grant, in *door.ByID) (*api.Intent, error) {
	return r.engine.ReadBackAsAgent(ctx, grant, in.ID)
}

func (r routes) compensate(ctx context.Context, c caller, in *struct {
	door.ByID
	Wait door.Wait `query:"wait" default:"20s" doc:"How long to wait for the new intent to close or to need a person; at most 2m."`
},
) (*api.Intent, int, error) {
	if err := c.checkActive(); err != nil {
		return nil, 0, err
	}
	d, err := r.engine.Compensate(ctx, engine.Request{Grant: c.grant, Wait: in.Wait.Duration}, in.ID)
	if err == nil && (d.Intent == nil || d.Decision == api.Paused) {
		err = door.ReasonsProblem(d.Status(), d.Reasons)
	}
	return d.Intent, d.Status(), err
}
