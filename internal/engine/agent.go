package engine

import (
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

const (
	// maxPageBytes is the size after which a page of an agent's intents is cut short.
	maxPageBytes = 2 << 20
	// intentLoadBatch is how many intents are loaded at a time for such a page.
	intentLoadBatch = 16
)

// loadOwnIntent loads an intent that the grant's agent may act on.
func (e *Engine) loadOwnIntent(ctx context.Context, grant *kernel.Grant, id string) (i *kernel.Intent, now time.Time, err error) {
	err = e.WithDBSlot(ctx, func() (err error) {
		i, now, err = e.loadIntent(ctx, id)
		return err
	})
	if err != nil {
		return nil, now, err
	}
	switch kernel.VisibilityTo(grant, i) {
	case kernel.Hidden:
		return nil, now, intentNotFound(id)
	case kernel.StateOnly:
		return nil, now, kernel.Forbiddenf("%s was proposed under other authority; this grant may only follow it", id)
	}
	return i, now, nil
}

// WaitForIntent returns an agent's view of an intent when the intent is closed or escalated, or
// the wait is over.
func (e *Engine) WaitForIntent(ctx context.Context, grant *kernel.Grant, id string, wait time.Duration) (*api.Intent, error) {
	isFinal := func(i *kernel.Intent) bool { return !i.State.Open() || i.State == api.Escalated }
	return e.awaitIntent(ctx, Request{Grant: grant, Wait: wait}, id, nil, isFinal)
}

// awaitIntent returns the agent's view of an intent when isReady accepts it, r.Wait is over, or the
// engine has stopped. If this process is sending the intent, sent delivers the result of that send,
// which saves a query.
func (e *Engine) awaitIntent(
	ctx context.Context, r Request, id string, sent <-chan *kernel.Intent, isReady func(*kernel.Intent) bool,
) (*api.Intent, error) {
	reply := func(i *kernel.Intent) (*api.Intent, error) {
		return kernel.View(i, kernel.VisibilityTo(r.Grant, i)), e.markTold(ctx, i, r.Grant.RequestorOf(i))
	}
	waiting, stopWaiting := context.WithTimeout(ctx, r.Wait)
	defer stopWaiting()
	if sent != nil {
		select {
		case i := <-sent:
			if i != nil && isReady(i) && ctx.Err() == nil {
				return reply(i)
			}
		case <-waiting.Done():
		case <-e.scheduler.stopped:
		}
	}

	changed, stop := e.store.Watch(id)
	defer stop()
	for {
		waitOver := waiting.Err() != nil
		var i *kernel.Intent
		err := e.withRequestSlot(ctx, r, func() (err error) {
			i, _, err = e.loadIntent(ctx, id)
			return err
		})
		if err != nil {
			return nil, err
		}
		if kernel.VisibilityTo(r.Grant, i) == kernel.Hidden {
			return nil, intentNotFound(id)
		}
		if waitOver || isReady(i) {
			return reply(i)
		}
		select {
		case <-changed:
		case <-waiting.Done():
		case <-e.scheduler.stopped:
			stopWaiting()
		}
	}
}

// markTold records that the intent's outcome is about to reach a caller who is still connected.
// Until then, a repeat of the proposal is treated as a retry for longer.
func (e *Engine) markTold(ctx context.Context, i *kernel.Intent, requestor string) error {
	if !i.NeedsMarkTold(requestor) {
		return nil
	}
	return e.store.Write(ctx, updateIntent(i.ID, func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		return kernel.MarkTold(i, requestor, tx.Now()), nil
	}))
}

// ListOpenIntents returns one page of the open intents that a grant may see, and the next cursor.
func (e *Engine) ListOpenIntents(ctx context.Context, grant *kernel.Grant, cursor int64, limit int) (page []api.Intent, next int64, err error) {
	open := slices.DeleteFunc(api.States(), func(s api.State) bool { return !s.Open() })
	err = e.readWithSlot(ctx, func(tx *store.ReadTx) (err error) {
		page = []api.Intent{}
		next = cursor
		for size := 0; len(page) < limit && size < maxPageBytes; {
			var intents []*kernel.Intent
			intents, next, err = tx.Intents(open, next, min(limit-len(page), intentLoadBatch))
			if err != nil {
				return err
			}
			for _, i := range intents {
				if visibility := kernel.VisibilityTo(grant, i); visibility != kernel.Hidden {
					view := *kernel.View(i, visibility)
					page = append(page, view)
					size += len(canon.Encode(view))
				}
			}
			if next == 0 {
				break
			}
		}
		return nil
	})
	return page, next, err
}

// CancelAsAgent cancels an intent for its agent. The reply does not count as telling the outcome,
// because an MCP client that cancels never reads it.
func (e *Engine) CancelAsAgent(ctx context.Context, grant *kernel.Grant, id string) (*api.Intent, error) {
	i, _, err := e.loadOwnIntent(ctx, grant, id)
	if err != nil {
		return nil, err
	}
	err = e.WithDBSlot(ctx, func() (err error) {
		i, err = e.applyTransition(ctx, id, grant.Agent, "cancel", func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
			return kernel.Cancel(i, grant.Agent, tx.Now()), nil
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return kernel.View(i, kernel.VisibilityTo(grant, i)), nil
}

// AbandonIntent cancels, in Doorsill's own name, an intent that the grant could cancel.
func (e *Engine) AbandonIntent(ctx context.Context, grant *kernel.Grant, id, why string) error {
	if _, _, err := e.loadOwnIntent(ctx, grant, id); err != nil {
		return err
	}
	abandon := func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		return kernel.Abandon(i, why, tx.Now()), nil
	}
	_, err := e.applyTransition(ctx, id, kernel.InProcess, "cancel", abandon)
	return err
}

// ReadBackAsAgent reads an intent back now for its agent, and returns the updated intent.
func (e *Engine) ReadBackAsAgent(ctx context.Context, grant *kernel.Grant, id string) (*api.Intent, error) {
	if _, _, err := e.loadOwnIntent(ctx, grant, id); err != nil {
		return nil, err
	}
	if err := e.readBackNow(ctx, id); err != nil {
		return nil, err
	}
	return e.WaitForIntent(ctx, grant, id, 0)
}

// RecordAgentEvent commits an event about an agent's request that changed nothing else.
func (e *Engine) RecordAgentEvent(ctx context.Context, event kernel.Event) error {
	return e.WithDBSlot(ctx, func() error { return e.store.RecordEvent(ctx, event) })
}
