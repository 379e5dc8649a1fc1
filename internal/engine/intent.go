package engine

import (
	"context"
	"errors"
	"time"

	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// ErrIntentLost means that a committed intent or attempt is no longer in the database, as after a
// failover that lost commits.
var ErrIntentLost = errors.New("the database no longer has the intent or its attempt")

func intentNotFound(id string) error {
	return kernel.NotFoundf("there is no intent %.60q", id)
}

// findIntent returns an intent, or nil if there is none, and the database's time.
func (e *Engine) findIntent(ctx context.Context, id string) (i *kernel.Intent, now time.Time, err error) {
	err = e.store.ReadNoSnapshot(ctx, func(tx *store.ReadTx) (err error) {
		i, err = tx.Intent(id)
		now = tx.Now()
		return err
	})
	return i, now, err
}

// loadIntent is findIntent for an id that a caller supplied. An unknown id is an error.
func (e *Engine) loadIntent(ctx context.Context, id string) (*kernel.Intent, time.Time, error) {
	i, now, err := e.findIntent(ctx, id)
	if err == nil && i == nil {
		err = intentNotFound(id)
	}
	return i, now, err
}

// requireIntent checks the result of loading an intent that is known to have been committed. It
// returns [ErrIntentLost] if the intent is gone.
func requireIntent(i *kernel.Intent, err error) (*kernel.Intent, error) {
	if err == nil && i == nil {
		err = ErrIntentLost
	}
	return i, err
}

// updateIntent returns a transaction that applies a transition to a committed intent.
func updateIntent(id string, step transition) func(*store.WriteTx) error {
	return func(tx *store.WriteTx) error {
		i, err := requireIntent(tx.Intent(id))
		if err != nil {
			return err
		}
		change, err := step(tx, i)
		if err != nil {
			return err
		}
		tx.Apply(change)
		return nil
	}
}

// transition returns the change that a request makes to an intent, or the reason to refuse it.
type transition func(*store.WriteTx, *kernel.Intent) (*kernel.Change, error)

// applyTransition commits a transition and returns the updated intent. If the transition refuses,
// the refusal is recorded under the given principal and request name.
func (e *Engine) applyTransition(ctx context.Context, id, by, request string, step transition) (*kernel.Intent, error) {
	var change *kernel.Change
	err := e.store.Write(ctx, func(tx *store.WriteTx) error {
		i, err := tx.Intent(id)
		if err != nil {
			return err
		}
		if i == nil {
			return intentNotFound(id)
		}
		change, err = step(tx, i)
		if err != nil {
			return err
		}
		tx.Apply(change)
		return nil
	})
	if err != nil {
		return nil, e.store.RecordRefusal(ctx, id, by, request, err)
	}
	return change.Intent, nil
}

// ConnectorName returns the connector that an intent was sent through. Without an intent, it returns
// the one that the action uses now. It returns "" if that is not known.
func (e *Engine) ConnectorName(ctx context.Context, action, intent string) string {
	if intent != "" {
		i, _, err := e.loadIntent(ctx, intent)
		if err != nil {
			return ""
		}
		return i.Terms.Connector
	}
	if a := e.releases.Active().Actions[action]; a != nil {
		return a.Execute.Connector()
	}
	return ""
}
