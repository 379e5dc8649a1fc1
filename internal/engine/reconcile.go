package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

// Reconciler finds out what came of intents.
type Reconciler struct{ *active.Releases }

// HandleDue does what is due for an intent: a readback, or a tick.
func (r Reconciler) HandleDue(ctx context.Context, id string) error {
	return r.readBackOrTick(ctx, id, active.BackgroundRetry, (*kernel.Intent).WantsReadback)
}

// ReadBack reads an intent back now, if that can tell anything.
func (r Reconciler) ReadBack(ctx context.Context, id string) error {
	return r.readBackOrTick(ctx, id, active.RequestRetry, func(i *kernel.Intent, _ time.Time) bool { return i.CanReadBack() })
}

func (r Reconciler) readBackOrTick(ctx context.Context, id string, retryFor time.Duration, reads func(*kernel.Intent, time.Time) bool) error {
	var i *kernel.Intent
	var now time.Time
	if err := r.Store.Read(ctx, func(tx *store.Tx) error { i, now = tx.Intent(id), tx.Now(); return nil }); err != nil {
		return err
	}
	if i == nil {
		return active.ErrIntentLost
	}
	if !reads(i, now) {
		return r.Store.Write(ctx, func(tx *store.Tx) error {
			i := tx.Intent(id)
			if i == nil {
				return active.ErrIntentLost
			}
			tx.Apply(kernel.Tick(i, tx.Now()))
			return nil
		})
	}
	action, err := r.ActionFor(ctx, i)
	if err != nil { // it must still come to a person in the end
		r.Log.Error("an intent cannot be read back", "intent", id, "error", err)
		unread := contract.ReadbackResult{Finding: contract.Unavailable, Detail: "the release that it was made under cannot be loaded"}
		return r.judge(ctx, id, retryFor, kernel.Observation{ReadbackResult: unread, Began: now, Attempts: len(i.Attempts), Steps: i.Clock.Steps})
	}
	o := r.Observe(ctx, i, action, i.Answer, now)
	if o.Finding == contract.Unavailable && ctx.Err() != nil { // which says nothing of the target
		return ctx.Err()
	}
	return r.judge(ctx, id, retryFor, o)
}

// Observe makes one readback, which begins no earlier than now.
func (r Reconciler) Observe(ctx context.Context, i *kernel.Intent, under *release.Action, answer canon.Object, now time.Time) kernel.Observation {
	ctx, span := active.For(ctx, "readback", i)
	sighting := r.RunReadback(ctx, i, under, answer, now)
	span.Note("doorsill.finding", string(sighting.Finding))
	span.End(sighting.Finding == contract.Unavailable)
	o := kernel.Observation{ReadbackResult: sighting, Began: now, Attempts: len(i.Attempts), Steps: i.Clock.Steps}
	if sighting.Finding == contract.Unavailable {
		for _, name := range under.ReadbackConnectors() {
			o.RetryAfter = max(o.RetryAfter, r.RateLimitWait(ctx, under.Release.Connectors[name]))
		}
	}
	return o
}

// judge commits what follows from a readback.
func (r Reconciler) judge(ctx context.Context, id string, retryFor time.Duration, o kernel.Observation) error {
	err := r.WriteOutcome(ctx, retryFor, func(tx *store.Tx) error {
		i := tx.Intent(id)
		if i == nil {
			return active.ErrIntentLost
		}
		tx.Apply(Judged(tx, i, o))
		return nil
	})
	if err != nil {
		r.Log.Error("a readback could not be recorded", "intent", id, "finding", o.Finding, "error", err)
	}
	return err
}

// Judged is what follows from a readback.
func Judged(tx *store.Tx, i *kernel.Intent, o kernel.Observation) *kernel.Change {
	var sequel kernel.FollowUps
	if i.State.Done() {
		sequel = tx.Sequel(i)
	}
	return kernel.Judge(i, o, sequel, tx.Now())
}
