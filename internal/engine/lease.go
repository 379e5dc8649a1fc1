package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// claimLookAhead is how many of a connector's first intents or worker reads one claim considers.
const claimLookAhead = 256

// Claim is a worker's request for one work order.
type Claim struct {
	api.Claim
	Worker api.Worker
	// Wait is how long to wait for an order.
	Wait time.Duration
}

// pendingClaim is the state of a claim while it looks for an order.
type pendingClaim struct {
	Claim
	sender    kernel.Sender
	keys      signing.Keys
	startedAt time.Time
	// readCtx is the context of the claim's state reads, which may outlive the claim.
	readCtx context.Context
	// slowRead is closed when the first state read that the claim left in the background ends. The
	// claim waits for that even after Wait is over.
	slowRead <-chan struct{}
}

// Claim leases one work order to a worker, or returns nil if none became available within the wait.
// For a change, taking the lease is passing the gate: if the lease expires without a report,
// [kernel.Tick] puts the intent in doubt, as after any timeout. An expired lease is not simply given
// to another worker.
func (e *Engine) Claim(ctx context.Context, request Claim) (_ *api.Lease, err error) {
	if len(request.Connectors) == 0 {
		request.Connectors = request.Worker.Connectors
	}
	stopping := e.scheduler.accepting.Done()
	readCtx, cancelReads := context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		// After a normal return the reads continue, and the worker's next claim takes them over.
		if err != nil || isClosed(stopping) {
			cancelReads()
		}
	}()
	c := &pendingClaim{Claim: request, startedAt: time.Now(), readCtx: readCtx}
	c.sender = kernel.Sender{Workload: c.Worker.ID, Nonce: c.Nonce, Connectors: c.Connectors, EnrolledAt: c.Worker.EnrolledAt}

	topic := store.ReadyTopic
	if c.Kind == api.ReadOrder {
		topic = store.WorkerReadTopic
	}
	var topics []string
	for _, name := range c.Connectors {
		topics = append(topics, topic(name))
	}
	queued, stop := e.store.Watch(topics...)
	defer stop()

	for {
		c.keys = e.keys()
		if err := c.validate(); err != nil {
			return nil, err
		}
		select {
		case <-queued: // the search below covers this signal
		default:
		}
		readEnded, saturated := e.claimReads.watch()
		slowReadEnded := isClosed(c.slowRead)

		var lease *api.Lease
		retryAfter := c.Wait
		if c.Kind == api.ReadOrder {
			lease, err = e.leaseRead(ctx, c)
		} else {
			lease, retryAfter, err = e.leaseEffect(ctx, c, saturated)
		}
		remaining := c.Wait - time.Since(c.startedAt)
		if lease != nil || err != nil || remaining <= 0 && (c.slowRead == nil || slowReadEnded) {
			return lease, err
		}
		if remaining > 0 {
			retryAfter = min(retryAfter, remaining)
		}
		select {
		case <-queued:
		case <-readEnded:
		case <-time.After(retryAfter):
		case <-stopping:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// validate refuses a claim whose order the worker would discard, which would leave the intent in doubt.
func (c *pendingClaim) validate() error {
	for _, name := range c.Connectors {
		if !slices.Contains(c.Worker.Connectors, name) {
			return kernel.Forbiddenf("%s is enrolled for %s, not for %.100q", c.Worker.ID, strings.Join(c.Worker.Connectors, ", "), name)
		}
	}
	switch {
	case c.Audience != "" && c.Audience != c.Worker.ID:
		return kernel.Forbiddenf("this token is that of %s, not of %.200q", c.Worker.ID, c.Audience)
	case len(c.Keys) > 0 && !slices.Contains(c.Keys, c.keys.Public()[0]):
		return kernel.Conflictf("the server signs with a key that this worker was not given; doorsill keys list prints it")
	}
	return nil
}

// checkSenderRegistered returns an error if a worker's token has been revoked or replaced since its
// claim began to wait.
func checkSenderRegistered(tx *store.ReadTx, sender kernel.Sender) error {
	if sender.Workload == kernel.InProcess {
		return nil
	}
	w, err := tx.Worker(sender.Workload)
	if err != nil {
		return err
	}
	if w == nil || !w.EnrolledAt.Equal(sender.EnrolledAt) {
		return kernel.Unauthenticatedf("%s has been removed or enrolled again", sender.Workload)
	}
	return nil
}

// leaseEffect tries the gate for each ready intent in turn, except those of the actions in skip. If
// none passes, it returns how soon to look again.
func (e *Engine) leaseEffect(ctx context.Context, c *pendingClaim, skip []string) (lease *api.Lease, retryAfter time.Duration, err error) {
	var waiting []store.QueueEntry
	var now time.Time
	err = e.store.Read(ctx, func(tx *store.ReadTx) error {
		for _, name := range c.Connectors {
			entries, err := tx.QueueEntries(store.Ready, name, claimLookAhead, skip...)
			if err != nil {
				return err
			}
			waiting = append(waiting, entries...)
		}
		now = tx.Now()
		return checkSenderRegistered(tx, c.sender)
	})
	if err != nil {
		return nil, 0, err
	}
	slices.SortStableFunc(waiting, func(a, b store.QueueEntry) int { return a.At.Compare(b.At) })
	retryAfter = max(c.Wait, time.Second)
	if len(skip) > 0 {
		retryAfter = time.Second // a query that skips actions does not look far into the future
	}
	for _, entry := range waiting {
		if entry.At.After(now) {
			retryAfter = min(retryAfter, entry.At.Sub(now))
			break
		}
		lease, err = e.tryLease(ctx, c, entry)
		_, denied := errors.AsType[*kernel.Denial](err)
		if err != nil && !denied && ctx.Err() == nil {
			err = e.postpone(ctx, store.Ready, entry.ID, err)
		}
		if lease != nil || err != nil {
			return lease, 0, err
		}
		retryAfter = time.Second // an intent that stays ready sends no further signal
	}
	// If another action has become saturated, there may be intents behind it that were not loaded.
	if _, saturated := e.claimReads.watch(); len(saturated) > len(skip) {
		retryAfter = 0
	}
	return nil, retryAfter, nil
}

// tryLease takes one intent through the gate for a worker. It returns nil if the intent did not
// pass, or its state read is slow and continues in the background.
func (e *Engine) tryLease(ctx context.Context, c *pendingClaim, entry store.QueueEntry) (*api.Lease, error) {
	read, background := e.claimReads.take(entry, func() (read gateRead, err error) {
		ctx := connector.WithIntent(c.readCtx, entry.ID)
		err = e.releases.WithSnapshot(ctx, func(snapshot *active.Snapshot) (err error) {
			read, err = e.readForGate(ctx, snapshot, entry.ID, c.sender)
			return err
		})
		if ctx.Err() != nil { // a cancelled read says nothing about the intent
			return gateRead{}, nil
		}
		return read, err
	})
	if read == nil {
		if c.slowRead == nil {
			c.slowRead = background
		}
		return nil, nil
	}
	defer e.claimReads.release(entry.ID)
	if read.err != nil {
		return nil, read.err
	}

	var passed *attempt
	err := recoverPanic(func() (err error) {
		passed, err = e.gate(ctx, entry.ID, c.sender, nil, read.gateRead)
		return err
	})
	if passed == nil {
		return nil, err
	}
	lease, err := c.signLease(fmt.Sprint(entry.ID, ".", passed.order.Attempt), *passed.order.Work)
	if err != nil {
		return nil, err
	}
	expiresIn := passed.deadline().Sub(c.startedAt).Truncate(time.Millisecond)
	lease.ExpiresIn = api.Duration(max(expiresIn, time.Millisecond))
	return lease, nil
}

func (c *pendingClaim) signLease(id string, order api.WorkOrder) (*api.Lease, error) {
	signature, err := c.keys.SignOrder(canon.Bytes(order))
	if err != nil {
		return nil, err
	}
	return &api.Lease{Lease: id, WorkOrder: order, WorkOrderHash: kernel.OrderHash(order), Signature: signature}, nil
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
