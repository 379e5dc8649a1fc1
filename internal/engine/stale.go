package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// These limit how long a slow target can hold up a page, and any other request that reads a waiting intent's state.
const (
	pageReadTimeout  = 2 * time.Second
	staleReadTimeout = 10 * time.Second
)

// CheckStale reads the state of a waiting intent for a person who is about to be shown it, and stops it if it is stale.
// It does nothing for any other id.
func (a Engine) CheckStale(ctx context.Context, p api.Person, id string) (kernel.Staleness, error) {
	return a.checkStale(ctx, p, id, pageReadTimeout)
}

func (a Engine) checkStale(ctx context.Context, p api.Person, id string, timeout time.Duration) (kernel.Staleness, error) {
	var i *kernel.Intent
	err := a.Store.ReadNoSnapshot(ctx, func(tx *store.Tx) error {
		i = tx.PeekIntent(id)
		return nil
	})
	if err != nil || !a.ReadScope(p).CanReadIntent(i) || i.ExpiresAt().IsZero() {
		return kernel.Staleness{}, err
	}
	if a.Snapshot().ForIntent(i).Actions[i.Terms.Action] == nil {
		return kernel.Staleness{Unreadable: true}, nil // its action may be missing only until a faulty file is repaired
	}
	return a.stopIfStale(ctx, id, timeout)
}

// stopIfStale reads the state of a waiting intent again, and stops the intent if it can no longer pass the gate.
// It does nothing to an intent that is not waiting.
func (a Engine) stopIfStale(ctx context.Context, id string, timeout time.Duration) (found kernel.Staleness, err error) {
	err = a.WithSnapshot(ctx, func(g *active.Snapshot) error {
		var i, original *kernel.Intent
		var facts kernel.Facts
		err := a.Store.Read(ctx, func(tx *store.Tx) error {
			i = tx.Intent(id)
			if i == nil {
				return active.ErrIntentLost
			}
			facts = tx.Facts(i.GateQuery(nil, nil))
			if i.Undoes != "" && i.State.Open() {
				original = tx.Intent(i.Undoes)
			}
			return g.CheckCurrent(tx)
		})
		if err != nil {
			return err
		}
		action := g.ForIntent(i).Actions[i.Terms.Action]
		readCtx, cancel := context.WithTimeout(connector.WithParty(ctx, i.Origin.Grant), timeout)
		defer cancel()
		undo, undoCall, err := a.PrepareUndo(readCtx, original)
		if err != nil {
			return err
		}
		reading := outbound.RunWithUndo(i.Reread(action, facts, undo), a.Caller(readCtx, action, i.Terms.Destinations), undoCall).Result()
		_, found = kernel.StopIfStale(i, action, facts, reading)
		if len(found.Changes) == 0 {
			return nil // the usual case needs no write
		}
		return a.Store.Write(ctx, func(tx *store.Tx) error {
			i := tx.Intent(id)
			if i == nil {
				return active.ErrIntentLost
			}
			facts := tx.Facts(i.GateQuery(action, reading))
			if err := g.CheckCurrent(tx); err != nil {
				return err
			}
			var change *kernel.Change
			change, found = kernel.StopIfStale(i, action, facts, reading)
			if change != nil {
				tx.Apply(change)
			}
			return nil
		})
	})
	return found, err
}
