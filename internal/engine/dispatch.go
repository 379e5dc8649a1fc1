package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

// Dispatcher takes intents through the gate.
type Dispatcher struct{ *active.Releases }

// Pass is an attempt whose commit has been acknowledged.
type Pass struct {
	Intent store.IntentSnapshot
	Order  *kernel.Order
	Action *release.Action
	// StartedAt is this process's time from before the gate's transaction. The
	// deadline is counted from it, so no clock need agree with the database's.
	StartedAt time.Time
	// Sent, unless nil, is told where the send has left the intent, or nil if that is not known.
	Sent chan<- *kernel.Intent
	// Slot, unless nil, is released as soon as the target has answered.
	Slot Slot
}

// Deadline is when the attempt must end, by this process's monotonic clock.
func (p Pass) Deadline() time.Time {
	gated := p.Intent.Since
	return p.StartedAt.Add(p.Order.Deadline.Sub(gated))
}

// outcomeWriteDelay is how long an outcome waits for the readback, to share its commit.
const outcomeWriteDelay = 50 * time.Millisecond

// Send makes an attempt, and records its outcome. If the target says ok or refuses, it reads back too.
func (d Dispatcher) Send(ctx context.Context, p Pass) error {
	var left *kernel.Intent
	defer func() {
		if p.Sent != nil {
			p.Sent <- left
		}
	}()
	i, gated, deadline := p.Intent.Intent, p.Intent.Since, p.Deadline()
	sendCtx, span := active.For(connector.WithDelegator(ctx, d.Delegator), "send", i)
	sendCtx, cancel := context.WithDeadline(sendCtx, deadline)
	if i.Terms.Recovery.Interruptible {
		go d.interruptOnCancel(sendCtx, i.ID, cancel)
	}
	via := p.Action.Release.Connectors[p.Order.Connector]
	outcome := outbound.Do(sendCtx, via, p.Order.Request)
	cancel()
	d.RecordRateLimit(ctx, via, outcome)
	if p.Slot != nil {
		p.Slot.Release()
	}
	report := kernel.Report{Attempt: p.Order.Attempt, Outcome: outcome, InTime: true}
	class, _ := i.Classify(p.Action.Contract, report, gated)
	span.Note("doorsill.outcome", string(class))
	span.End(class == contract.InDoubt)
	report.ReadingBack = i.ReadsBackAfter(p.Action.Contract, report, class)
	var observation *kernel.Observation
	record := func(tx *store.Tx) error {
		current := tx.ReloadIfChanged(p.Intent)
		if current == nil || len(current.Attempts) < report.Attempt || !current.Attempts[report.Attempt-1].GatedAt.Equal(gated) {
			return active.ErrIntentLost
		}
		c := kernel.ApplyReport(current, p.Action.Contract, report, tx.Now()) // which adds nothing to one that is written
		if observation != nil {
			c = c.Then(Judged(tx, c.Intent, *observation))
		}
		left = tx.Apply(c).Intent
		return nil
	}
	if report.ReadingBack {
		end := d.Store.WriteAfter(context.WithoutCancel(ctx), min(outcomeWriteDelay, time.Until(deadline)/4), record)
		var answer canon.Object
		if class == contract.OK {
			answer = outcome.Result
		}
		seen := Reconciler(d).Observe(ctx, i, p.Action, answer, gated)
		_, _ = end() // if that write failed, the next makes up for it
		if ctx.Err() == nil {
			observation = &seen
		}
	}
	err := d.WriteOutcome(ctx, active.BackgroundRetry, record)
	if err != nil {
		d.Log.Error("the outcome of a send could not be recorded", "intent", i.ID, "attempt", report.Attempt, "outcome", class, "error", err)
		left = nil
	}
	return err
}

// interruptOnCancel cuts a send short once its intent is cancelled, at this replica or another.
func (d Dispatcher) interruptOnCancel(sending context.Context, id string, interrupt func()) {
	signal, stop := d.Store.Watch(id)
	defer stop()
	for sending.Err() == nil {
		var again <-chan time.Time
		if err := d.Store.Read(sending, func(tx *store.Tx) error {
			if i := tx.Intent(id); i != nil && i.ShouldInterrupt() {
				interrupt()
			}
			return nil
		}); err != nil {
			again = time.After(time.Second)
		}
		select {
		case <-signal:
		case <-again:
		case <-sending.Done():
		}
	}
}
