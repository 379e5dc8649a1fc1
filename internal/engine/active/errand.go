package active

import (
	"context"
	"fmt"
	"time"

	"github.com/doorsill/doorsill/internal/base/tracing"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// ErrandPrefix starts the id, and so the lease, of a read that a worker makes.
const ErrandPrefix = "read"

// readThroughWorker has a worker make a read, and waits for its outcome.
func (d *Releases) readThroughWorker(ctx context.Context, action string, c *release.Connector, request canon.Object) connector.Outcome {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	errand := &store.WorkerRead{ID: ids.New(ErrandPrefix)}
	id := errand.ID
	answered, stop := d.Store.Watch(id)
	defer stop()
	err := d.Store.Write(ctx, func(tx *store.Tx) error {
		order := kernel.ReadOrder(action, c, request, tx.Now())
		order.Traceparent, order.Tracestate = tracing.Of(ctx)
		tx.AddWorkerRead(store.WorkerRead{ID: id, Order: order})
		return nil
	})
	// Nobody waits for this commit. If it fails, the next errand clears up.
	defer func() {
		go d.Store.WriteAsync(context.WithoutCancel(ctx), func(tx *store.Tx) error { tx.DeleteWorkerRead(id); return nil })() //nolint:errcheck // see above
	}()
	for err == nil && errand != nil && errand.Outcome == nil {
		select {
		case <-answered:
			err = d.Store.Read(ctx, func(tx *store.Tx) error { errand = tx.WorkerRead(id); return nil })
		case <-ctx.Done():
			return connector.Outcome{Detail: "no worker for " + c.Name + " answered in time", LocalFailure: true}
		}
	}
	if err != nil || errand == nil {
		return connector.Outcome{Detail: "the read could not be handed to a worker", LocalFailure: true}
	}
	if err := ratelimit.Reserve(ctx, errand.Outcome.Result); err != nil {
		return connector.Outcome{Detail: err.Error(), LocalFailure: true}
	}
	outcome, _ := ParseOutcome(*errand.Outcome) // it was checked when it was reported
	return outcome
}

// ParseOutcome reads a worker's report.
func ParseOutcome(report api.Outcome) (connector.Outcome, error) {
	outcome := connector.Outcome{Detail: redact.New(report.Secrets...).Text(report.Detail), Secrets: report.Secrets, RetryAfter: time.Duration(report.RetryAfter)}
	if outcome.Detail == "" {
		outcome.Detail = "the worker's word " + report.Delivery
	}
	switch whole := report.Delivery == api.DeliveryAnswered; {
	case report.Delivery == api.DeliveryNotSent:
		outcome.Delivery = connector.NotSent
	case whole, len(report.Result) > 0 && string(report.Result) != "null":
		parsed, _ := canon.Parse(report.Result)
		result, _ := parsed.(canon.Object)
		if _, says := result["ok"].(bool); !says {
			return outcome, fmt.Errorf(`an %s outcome needs a result such as {"ok": true, "body": …}`, report.Delivery)
		}
		if _, has := result["body"]; !has {
			result["body"] = nil
		}
		outcome.Result, outcome.Partial = result, !whole
		if whole {
			outcome.Delivery = connector.Answered
		}
	}
	return outcome, nil
}
