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

func noIntent(id string) error { return kernel.Deny(kernel.NotFound, "there is no intent %.60q", id) }

func (a Admitter) load(ctx context.Context, id string) (i *kernel.Intent, now time.Time, err error) {
	err = a.Store.Glance(ctx, func(tx *store.Tx) error {
		if i, now = tx.Intent(id), tx.Now(); i == nil {
			return noIntent(id)
		}
		return nil
	})
	return i, now, err
}

// owned loads an intent that the grant's agent may act on.
func (a Admitter) owned(ctx context.Context, grant *kernel.Grant, id string) (i *kernel.Intent, now time.Time, err error) {
	err = a.InTurn(ctx, func() (err error) {
		i, now, err = a.load(ctx, id)
		return err
	})
	if err != nil {
		return nil, now, err
	}
	switch kernel.Sees(grant, i) {
	case kernel.Nothing:
		return nil, now, noIntent(id)
	case kernel.Glimpse:
		return nil, now, kernel.Deny(kernel.Forbidden, "%s was proposed under other authority; this grant may only follow it", id)
	}
	return i, now, nil
}

// Follow shows an agent an intent, once that is closed or escalated or the wait is over.
func (a Admitter) Follow(ctx context.Context, grant *kernel.Grant, id string, wait time.Duration) (*api.Intent, error) {
	return a.await(ctx, a.InTurn, grant, id, wait, nil, func(i *kernel.Intent) bool { return !i.State.Open() || i.State == api.Escalated })
}

// await shows an intent once that is enough or the wait is over. If this process is sending it, sent says how that ended.
func (a Admitter) await(ctx context.Context, inTurn turn, grant *kernel.Grant, id string, wait time.Duration, sent <-chan *kernel.Intent, enough func(*kernel.Intent) bool) (*api.Intent, error) {
	waiting, cancel := context.WithTimeout(ctx, wait)
	defer cancel()
	if sent != nil {
		select {
		case i := <-sent:
			if i != nil && enough(i) && ctx.Err() == nil {
				return kernel.View(i, kernel.Sees(grant, i)), a.tell(ctx, i, grant.RequestorOf(i))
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
			i, _, err = a.load(ctx, id)
			return err
		})
		if err != nil {
			return nil, err
		}
		sight := kernel.Sees(grant, i)
		if sight == kernel.Nothing {
			return nil, noIntent(id)
		}
		if last || enough(i) {
			return kernel.View(i, sight), a.tell(ctx, i, grant.RequestorOf(i))
		}
		select {
		case <-signal:
		case <-waiting.Done():
		case <-a.Draining:
			cancel()
		}
	}
}

// tell notes that the outcome is about to reach a caller who is still there.
func (a Admitter) tell(ctx context.Context, i *kernel.Intent, requestor string) error {
	if !i.OwesTelling(requestor) {
		return nil
	}
	return a.Store.Write(ctx, func(tx *store.Tx) error {
		stored := tx.Intent(i.ID)
		if stored == nil { // a failover has lost it
			return active.ErrNotOnRecord
		}
		tx.Apply(kernel.Tell(stored, requestor, tx.Now()))
		return nil
	})
}

// Unresolved is one page of the open intents that a grant's agent may see, and the cursor of the next.
func (a Admitter) Unresolved(ctx context.Context, grant *kernel.Grant, cursor int64, limit int) (page []api.Intent, next int64, err error) {
	open := slices.DeleteFunc(api.States(), func(s api.State) bool { return !s.Open() })
	err = a.viewInTurn(ctx, func(tx *store.Tx) error {
		size := 0
		for page, next = []api.Intent{}, cursor; len(page) < limit && size < MaxPageBytes; {
			var intents []*kernel.Intent
			intents, next = tx.Intents(open, next, min(limit-len(page), intentsAtOnce))
			for _, i := range intents {
				if sight := kernel.Sees(grant, i); sight != kernel.Nothing {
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

// Withdraw cancels an intent for its agent. Its reply does not count as telling the outcome, since an MCP client that cancels never reads it.
func (a Admitter) Withdraw(ctx context.Context, grant *kernel.Grant, id string) (*api.Intent, error) {
	i, _, err := a.owned(ctx, grant, id)
	if err != nil {
		return nil, err
	}
	err = a.InTurn(ctx, func() (err error) {
		i, err = a.change(ctx, id, grant.Agent, "cancel", func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
			return kernel.Cancel(i, grant.Agent, tx.Now()), nil
		})
		return err
	})
	if err != nil {
		return nil, err
	}
	return kernel.View(i, kernel.Sees(grant, i)), nil
}

// Reconcile reads an intent back for its agent.
func (a Admitter) Reconcile(ctx context.Context, grant *kernel.Grant, id string) (*api.Intent, error) {
	_, _, err := a.owned(ctx, grant, id)
	if err == nil {
		err = Reconciler{Deployment: a.Deployment}.ReadBack(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	return a.Follow(ctx, grant, id, 0)
}
