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

// backend gives the MCP and provider doors in-process access to this door's operations, for one grant.
type backend struct {
	routes
	door  *door.Door[caller]
	grant *kernel.Grant
}

func (b backend) Actions(ctx context.Context) (api.Catalogue, error) {
	err := b.door.SyncRelease(ctx)
	return b.engine.Catalogue(ctx, b.grant), b.door.PublicError(err)
}

func (b backend) ReadState(ctx context.Context, query api.StateQuery) (api.Snapshot, error) {
	if err := b.door.SyncRelease(ctx); err != nil {
		return api.Snapshot{}, b.door.PublicError(err)
	}
	snapshot, err := b.readState(ctx, b.grant, &struct{ Body api.StateQuery }{query})
	return snapshot, b.door.PublicError(err)
}

func (b backend) Propose(ctx context.Context, p api.Proposal, options client.Options) (api.Decision, error) {
	d, err := b.engine.Propose(ctx, engine.Request{Grant: b.grant, Wait: options.Wait}, p)
	return d, b.door.PublicError(err)
}

func (b backend) Intent(ctx context.Context, id string, wait time.Duration) (api.Intent, error) {
	return b.intent(b.engine.WaitForIntent(ctx, b.grant, id, wait))
}

func (b backend) Cancel(ctx context.Context, id string) (api.Intent, error) {
	return b.intent(b.engine.CancelAsAgent(ctx, b.grant, id))
}

func (b backend) intent(i *api.Intent, err error) (api.Intent, error) {
	return *cmp.Or(i, new(api.Intent)), b.door.PublicError(err)
}

func (b backend) Case(ctx context.Context, id, purpose string) (f api.CaseFile, err error) {
	err = b.engine.WithDBSlot(ctx, func() error {
		f, err = b.services.Cases.GetForAgent(ctx, b.grant, id, purpose)
		return err
	})
	return f, b.door.PublicError(err)
}

func (b backend) Unresolved(ctx context.Context, page client.Page) (api.IntentPage, error) {
	found, err := b.unresolved(ctx, b.grant, &door.Paging{Limit: page.Limit})
	return found, b.door.PublicError(err)
}
