package engine

import (
	"context"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/ids"
	"github.com/doorsill/doorsill/internal/base/ratelimit"
	"github.com/doorsill/doorsill/internal/base/tracing"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
)

// A read through an external connector is made by a worker. readThroughWorker stores the request,
// leaseRead hands it to a worker, and reportRead stores the answer. Each may run on a different replica.

// workerReadPrefix starts the id of a worker read, which is also the id of its lease.
const workerReadPrefix = "read"

// readThroughWorker has a worker make a read, and waits for the outcome.
func (e *Engine) readThroughWorker(ctx context.Context, action string, c *release.Connector, request canon.Object) connector.Outcome {
	ctx, cancel := context.WithTimeout(ctx, c.Timeout)
	defer cancel()
	id := ids.New(workerReadPrefix)
	answered, stop := e.store.Watch(id)
	defer stop()
	err := e.store.Write(ctx, func(tx *store.WriteTx) error {
		order := kernel.ReadOrder(action, c, request, tx.Now())
		order.Traceparent, order.Tracestate = tracing.Current(ctx)
		tx.AddWorkerRead(store.WorkerRead{ID: id, Order: order})
		return nil
	})
	defer func() { go e.deleteWorkerRead(context.WithoutCancel(ctx), id) }()

	read := &store.WorkerRead{ID: id}
	for err == nil && read != nil && read.Outcome == nil {
		select {
		case <-answered:
			read, err = store.Get(ctx, e.store, func(tx *store.ReadTx) (*store.WorkerRead, error) { return tx.WorkerRead(id) })
		case <-ctx.Done():
			return connector.Outcome{Detail: "no worker for " + c.Name + " answered in time", LocalFailure: true}
		}
	}
	if err != nil || read == nil {
		return connector.Outcome{Detail: "the read could not be handed to a worker", LocalFailure: true}
	}
	if err := ratelimit.Reserve(ctx, read.Outcome.Result); err != nil {
		return droppedOutcome(err)
	}
	outcome, _ := parseOutcome(*read.Outcome) // Report has validated it
	return outcome
}

// deleteWorkerRead ignores a failure, because adding the next worker read deletes expired ones.
func (e *Engine) deleteWorkerRead(ctx context.Context, id string) {
	_ = e.store.Write(ctx, func(tx *store.WriteTx) error {
		tx.DeleteWorkerRead(id)
		return nil
	})
}

// leaseRead leases one waiting read to a worker, or returns nil if there is none.
func (e *Engine) leaseRead(ctx context.Context, c *pendingClaim) (*api.Lease, error) {
	var waiting []string
	err := e.store.Read(ctx, func(tx *store.ReadTx) error {
		for _, name := range c.Connectors {
			unclaimed, err := tx.UnclaimedWorkerReads(name, claimLookAhead)
			if err != nil {
				return err
			}
			waiting = append(waiting, unclaimed...)
		}
		return checkSenderRegistered(tx, c.sender)
	})
	if err != nil {
		return nil, err
	}
	// An error does not end the loop, so that one failing read does not block the others.
	for _, id := range waiting {
		_, taken := e.leasingReads.LoadOrStore(id, true)
		if taken {
			continue
		}
		var leased *store.WorkerRead
		err = e.store.Write(ctx, func(tx *store.WriteTx) error {
			leased = nil
			read, err := tx.WorkerRead(id)
			if err != nil || read == nil || read.Hash != "" {
				return err
			}
			read.Order.Audience = c.Worker.ID
			read.Order.Nonce = c.Nonce
			read.Hash = kernel.OrderHash(read.Order)
			tx.UpdateWorkerRead(read)
			leased = read
			return checkSenderRegistered(tx.ReadTx, c.sender)
		})
		e.leasingReads.Delete(id)
		if leased != nil && err == nil {
			return c.signLease(id, leased.Order)
		}
	}
	return nil, err
}

// reportRead stores a worker's answer to a read.
func (e *Engine) reportRead(ctx context.Context, worker api.Worker, report api.Outcome) (ack api.Acknowledgement, err error) {
	err = e.writeWithRetry(ctx, requestRetryLimit, func(tx *store.WriteTx) error {
		read, err := tx.WorkerRead(report.Lease)
		switch {
		case err != nil:
			return err
		case read == nil:
			ack.Late = true // the request that wanted it has ended
		case read.Hash != report.WorkOrderHash || read.Order.Audience != worker.ID:
			return errNotLeased
		case read.Outcome == nil:
			read.Outcome = &report
			tx.UpdateWorkerRead(read)
		}
		return nil
	})
	return ack, err
}
