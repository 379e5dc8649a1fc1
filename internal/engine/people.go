package engine

import (
	"cmp"
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

type transition func(*store.Tx, *kernel.Intent) (*kernel.Change, error)

// applyTransition commits one step of an intent. A refusal is recorded too.
func (a Engine) applyTransition(ctx context.Context, id, by, request string, step transition) (*kernel.Intent, error) {
	var change *kernel.Change
	err := a.Store.Write(ctx, func(tx *store.Tx) (err error) {
		i := tx.Intent(id)
		if i == nil {
			return intentNotFound(id)
		}
		change, err = step(tx, i)
		if err == nil {
			tx.Apply(change)
		}
		return err
	})
	if err != nil {
		return nil, a.Store.RecordRefusal(ctx, id, by, request, err)
	}
	return change.Intent, nil
}

// applyForPerson makes a change for a person. Neither its reply nor its refusal tells more than they may read.
func (a Engine) applyForPerson(ctx context.Context, p api.Person, id, request string, step transition) (*api.Intent, error) {
	purview := a.ReadScope(p)
	var now time.Time
	after, err := a.applyTransition(ctx, id, p.ID, request, func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
		if err := kernel.Authorize(p, kernel.PermAccessIntent, i.AsResource()); err != nil {
			return nil, err
		}
		now = tx.Now()
		return step(tx, i)
	})
	if err != nil {
		return nil, err
	}
	if !purview.CanReadIntent(after) {
		return kernel.View(after, kernel.StateOnly), nil
	}
	return kernel.ReviewerView(after, now), nil
}

func approverFacts(tx *store.Tx, i *kernel.Intent, p api.Person) kernel.Facts {
	return tx.Facts(kernel.FactQuery{People: append(i.Approvers(), p.ID)})
}

// Approve takes a person's yes. It first reads the state again. If the intent has become
// stale, no approval is recorded, and the reply is the stopped intent with the reasons.
func (a Engine) Approve(ctx context.Context, p api.Person, id string, opinion api.Opinion) (*api.Intent, error) {
	var acceptable bool
	err := a.Store.Read(ctx, func(tx *store.Tx) error {
		if i := tx.PeekIntent(id); i != nil && i.State == api.AwaitingApproval {
			_, refusal := kernel.Approve(i, p, opinion, a.Active(), approverFacts(tx, i, p))
			acceptable = refusal == nil
		}
		return nil
	})
	var stale kernel.Staleness
	if acceptable && err == nil {
		stale, err = a.stopIfStale(ctx, id, staleReadTimeout)
	}
	if err != nil {
		return nil, err
	}
	if stale.Stopped {
		return a.ShowIntent(ctx, p, id)
	}
	return a.applyForPerson(ctx, p, id, "approve", func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
		if err := stale.CheckApprovable(); err != nil {
			return nil, err
		}
		return kernel.Approve(i, p, opinion, a.Active(), approverFacts(tx, i, p))
	})
}

// Reject takes a person's no.
func (a Engine) Reject(ctx context.Context, p api.Person, id string, opinion api.Opinion) (*api.Intent, error) {
	return a.applyForPerson(ctx, p, id, "reject", func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
		change, err := kernel.Reject(i, p, opinion, tx.Now())
		if err != nil {
			return nil, err
		}
		// Or the agent's next proposal would go out on a yes from before the no.
		return change, tx.WithdrawPreApprovals(i.PreApprovalKey(), p.ID)
	})
}

// RevokeApproval takes a person's yes back.
func (a Engine) RevokeApproval(ctx context.Context, p api.Person, id string) (*api.Intent, error) {
	return a.RevokeApprovalAt(ctx, p, id, "")
}

// RevokeApprovalAt is [Engine.RevokeApproval] for the revision that they saw.
func (a Engine) RevokeApprovalAt(ctx context.Context, p api.Person, id, revision string) (*api.Intent, error) {
	return a.applyForPerson(ctx, p, id, "revoke-approval", func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
		if err := i.CheckRevision(revision); err != nil {
			return nil, err
		}
		return kernel.RevokeApproval(i, p.ID, p.ID, a.Active(), approverFacts(tx, i, p))
	})
}

// Resolve takes a person's word on an outcome.
func (a Engine) Resolve(ctx context.Context, p api.Person, id string, r api.Resolution) (*api.Intent, error) {
	return a.applyForPerson(ctx, p, id, "resolve", func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
		if err := kernel.Authorize(p, kernel.PermResolveIntent, i.AsResource()); err != nil {
			return nil, err
		}
		return kernel.Resolve(i, p, r, tx.Now())
	})
}

