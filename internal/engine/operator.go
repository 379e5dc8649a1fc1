package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// applyForPerson commits a transition that a person requested. Neither the reply nor a refusal
// reveals more than the person may read.
func (e *Engine) applyForPerson(ctx context.Context, p api.Person, id, request string, step transition) (*api.Intent, error) {
	scope := e.releases.ReadScope(p)
	var now time.Time
	updated, err := e.applyTransition(ctx, id, p.ID, request, func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		if err := kernel.Authorize(p, kernel.PermAccessIntent, i.AsResource()); err != nil {
			return nil, err
		}
		now = tx.Now()
		return step(tx, i)
	})
	if err != nil {
		return nil, err
	}
	if !scope.CanReadIntent(updated) {
		return kernel.View(updated, kernel.StateOnly), nil
	}
	return kernel.ReviewerView(updated, now), nil
}

// approverFacts loads the current roles of the intent's approvers and of p.
func approverFacts(tx *store.ReadTx, i *kernel.Intent, p api.Person) (kernel.Facts, error) {
	return tx.Facts(kernel.FactQuery{People: append(i.Approvers(), p.ID)})
}

// Approve records a person's approval. It first reads the state again. If the intent has become
// stale, no approval is recorded, and the reply is the stopped intent with the reasons.
func (e *Engine) Approve(ctx context.Context, p api.Person, id string, opinion api.Opinion) (*api.Intent, error) {
	// Only an approval that would be accepted may cause a call to the target.
	var acceptable bool
	err := e.store.Read(ctx, func(tx *store.ReadTx) error {
		i, err := tx.PeekIntent(id)
		if err != nil || i == nil || i.State != api.AwaitingApproval {
			return err
		}
		facts, err := approverFacts(tx, i, p)
		if err != nil {
			return err
		}
		_, refusal := kernel.Approve(i, p, opinion, e.releases.Active(), facts)
		acceptable = refusal == nil
		return nil
	})
	if err != nil {
		return nil, err
	}
	var staleness kernel.Staleness
	if acceptable {
		staleness, err = e.stopIfStale(ctx, id, staleReadTimeout)
		if err != nil {
			return nil, err
		}
	}
	if staleness.Stopped {
		return e.ShowIntent(ctx, p, id)
	}
	return e.applyForPerson(ctx, p, id, "approve", func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		if err := staleness.CheckApprovable(); err != nil {
			return nil, err
		}
		facts, err := approverFacts(tx.ReadTx, i, p)
		if err != nil {
			return nil, err
		}
		return kernel.Approve(i, p, opinion, e.releases.Active(), facts)
	})
}

// PasskeyChallenge returns what a person's passkey must sign to approve an intent. It changes nothing.
func (e *Engine) PasskeyChallenge(ctx context.Context, p api.Person, id string) (api.Challenge, error) {
	i, _, err := e.loadReadableIntent(ctx, p, id)
	if err != nil {
		return api.Challenge{}, err
	}
	return i.Challenge(e.releases.Active(), p.ID), nil
}

// Reject records a person's rejection.
func (e *Engine) Reject(ctx context.Context, p api.Person, id string, opinion api.Opinion) (*api.Intent, error) {
	return e.applyForPerson(ctx, p, id, "reject", func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		change, err := kernel.Reject(i, p, opinion, tx.Now())
		if err != nil {
			return nil, err
		}
		// Otherwise the agent's next proposal would be sent on a pre-approval from before the rejection.
		return change, tx.WithdrawPreApprovals(i.PreApprovalKey(), p.ID)
	})
}

// RevokeApproval takes back a person's approval. A revision that is not empty must be the intent's
// current one.
func (e *Engine) RevokeApproval(ctx context.Context, p api.Person, id, revision string) (*api.Intent, error) {
	return e.applyForPerson(ctx, p, id, "revoke-approval", func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		if err := i.CheckRevision(revision); err != nil {
			return nil, err
		}
		facts, err := approverFacts(tx.ReadTx, i, p)
		if err != nil {
			return nil, err
		}
		return kernel.RevokeApproval(i, p.ID, p.ID, e.releases.Active(), facts)
	})
}

