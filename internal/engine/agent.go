package engine

import (
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

func intentNotFound(id string) error {
	return kernel.NotFoundf("there is no intent %.60q", id)
}

func (a Engine) loadIntent(ctx context.Context, id string) (i *kernel.Intent, now time.Time, err error) {
	err = a.Store.ReadNoSnapshot(ctx, func(tx *store.Tx) error {
		i, now = tx.Intent(id), tx.Now()
		if i == nil {
			return intentNotFound(id)
		}
		return nil
	})
	return i, now, err
}

// loadOwnIntent loads an intent that the grant's agent may act on.
func (a Engine) loadOwnIntent(ctx context.Context, grant *kernel.Grant, id string) (i *kernel.Intent, now time.Time, err error) {
	err = a.WithDBSlot(ctx, func() (err error) {
		i, now, err = a.loadIntent(ctx, id)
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

// WaitForIntent shows an agent an intent, once that is closed or escalated or the wait is over.
func (a Engine) WaitForIntent(ctx context.Context, grant *kernel.Grant, id string, wait time.Duration) (*api.Intent, error) {
	return a.awaitIntent(ctx, a.WithDBSlot, grant, id, wait, nil, func(i *kernel.Intent) bool { return !i.State.Open() || i.State == api.Escalated })
}

// awaitIntent shows an intent once that is enough or the wait is over. If this process is sending it, sent says how that ended.
func (a Engine) awaitIntent(ctx context.Context, inTurn turn, grant *kernel.Grant, id string, wait time.Duration, sent <-chan *kernel.Intent, enough func(*kernel.Intent) bool) (*api.Intent, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if sent != nil {
		select {
		case i := <-sent:
			if i != nil && enough(i) && ctx.Err() == nil {
				return kernel.View(i, kernel.VisibilityTo(grant, i)), a.markOutcomeDelivered(ctx, i, grant.RequestorOf(i))
			}
		case <-waiting.Done():
		case <-a.Draining:
		}
	}
	signal, stop := a.Store.Watch(id)
	defer stop()
	for {
		last := waiting.Err() != nil
		var i *kernel.Intent
		err := inTurn(ctx, func() (err error) {
			i, _, err = a.loadIntent(ctx, id)
			return err
		})
		if err != nil {
			return nil, err
		}
		sight := kernel.VisibilityTo(grant, i)
		if sight == kernel.Hidden {
			return nil, intentNotFound(id)
		}
		if last || enough(i) {
			return kernel.View(i, sight), a.markOutcomeDelivered(ctx, i, grant.RequestorOf(i))
		}
		select {
		case <-signal:
		case <-waiting.Done():
		case <-a.Draining:
			cancel()
		}
	}
}

// markOutcomeDelivered notes that the outcome is about to reach a caller who is still there.
func (a Engine) markOutcomeDelivered(ctx context.Context, i *kernel.Intent, requestor string) error {
	if !i.NeedsMarkTold(requestor) {
		return nil
	}
	return a.Store.Write(ctx, func(tx *store.Tx) error {
		stored := tx.Intent(i.ID)
		if stored == nil { // a failover has lost it
			return active.ErrIntentLost
		}
		tx.Apply(kernel.MarkTold(stored, requestor, tx.Now()))
		return nil
	})
}

// ListOpenIntents is one page of the open intents that a grant's agent may see, and the cursor of the next.
func (a Engine) ListOpenIntents(ctx context.Context, grant *kernel.Grant, cursor int64, limit int) (page []api.Intent, next int64, err error) {
	open := slices.DeleteFunc(api.States(), func(s api.State) bool { return !s.Open() })
	err = a.viewWithSlot(ctx, func(tx *store.Tx) error {
		size := 0
		for page, next = []api.Intent{}, cursor; len(page) < limit && size < MaxPageBytes; {
			var intents []*kernel.Intent
			intents, next = tx.Intents(open, next, min(limit-len(page), intentLoadBatch))
			for _, i := range intents {
				if sight := kernel.VisibilityTo(grant, i); sight != kernel.Hidden {
					page = append(page, *kernel.View(i, sight))
					size += len(canon.Encode(page[len(page)-1]))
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

// CancelAsAgent cancels an intent for its agent. Its reply does not count as telling the outcome, since an MCP client that cancels never reads it.
func (a Engine) CancelAsAgent(ctx context.Context, grant *kernel.Grant, id string) (*api.Intent, error) {
	i, _, err := a.loadOwnIntent(ctx, grant, id)
	if err != nil {
		return nil, err
	}
	err = a.WithDBSlot(ctx, func() (err error) {
		i, err = a.applyTransition(ctx, id, grant.Agent, "cancel", func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
			return kernel.Cancel(i, grant.Agent, tx.Now()), nil
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return kernel.View(i, kernel.VisibilityTo(grant, i)), nil
}

// ReadBackAsAgent reads an intent back for its agent.
func (a Engine) ReadBackAsAgent(ctx context.Context, grant *kernel.Grant, id string) (*api.Intent, error) {
	_, _, err := a.loadOwnIntent(ctx, grant, id)
	if err == nil {
		err = Reconciler{Releases: a.Releases}.ReadBack(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	return a.WaitForIntent(ctx, grant, id, 0)
}
