package engine

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/outbound"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/release/contract"
	"github.com/doorsill/doorsill/internal/store"
)

// outcomeWriteDelay is how long the outcome of a send waits for the readback, so that the two can
// share one commit.
const outcomeWriteDelay = 50 * time.Millisecond

// attempt is a send whose commit the database has acknowledged.
type attempt struct {
	written store.IntentSnapshot // the intent as the gate left it
	order   *kernel.Order
	action  *release.Action
	// startedAt is this process's time from before the gate's transaction. The deadline counts from
	// it, so this process's clock need not agree with the database's.
	startedAt time.Time
	// done, if set, receives the intent as the send left it, or nil if that is not known.
	done chan<- *kernel.Intent
}

// deadline is when the attempt must end, on this process's monotonic clock.
func (a *attempt) deadline() time.Time {
	return a.startedAt.Add(a.order.Deadline.Sub(a.written.Since))
}

// send calls the target once and records the outcome. If the target accepts or refuses the call,
// send also makes the first readback. The slot is released as soon as the target has answered.
func (e *Engine) send(ctx context.Context, a *attempt, slot *sendSlot) error {
	var recorded *kernel.Intent
	if a.done != nil {
		defer func() { a.done <- recorded }()
	}
	i := a.written.Intent
	gatedAt := i.Since
	report, class := e.callTarget(ctx, a)
	slot.release()

	var observation *kernel.Observation
	var updated *kernel.Intent
	record := func(tx *store.WriteTx) error {
		current, err := tx.ReloadIfChanged(a.written)
		if err != nil {
			return err
		}
		// After a loss of commits, a different attempt may have this one's number.
		n := report.Attempt - 1
		if current == nil || n >= len(current.Attempts) || !current.Attempts[n].GatedAt.Equal(gatedAt) {
			return ErrIntentLost
		}
		// This changes nothing if the report is already recorded.
		change := kernel.ApplyReport(current, a.action.Contract, report, tx.Now())
		if observation != nil {
			judged, err := judge(tx, change.Intent, *observation)
			if err != nil {
				return err
			}
			change = change.Then(judged)
		}
		updated = tx.Apply(change).Intent
		return nil
	}

	if report.ReadingBack {
		var answer canon.Object
		if class == contract.OK {
			answer = report.Outcome.Result
		}
		var seen kernel.Observation
		e.writeIfSlow(ctx, min(outcomeWriteDelay, time.Until(a.deadline())/4), record, func() {
			seen = e.observe(ctx, i, a.action, answer, gatedAt)
		})
		if ctx.Err() == nil {
			observation = &seen
		}
	}
	if err := e.writeWithRetry(ctx, backgroundRetryLimit, record); err != nil {
		e.log.Error("the outcome of a send could not be recorded",
			"intent", i.ID, "attempt", report.Attempt, "outcome", class, "error", err)
		return err
	}
	recorded = updated
	return nil
}

// callTarget makes the attempt's one call and classifies the outcome.
func (e *Engine) callTarget(ctx context.Context, a *attempt) (kernel.Report, contract.Class) {
	i := a.written.Intent
	callCtx, span := startIntentSpan(connector.WithDelegator(ctx, e.delegator), "send", i)
	callCtx, cancel := context.WithDeadline(callCtx, a.deadline())
	if i.Terms.Recovery.Interruptible {
		go e.interruptOnCancel(callCtx, i.ID, cancel)
	}
	via := a.action.Release.Connectors[a.order.Connector]
	outcome := outbound.Do(callCtx, via, a.order.Request)
	cancel()
	e.recordRateLimit(ctx, via, outcome)

	report := kernel.Report{Attempt: a.order.Attempt, Outcome: outcome, InTime: true}
	class, _ := i.Classify(a.action.Contract, report, i.Since)
	span.SetAttributes("doorsill.outcome", string(class))
	span.End(class == contract.InDoubt)
	report.ReadingBack = i.ReadsBackAfter(a.action.Contract, report, class)
	return report, class
}

// writeIfSlow runs work, and commits op in the background if work takes longer than delay. It
// returns when both have finished. An error or a panic in the write is ignored, so the caller must
// repeat op.
func (e *Engine) writeIfSlow(ctx context.Context, delay time.Duration, op func(*store.WriteTx) error, work func()) {
	written := make(chan struct{})
	timer := time.AfterFunc(delay, func() {
		defer close(written)
		_ = recoverPanic(func() error { return e.store.Write(context.WithoutCancel(ctx), op) })
	})
	defer func() {
		stopped := timer.Stop()
		if !stopped {
			<-written
		}
	}()
	work()
}

// interruptOnCancel calls interrupt if the intent is cancelled, on any replica, before ctx ends.
func (e *Engine) interruptOnCancel(ctx context.Context, id string, interrupt func()) {
	changed, stop := e.store.Watch(id)
	defer stop()
	for ctx.Err() == nil {
		err := e.store.Read(ctx, func(tx *store.ReadTx) error {
			i, err := tx.Intent(id)
			if err != nil {
				return err
			}
			if i != nil && i.ShouldInterrupt() {
				interrupt()
			}
			return nil
		})
		var retry <-chan time.Time
		if err != nil {
			retry = time.After(time.Second)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
}
