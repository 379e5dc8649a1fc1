// Package reconcile is the I/O around the kernel's judge: it reads back, and it
// lets time pass. It holds no rule, and never sends an effect.
package reconcile

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Reconciler finds out what came of intents.
type Reconciler struct{ *deployment.Deployment }

// Attend does what is due for an intent: a readback, or a tick.
func (r Reconciler) Attend(ctx context.Context, id string) error {
	return r.attend(ctx, id, (*kernel.Intent).WantsReadback)
}

// ReadBack reads an intent back now, if that can tell anything.
func (r Reconciler) ReadBack(ctx context.Context, id string) error {
	return r.attend(ctx, id, func(i *kernel.Intent, _ time.Time) bool { return i.Readable() })
}

func (r Reconciler) attend(ctx context.Context, id string, reads func(*kernel.Intent, time.Time) bool) error {
	var i *kernel.Intent
	var now time.Time
	if err := r.Store.View(ctx, func(tx *store.Tx) error { i, now = tx.Intent(id), tx.Now(); return nil }); err != nil {
		return err
	}
	if !reads(i, now) {
		return r.Store.Write(ctx, func(tx *store.Tx) error {
			tx.Apply(kernel.Tick(tx.Intent(id), tx.Now()))
			return nil
		})
	}
	action, err := r.Under(ctx, i)
	if err != nil { // it must still come to a person in the end
		r.Log.Error("an intent cannot be read back", "intent", id, "error", err)
		unread := contract.Sighting{Finding: contract.Unavailable, Detail: "the release that it was made under cannot be loaded"}
		return r.Judge(ctx, id, kernel.Observation{Sighting: unread, Began: now, Attempts: len(i.Attempts), Steps: i.Clock.Steps})
	}
	return r.Judge(ctx, id, r.Observe(ctx, i, action, i.Answer, now))
}

// Observe makes one readback, which begins no earlier than now.
func (r Reconciler) Observe(ctx context.Context, i *kernel.Intent, under *release.Action, answer canon.Object, now time.Time) kernel.Observation {
	ctx, span := deployment.For(ctx, "readback", i)
	sighting := r.RunReadback(ctx, i, under, answer, now)
	span.Note("doorsill.finding", string(sighting.Finding))
	span.End(sighting.Finding == contract.Unavailable)
	o := kernel.Observation{Sighting: sighting, Began: now, Attempts: len(i.Attempts), Steps: i.Clock.Steps}
	if sighting.Finding == contract.Unavailable {
		for _, name := range under.ReadbackConnectors() {
			o.RetryAfter = max(o.RetryAfter, r.RateLimited(ctx, under.Release.Connectors[name]))
		}
	}
	return o
}

// Judge commits what follows from a readback.
func (r Reconciler) Judge(ctx context.Context, id string, o kernel.Observation) error {
	return r.Store.Write(ctx, func(tx *store.Tx) error {
		tx.Apply(Judged(tx, tx.Intent(id), o))
		return nil
	})
}

// Judged is what follows from a readback.
func Judged(tx *store.Tx, i *kernel.Intent, o kernel.Observation) *kernel.Change {
	var sequel kernel.Sequel
	if i.State.Done() {
		sequel = tx.Sequel(i)
	}
	return kernel.Judge(i, o, sequel, tx.Now())
}
