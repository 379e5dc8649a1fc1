package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// These limit how long a slow target can hold up a page, and any other request that reads a waiting intent's state.
const (
	pageReadTimeout  = 2 * time.Second
	staleReadTimeout = 10 * time.Second
)

// Recheck reads the state of a waiting intent for a person who is about to be shown it, and stops it if it is stale.
// It does nothing for any other id.
func (a Admitter) Recheck(ctx context.Context, p api.Person, id string) (kernel.Staleness, error) {
	return a.recheck(ctx, p, id, pageReadTimeout)
}

func (a Admitter) recheck(ctx context.Context, p api.Person, id string, timeout time.Duration) (kernel.Staleness, error) {
	var i *kernel.Intent
	err := a.Store.Glance(ctx, func(tx *store.Tx) error {
		i = tx.Peek(id)
		return nil
	})
	if err != nil || !a.Purview(p).Sees(i) || i.ExpiresAt().IsZero() {
		return kernel.Staleness{}, err
	}
	if a.Governing().Over(i).Actions[i.Terms.Action] == nil {
		return kernel.Staleness{Unread: true}, nil // its action may be missing only until a faulty file is repaired
	}
	return a.stopIfStale(ctx, id, timeout)
}

// stopIfStale reads the state of a waiting intent again, and stops the intent if it can no longer pass the gate.
// It does nothing to an intent that is not waiting.
func (a Admitter) stopIfStale(ctx context.Context, id string, timeout time.Duration) (found kernel.Staleness, err error) {
	err = a.Holding(ctx, func(g *active.Governing) error {
		var i, original *kernel.Intent
		var facts kernel.Facts
		err := a.Store.View(ctx, func(tx *store.Tx) error {
			i = tx.Intent(id)
			if i == nil {
				return active.ErrNotOnRecord
			}
			facts = tx.Facts(i.GateWants(nil, nil))
			if i.Undoes != "" && i.State.Open() {
				original = tx.Intent(i.Undoes)
			}
			return g.Holds(tx)
		})
		if err != nil {
			return err
		}
		action := g.Over(i).Actions[i.Terms.Action]
		readCtx, cancel := context.WithTimeout(connector.For(ctx, i.Origin.Grant), timeout)
		defer cancel()
		undo, err := a.Undo(readCtx, original)
		if err != nil {
			return err
		}
		reading := i.Reread(action, facts, a.Caller(readCtx, action, i.Terms.Destinations), undo)
		_, found = kernel.StopIfStale(i, action, facts, reading)
		if len(found.Moved) == 0 {
			return nil // the usual case needs no write
		}
		return a.Store.Write(ctx, func(tx *store.Tx) error {
			i := tx.Intent(id)
			if i == nil {
				return active.ErrNotOnRecord
			}
			facts := tx.Facts(i.GateWants(action, reading))
			if err := g.Holds(tx); err != nil {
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
