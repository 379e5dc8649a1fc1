// Package dispatch is the I/O around the kernel's gate: it reads state, commits
// the attempt, and only then sends. It holds no rule.
package dispatch

import (
	"cmp"
	"context"
	"time"

	"github.com/doorsill/doorsill/internal/contract"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/reconcile"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// Dispatcher takes intents through the gate.
type Dispatcher struct{ *deployment.Deployment }

// Pass is an attempt whose commit has been acknowledged.
type Pass struct {
	Intent *kernel.Intent
	Order  *kernel.Order
	Action *release.Action
	// Asked is this process's time from before the gate's transaction. The
	// deadline is counted from it, so no clock need agree with the database's.
	Asked time.Time
}

// Dispatch tries the gate for an intent, and sends it from this process if it passes.
func (d Dispatcher) Dispatch(ctx context.Context, id string) error {
	pass, err := d.Gate(ctx, id, kernel.InProcess)
	if pass == nil {
		return err
	}
	return d.Send(ctx, *pass)
}

// Gate tries the gate for a workload. It returns nil if the intent did not
// pass. One whose reading was overtaken is left as it was, still ready.
func (d Dispatcher) Gate(ctx context.Context, id, workload string) (*Pass, error) {
	var i, original *kernel.Intent
	var action *release.Action
	var facts kernel.Facts
	err := d.Store.View(ctx, func(tx *store.Tx) error {
		i = tx.Intent(id)
		action = d.Current().Actions[i.Terms.Action]
		if facts = tx.Facts(i.GateWants(action, nil)); i.Undoes != "" {
			original = tx.Intent(i.Undoes)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var reading *kernel.Reading
	if kernel.Gate(i, action, facts, nil, workload) == nil {
		undo, err := d.Undo(ctx, original)
		if err != nil {
			return nil, err
		}
		reading = i.Read(action, facts, d.Caller(ctx, action, action.Destinations), undo)
	}
	var change *kernel.Change
	asked := time.Now()
	err = d.Store.Write(ctx, func(tx *store.Tx) error {
		i := tx.Intent(id)
		if change = kernel.Gate(i, action, tx.Facts(i.GateWants(action, reading)), reading, workload); change != nil {
			tx.Apply(change)
		}
		return nil
	})
	if err != nil || change == nil || change.Order == nil {
		return nil, err
	}
	return &Pass{change.Intent, change.Order, action, asked}, nil
}

// Send makes an attempt, and records its outcome. If the target says ok, the
// readback runs while that is being written.
func (d Dispatcher) Send(ctx context.Context, p Pass) error {
	i, gated := p.Intent, p.Intent.Since
	sendCtx, cancel := context.WithDeadline(ctx, p.Asked.Add(p.Order.Deadline.Sub(gated)))
	outcome := d.Caller(sendCtx, p.Action, i.Terms.Destinations)(p.Order.Connector, p.Order.Request)
	cancel()
	report := kernel.Report{Attempt: p.Order.Attempt, Outcome: outcome}
	class, _ := i.Classify(p.Action.Contract, report, gated)
	report.Looking = class == contract.OK && i.Terms.Recovery.Readback && !i.Attempts[report.Attempt-1].Resume
	// The outcome is worth having even if we are stopping.
	reported := d.Store.Begin(context.WithoutCancel(ctx), func(tx *store.Tx) error {
		tx.Apply(kernel.Reported(tx.Intent(i.ID), p.Action.Contract, report, tx.Now()))
		return nil
	})
	if !report.Looking {
		return reported()
	}
	reconciler := reconcile.Reconciler(d)
	observation := reconciler.Observe(ctx, i, p.Action, outcome.Result, gated)
	if err := cmp.Or(reported(), ctx.Err()); err != nil {
		return err
	}
	return reconciler.Judge(ctx, i.ID, observation)
}
