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

const (
	// pageReadTimeout limits how long a slow target can delay a console page.
	pageReadTimeout = 2 * time.Second
	// staleReadTimeout limits that for any other request that reads a waiting intent's state.
	staleReadTimeout = 10 * time.Second
)

// CheckStale reads the state of a waiting intent before it is shown to a person, and stops the
// intent if it is stale. It does nothing for any other id.
func (e *Engine) CheckStale(ctx context.Context, p api.Person, id string) (kernel.Staleness, error) {
	return e.checkStale(ctx, p, id, pageReadTimeout)
}

func (e *Engine) checkStale(ctx context.Context, p api.Person, id string, timeout time.Duration) (kernel.Staleness, error) {
	var i *kernel.Intent
	err := e.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) {
		i, err = tx.PeekIntent(id)
		return err
	})
	if err != nil || !e.releases.ReadScope(p).CanReadIntent(i) || i.ExpiresAt().IsZero() {
		return kernel.Staleness{}, err
	}
	// The action may be missing only until an invalid file is fixed, so the intent is not stopped.
	if e.releases.Snapshot().ForIntent(i).Actions[i.Terms.Action] == nil {
		return kernel.Staleness{Unreadable: true}, nil
	}
	return e.stopIfStale(ctx, id, timeout)
}

// stopIfStale reads the state of a waiting intent again, and stops the intent if it can no longer
// pass the gate. It does nothing to an intent that is not waiting.
func (e *Engine) stopIfStale(ctx context.Context, id string, timeout time.Duration) (staleness kernel.Staleness, err error) {
	err = e.releases.WithSnapshot(ctx, func(snapshot *active.Snapshot) error {
		in, err := e.loadGateInputs(ctx, snapshot, id)
		if err != nil {
			return err
		}
		i := in.intent
		action := snapshot.ForIntent(i).Actions[i.Terms.Action]
		readCtx, cancel := context.WithTimeout(connector.WithGrant(ctx, i.Origin.Grant), timeout)
		defer cancel()
		undo, undoCall, err := e.prepareUndo(readCtx, in.undoes)
		if err != nil {
			return err
		}
		call := e.caller(readCtx, action, i.Terms.Destinations)
		reading := outbound.RunWithUndo(i.Reread(action, in.facts, undo), call, undoCall).Result()
		_, staleness = kernel.StopIfStale(i, action, in.facts, reading)
		if len(staleness.Changes) == 0 {
			return nil // the usual case, which needs no write
		}
		return e.store.Write(ctx, func(tx *store.WriteTx) error {
			i, err := requireIntent(tx.Intent(id))
			if err != nil {
				return err
			}
			facts, err := tx.Facts(i.GateQuery(action, reading))
			if err != nil {
				return err
			}
			if err := snapshot.CheckCurrent(tx.ReadTx); err != nil {
				return err
			}
			var change *kernel.Change
			change, staleness = kernel.StopIfStale(i, action, facts, reading)
			if change != nil {
				tx.Apply(change)
			}
			return nil
		})
	})
	return staleness, err
}
