package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
)

// Compensate proposes the undo of an intent for its agent.
func (e *Engine) Compensate(ctx context.Context, r Request, id string) (api.Decision, error) {
	original, now, err := e.loadOwnIntent(ctx, r.Grant, id)
	if err != nil {
		return api.Decision{}, err
	}
	action, err := e.releases.ActionFor(ctx, original)
	if err != nil {
		return api.Decision{}, err
	}
	return e.compensate(ctx, r, original, action, now)
}

// ProposeUndo proposes the undo of an intent for a person. A revision that is not empty must be the
// intent's current one. The proposal is made under the grant that issueGrant returns for the
// compensating action.
func (e *Engine) ProposeUndo(
	ctx context.Context, p api.Person, id, revision string,
	issueGrant func(ctx context.Context, p api.Person, action string) (*kernel.Grant, error),
) (api.Decision, error) {
	original, now, err := e.loadIntent(ctx, id)
	if err != nil {
		return api.Decision{}, err
	}
	action, err := e.releases.ActionFor(ctx, original)
	if err != nil {
		return api.Decision{}, err
	}
	if err := e.checkUndo(p, original, action, revision, now); err != nil {
		return api.Decision{}, e.store.RecordRefusal(ctx, id, p.ID, "compensate", err)
	}
	grant, err := issueGrant(ctx, p, action.Compensation.Action)
	if err != nil {
		return api.Decision{}, err
	}
	return e.compensate(ctx, Request{Grant: grant, fromPerson: true}, original, action, now)
}

// checkUndo returns an error if the person may not undo the intent or it cannot be undone. It runs
// first so that no grant is issued in vain.
func (e *Engine) checkUndo(p api.Person, original *kernel.Intent, action *release.Action, revision string, now time.Time) error {
	if err := kernel.Authorize(p, kernel.PermAccessIntent, original.AsResource()); err != nil {
		return err
	}
	if err := kernel.Authorize(p, kernel.PermUndoIntent, original.AsResource()); err != nil {
		return err
	}
	if err := original.CheckRevision(revision); err != nil {
		return err
	}
	current := e.releases.Snapshot().ForRequestor(original.Origin.Requestor)
	_, err := kernel.PrepareCompensation(current, &kernel.Grant{}, original, action.Contract, kernel.Origin{}, now)
	return err
}

// compensate submits the undo of original, which was made under the given action.
func (e *Engine) compensate(
	ctx context.Context, r Request, original *kernel.Intent, action *release.Action, now time.Time,
) (d api.Decision, err error) {
	err = e.releases.WithSnapshot(ctx, func(snapshot *active.Snapshot) error {
		current := snapshot.ForRequestor(r.Grant.Requestor)
		c, err := kernel.PrepareCompensation(current, r.Grant, original, action.Contract, traceOrigin(ctx), now)
		if err != nil {
			return err
		}
		d, err = e.submit(ctx, r, snapshot, c)
		return err
	})
	return d, err
}

// prepareUndo returns what the state read of a compensation needs to know about the intent that it
// undoes, and the caller for that intent's reads. It returns nil if original is nil.
func (e *Engine) prepareUndo(ctx context.Context, original *kernel.Intent) (*kernel.Undo, outbound.Caller, error) {
	if original == nil {
		return nil, nil, nil
	}
	action, err := e.releases.ActionFor(ctx, original)
	if err != nil {
		return nil, nil, err
	}
	return &kernel.Undo{Original: original, Contract: action.Contract}, e.caller(ctx, action, original.Terms.Destinations), nil
}