// Cancel cancels an intent for its requestor or a steward.
func (a Engine) Cancel(ctx context.Context, p api.Person, id string) (*api.Intent, error) {
	return a.CancelAt(ctx, p, id, "")
}

// CancelAt is [Engine.Cancel] for the revision that they saw. A repeat changes nothing, and is not refused.
func (a Engine) CancelAt(ctx context.Context, p api.Person, id, revision string) (*api.Intent, error) {
	return a.applyForPerson(ctx, p, id, "cancel", func(tx *store.Tx, i *kernel.Intent) (*kernel.Change, error) {
		if err := kernel.Authorize(p, kernel.PermCancelIntent, i.AsResource()); err != nil {
			return nil, err
		}
		if err := i.CheckRevision(revision); err != nil && !i.CancelRequested {
			return nil, err
		}
		return kernel.Cancel(i, p.ID, tx.Now()), nil
	})
}

// ShowIntent is an intent as a reviewer sees it. One outside their purview looks like none.
func (a Engine) ShowIntent(ctx context.Context, p api.Person, id string) (*api.Intent, error) {
	i, now, err := a.loadIntent(ctx, id)
	if err != nil {
		return nil, err
	} else if !a.ReadScope(p).CanReadIntent(i) {
		return nil, intentNotFound(id)
	}
	return kernel.ReviewerView(i, now), nil
}

// Refresh reads an intent back for a person. For one that waits, it reads the state, and stops it if it is stale.
func (a Engine) Refresh(ctx context.Context, p api.Person, id string) (*api.Intent, error) {
	_, err := a.ShowIntent(ctx, p, id)
	if err == nil {
		_, err = a.checkStale(ctx, p, id, staleReadTimeout)
	}
	if err == nil {
		err = Reconciler{Releases: a.Releases}.ReadBack(ctx, id)
	}
	if err != nil {
		return nil, err
	}
	return a.ShowIntent(ctx, p, id)
}

// ListIntents is one page of a person's intents in these states, or in any, and the cursor of the next.
func (a Engine) ListIntents(ctx context.Context, p api.Person, states []string, cursor int64, limit int) (page []api.Intent, next int64, err error) {
	query := store.Query{Search: api.Search{States: states}, Scope: new(a.ReadScope(p))}
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		var intents []*kernel.Intent
		intents, next = tx.SearchIntents(query, cursor, limit)
		page = nil
		for _, i := range intents {
			page = append(page, *kernel.ReviewerView(i, tx.Now()))
		}
		return nil
	})
	return page, next, err
}

// Timeline is one page of an intent's events, and the cursor of the next.
func (a Engine) Timeline(ctx context.Context, p api.Person, id string, cursor int64, limit int) (page []api.Event, next int64, err error) {
	var events []*api.Event
	err = a.Store.Read(ctx, func(tx *store.Tx) error {
		if !a.ReadScope(p).CanReadIntent(tx.Intent(id)) {
			return intentNotFound(id)
		}
		events, next = tx.Timeline(id, cursor, limit)
		return nil
	})
	for _, e := range events {
		page = append(page, *e)
	}
	return page, next, err
}

// ProposeUndo proposes the undo of an intent for a steward, who saw this revision if one is given.
// It goes under a grant that hire makes for that one action.
func (a Engine) ProposeUndo(ctx context.Context, p api.Person, id, revision string, hire func(context.Context, api.Person, string) (*kernel.Grant, error)) (api.Decision, error) {
	original, now, err := a.loadIntent(ctx, id)
	if err != nil {
		return api.Decision{}, err
	}
	under, err := a.ActionFor(ctx, original)
	if err != nil {
		return api.Decision{}, err
	}
	var grant *kernel.Grant
	err = cmp.Or(kernel.Authorize(p, kernel.PermAccessIntent, original.AsResource()), kernel.Authorize(p, kernel.PermUndoIntent, original.AsResource()), original.CheckRevision(revision))
	if err == nil {
		_, err = kernel.PrepareCompensation(a.Snapshot().ForRequestor(original.Origin.Requestor), &kernel.Grant{}, original, under.Contract, kernel.Origin{}, now) // so that no grant is made in vain
	}
	err = a.Store.RecordRefusal(ctx, id, p.ID, "compensate", err)
	if err == nil {
		grant, err = hire(ctx, p, under.Compensation.Action)
	}
	if err != nil {
		return api.Decision{}, err
	}
	return a.compensate(ctx, Request{Grant: grant, fromPerson: true}, original, under, now)
}
