package engine

import (
	"context"
	"fmt"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

// handleDue does the work that is due for an intent: a readback, or the expiry of a timer.
func (e *Engine) handleDue(ctx context.Context, id string) error {
	return e.readBackOrTick(ctx, id, backgroundRetryLimit, (*kernel.Intent).WantsReadback)
}

// readBackNow reads an intent back on request, if a readback could reveal anything.
func (e *Engine) readBackNow(ctx context.Context, id string) error {
	return e.readBackOrTick(ctx, id, requestRetryLimit, func(i *kernel.Intent, _ time.Time) bool { return i.CanReadBack() })
}

// readBackOrTick makes a readback and commits the kernel's judgement of it. If shouldRead returns
// false, it only applies the intent's expired timers.
func (e *Engine) readBackOrTick(
	ctx context.Context, id string, retryLimit time.Duration, shouldRead func(*kernel.Intent, time.Time) bool,
) error {
	i, now, err := e.findIntent(ctx, id)
	if err != nil {
		return err
	}
	if i == nil {
		return ErrIntentLost
	}
	if !shouldRead(i, now) {
		return e.store.Write(ctx, updateIntent(id, func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
			return kernel.Tick(i, tx.Now()), nil
		}))
	}

	var observation kernel.Observation
	action, err := e.releases.ActionFor(ctx, i)
	if err != nil {
		// Record a failed readback, so that the intent is eventually escalated to a person.
		e.log.Error("an intent cannot be read back", "intent", id, "error", err)
		failed := contract.ReadbackResult{Finding: contract.Unavailable, Detail: "the release that it was made under cannot be loaded"}
		observation = newObservation(i, failed, now)
	} else {
		observation = e.observe(ctx, i, action, i.Answer, now)
		// A read that was cancelled says nothing about the target.
		if observation.Finding == contract.Unavailable && ctx.Err() != nil {
			return ctx.Err()
		}
	}

	err = e.writeWithRetry(ctx, retryLimit, updateIntent(id, func(tx *store.WriteTx, i *kernel.Intent) (*kernel.Change, error) {
		return judge(tx, i, observation)
	}))
	if err != nil {
		e.log.Error("a readback could not be recorded", "intent", id, "finding", observation.Finding, "error", err)
	}
	return err
}

// observe makes the calls of one readback. The time now must not be later than the first call.
func (e *Engine) observe(
	ctx context.Context, i *kernel.Intent, action *release.Action, answer canon.Object, now time.Time,
) kernel.Observation {
	ctx, span := startIntentSpan(ctx, "readback", i)
	call := e.caller(ctx, action, i.Terms.Destinations)
	// Confirm first, or the effect could arrive between the readback and the confirmation.
	unconfirmed := e.confirmAbsence(i, action, call, now)
	result := outbound.Run(action.ReadBack(i.Vars(action.Contract, now), answer), call).Result()
	if unconfirmed != nil && result.Finding == contract.Absent {
		result.Finding = contract.Unavailable
		result.Detail = "nothing was found, but " + unconfirmed.Error()
	}
	span.SetAttributes("doorsill.finding", string(result.Finding))
	span.End(result.Finding == contract.Unavailable)

	observation := newObservation(i, result, now)
	if result.Finding == contract.Unavailable {
		for _, name := range action.ReadbackConnectors() {
			observation.RetryAfter = max(observation.RetryAfter, e.rateLimitWait(ctx, action.Release.Connectors[name]))
		}
	}
	return observation
}

func newObservation(i *kernel.Intent, result contract.ReadbackResult, began time.Time) kernel.Observation {
	return kernel.Observation{ReadbackResult: result, Began: began, Attempts: len(i.Attempts), Steps: i.Clock.Steps}
}

// confirmAbsence returns an error if the effect could still arrive although the settle window has
// passed. After that window the kernel takes "absent" as proof that the effect cannot come, so the
// connector that sent it and those that read it back each get a chance to object.
func (e *Engine) confirmAbsence(i *kernel.Intent, action *release.Action, call outbound.Caller, now time.Time) error {
	settledAt, known := i.SettleTime()
	if !known || settledAt.IsZero() || now.Before(settledAt) {
		return nil
	}
	for _, name := range canon.Distinct([]string{i.Connector()}, action.ReadbackConnectors()) {
		c := e.releases.FindConnector(action, name, i.Terms.Destinations[name])
		if c == nil {
			return connectorMoved(name)
		}
		if name == i.Connector() && now.Before(settledAt.Add(c.MinSettle-i.Terms.Recovery.SettlesWithin)) {
			return fmt.Errorf("a call of the connector %s can arrive for %s after its deadline", name, c.MinSettle)
		}
		if c.ConfirmAbsence == nil {
			continue
		}
		err := c.ConfirmAbsence(i.ID, func(request canon.Object) connector.Outcome { return call(name, request) })
		if err != nil {
			return fmt.Errorf("at the connector %s, %w", name, err)
		}
	}
	return nil
}

// judge returns the change that follows from a readback.
func judge(tx *store.WriteTx, i *kernel.Intent, o kernel.Observation) (_ *kernel.Change, err error) {
	var followUps kernel.FollowUps
	if i.State.Done() {
		followUps, err = tx.FollowUps(i)
		if err != nil {
			return nil, err
		}
	}
	return kernel.Judge(i, o, followUps, tx.Now()), nil
}