// Resolve records a person's statement of whether an intent took effect.
func (e *Engine) Resolve(ctx context.Context, p api.Person, id string, r api.Resolution) (*api.Intent, error) {
	return e.applyForPerson(ctx, p, id, "resolve", func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		if err := kernel.Authorize(p, kernel.PermResolveIntent, i.AsResource()); err != nil {
			return nil, err
		}
		return kernel.Resolve(i, p, r, tx.Now())
	})
}

// Cancel cancels an intent for its requestor, or for a person who may intervene in it. A revision
// that is not empty must be the intent's current one. Repeating a cancel changes nothing, and is not
// refused.
func (e *Engine) Cancel(ctx context.Context, p api.Person, id, revision string) (*api.Intent, error) {
	return e.applyForPerson(ctx, p, id, "cancel", func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		if err := kernel.Authorize(p, kernel.PermCancelIntent, i.AsResource()); err != nil {
			return nil, err
		}
		if err := i.CheckRevision(revision); err != nil && !i.CancelRequested {
			return nil, err
		}
		return kernel.Cancel(i, p.ID, tx.Now()), nil
	})
}

// loadReadableIntent loads an intent for a person. One that they may not read is reported as not found.
func (e *Engine) loadReadableIntent(ctx context.Context, p api.Person, id string) (*kernel.Intent, time.Time, error) {
	i, now, err := e.loadIntent(ctx, id)
	if err != nil {
		return nil, now, err
	}
	if !e.releases.ReadScope(p).CanReadIntent(i) {
		return nil, now, intentNotFound(id)
	}
	return i, now, nil
}

// ShowIntent returns a reviewer's view of an intent.
func (e *Engine) ShowIntent(ctx context.Context, p api.Person, id string) (*api.Intent, error) {
	i, now, err := e.loadReadableIntent(ctx, p, id)
	if err != nil {
		return nil, err
	}
	return kernel.ReviewerView(i, now), nil
}

// Refresh reads an intent back now for a person. If the intent is still waiting, it reads the state
// instead, and stops the intent if that has changed.
func (e *Engine) Refresh(ctx context.Context, p api.Person, id string) (*api.Intent, error) {
	if _, _, err := e.loadReadableIntent(ctx, p, id); err != nil {
		return nil, err
	}
	if _, err := e.checkStale(ctx, p, id, staleReadTimeout); err != nil {
		return nil, err
	}
	if err := e.readBackNow(ctx, id); err != nil {
		return nil, err
	}
	return e.ShowIntent(ctx, p, id)
}

// ListIntents returns one page of the intents that a person may read, and the next cursor. An empty
// list of states matches every state.
func (e *Engine) ListIntents(ctx context.Context, p api.Person, states []string, cursor int64, limit int) (page []api.Intent, next int64, err error) {
	query := store.Query{Search: api.Search{States: states}, Scope: new(e.releases.ReadScope(p))}
	err = e.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		var intents []*kernel.Intent
		intents, next, err = tx.SearchIntents(query, cursor, limit)
		if err != nil {
			return err
		}
		page = nil
		for _, i := range intents {
			page = append(page, *kernel.ReviewerView(i, tx.Now()))
		}
		return nil
	})
	return page, next, err
}

// Timeline returns one page of an intent's events, and the next cursor.
func (e *Engine) Timeline(ctx context.Context, p api.Person, id string, cursor int64, limit int) (page []api.Event, next int64, err error) {
	var events []*api.Event
	err = e.store.Read(ctx, func(tx *store.ReadTx) (err error) {
		i, err := tx.Intent(id)
		if err != nil {
			return err
		}
		if !e.releases.ReadScope(p).CanReadIntent(i) {
			return intentNotFound(id)
		}
		events, next, err = tx.Timeline(id, cursor, limit)
		return err
	})
	for _, event := range events {
		page = append(page, *event)
	}
	return page, next, err
}
