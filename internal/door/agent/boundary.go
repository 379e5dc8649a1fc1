package agent

import (
	"cmp"
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/client"
	"github.com/doorsill/doorsill/internal/door"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
)

// boundary is the routes of this door, as the MCP and provider doors call them for one grant.
type boundary struct {
	routes
	door  *door.Door[caller]
	grant *kernel.Grant
}

func (b boundary) Actions(ctx context.Context) (api.Catalogue, error) {
	err := b.door.Ready(ctx)
	return b.Catalogue(ctx, b.grant), b.door.Problem(err)
}

func (b boundary) ReadState(ctx context.Context, query api.StateQuery) (api.Snapshot, error) {
	if err := b.door.Ready(ctx); err != nil {
		return api.Snapshot{}, b.door.Problem(err)
	}
	reply, err := b.readState(ctx, b.grant, &struct{ Body api.StateQuery }{query})
	return reply.Body, b.door.Problem(err)
}

func (b boundary) Propose(ctx context.Context, p api.Proposal, options client.Options) (api.Decision, error) {
	d, err := b.routes.Propose(ctx, engine.Request{Grant: b.grant, Wait: options.Wait}, p)
	return d, b.door.Problem(err)
}

func (b boundary) Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error) {
	return b.intent(b.WaitForIntent(ctx, b.grant, id, wait))
}

func (b boundary) Cancel(ctx context.Context, id string) (api.Intent, error) {
	return b.intent(b.CancelAsAgent(ctx, b.grant, id))
}

func (b boundary) intent(i *api.Intent, err error) (api.Intent, error) {
	return *cmp.Or(i, new(api.Intent)), b.door.Problem(err)
}

func (b boundary) Case(ctx context.Context, id, purpose string) (api.CaseFile, error) {
	f, err := inTurn(ctx, b.Engine, func() (api.CaseFile, error) {
		return b.services.Cases.GetForAgent(ctx, b.grant, id, purpose)
	})
	return f, b.door.Problem(err)
}

func (b boundary) Unresolved(ctx context.Context, page client.Page) (api.IntentPage, error) {
	reply, err := b.unresolved(ctx, b.grant, &door.Paging{Limit: page.Limit})
	return reply.Body, b.door.Problem(err)
}

func (b boundary) Granted() api.Catalogue { return b.routes.UncheckedCatalogue(b.grant) }

func (b boundary) Batch(ctx context.Context, key string, wait time.Duration, proposals []api.Proposal) ([]api.Decision, error) {
	return b.routes.ProposeBatch(ctx, engine.Request{Grant: b.grant, Key: key, Wait: wait}, proposals)
}

func (b boundary) Unassembled(ctx context.Context, p api.Proposal, format api.Format, why api.Code) error {
	return b.RecordAgentEvent(ctx, kernel.AssemblyFailedEvent(b.grant, p, format, why))
}
