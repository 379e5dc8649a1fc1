package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/engine/signing"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// claimLookAhead is how many of a connector's first intents or errands one claim considers.
const claimLookAhead = 256

// Leases hands orders to workers in other processes, and takes their reports.
type Leases struct {
	*active.Releases
	// Keys gives the keys that sign at present.
	Keys func() signing.Keys
	// Draining is closed when no more leases may be given.
	Draining <-chan struct{}

	reads  claimReads
	trying sync.Map // so that claims here do not all try for one errand
}

// Claim is a worker's request for one order.
type Claim struct {
	api.Claim
	Worker api.Worker
	Wait   time.Duration

	keys        signing.Keys
	began       time.Time
	reads       context.Context // that of its state reads, which may outlast it
	cancelReads context.CancelFunc
	// slowRead is the end of the first state read that it left in the background. It waits for that even past Wait.
	slowRead <-chan struct{}
}

// validate refuses a claim whose order the worker would throw away, leaving its intent in doubt.
func (c Claim) validate() error {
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

// Claim takes one order, or returns nil if none came within the wait. For an
// effect, taking it is the gate.
func (l *Leases) Claim(ctx context.Context, c Claim) (_ *api.Lease, err error) {
	c.reads, c.cancelReads = context.WithCancel(context.WithoutCancel(ctx))
	defer func() {
		if err != nil || isClosed(l.Draining) { // after any other end, the worker's next claim takes its reads over
			c.cancelReads()
		}
	}()
	take, topic := l.leaseEffect, store.ReadyTopic
	if c.Kind == api.ReadOrder {
		take, topic = l.leaseRead, store.WorkerReadTopic
	}
	if len(c.Connectors) == 0 {
		c.Connectors = c.Worker.Connectors
	}
	var topics []string
	for _, connector := range c.Connectors {
		topics = append(topics, topic(connector))
	}
	signal, stop := l.Store.Watch(topics...)
	defer stop()
	c.began = time.Now()
	for {
		c.keys = l.Keys()
		if err := c.validate(); err != nil {
			return nil, err
		}
		select {
		case <-signal: // this look covers it
		default:
		}
		readEnded, full := l.reads.watch()
		waitedOut := isClosed(c.slowRead)
		lease, again, err := take(ctx, &c, full)
		left := c.Wait - time.Since(c.began)
		if lease != nil || err != nil || left <= 0 && (c.slowRead == nil || waitedOut) {
			return lease, err
		}
		if left > 0 {
			again = min(again, left)
		}
		select {
		case <-signal:
		case <-readEnded:
		case <-time.After(again):
		case <-l.Draining:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// checkWorkerRegistered checks that a worker has not lost its token since its claim began to wait.
func checkWorkerRegistered(tx *store.Tx, id string, at time.Time) error {
	if id == kernel.InProcess {
		return nil
	}
	if now := tx.Worker(id); now == nil || !now.EnrolledAt.Equal(at) {
		return kernel.Unauthenticatedf("%s has been removed or enrolled anew", id)
	}
	return nil
}

// leaseEffect tries the gate for the ready intents in turn, except those of some actions. If none passes, it says when to look again.
func (l *Leases) leaseEffect(ctx context.Context, c *Claim, skip []string) (lease *api.Lease, again time.Duration, err error) {
	var waiting []store.QueueEntry
	var now time.Time
	err = l.Store.Read(ctx, func(tx *store.Tx) error {
		for _, connector := range c.Connectors {
			waiting = append(waiting, tx.QueueEntries(store.Ready, connector, claimLookAhead, skip...)...)
		}
		now = tx.Now()
		return checkWorkerRegistered(tx, c.Worker.ID, c.Worker.EnrolledAt)
	})
	if err != nil {
		return nil, 0, err
	}
	slices.SortStableFunc(waiting, func(a, b store.QueueEntry) int { return a.At.Compare(b.At) })
	again = max(c.Wait, time.Second)
	if len(skip) > 0 {
		again = time.Second // such a search does not look far ahead
	}
	for _, p := range waiting {
		if p.At.After(now) {
			again = min(again, p.At.Sub(now))
			break
		}
		lease, err = l.tryLease(ctx, c, p)
		_, denied := errors.AsType[*kernel.Denial](err)
		if err != nil && !denied && ctx.Err() == nil {
			err = l.Postpone(ctx, store.Ready, p.ID, err)
		}
		if lease != nil || err != nil {
			return lease, 0, err
		}
		again = time.Second // one that is left ready gives no further signal
	}
	if _, full := l.reads.watch(); len(full) > len(skip) { // there may be others behind those
		again = 0
	}
	return nil, again, nil
}

func (l *Leases) tryLease(ctx context.Context, c *Claim, p store.QueueEntry) (*api.Lease, error) {
	d := Dispatcher{l.Releases}
	sender := kernel.Sender{Workload: c.Worker.ID, Nonce: c.Nonce, Connectors: c.Connectors, EnrolledAt: c.Worker.EnrolledAt}
	read, left := l.reads.take(p, func() (r gateRead, err error) {
		ctx := connector.WithIntent(c.reads, p.ID)
		err = l.WithSnapshot(ctx, func(g *active.Snapshot) (err error) {
			r, err = d.readForGate(ctx, g, p.ID, sender)
			return err
		})
		if ctx.Err() != nil { // which says nothing of the intent
			return gateRead{}, nil
		}
		return r, err
	})
	if read == nil {
		if c.slowRead == nil {
			c.slowRead = left
		}
		return nil, nil
	}
	defer l.reads.release(p.ID)
	if read.err != nil {
		return nil, read.err
	}
	var pass *Pass
	err := active.Guard(func() (err error) {
		pass, err = d.gate(ctx, p.ID, sender, unlimited{}, read.gateRead)
		return err
	})
	if pass == nil {
		return nil, err
	}
	lease, err := c.signLease(fmt.Sprint(p.ID, ".", pass.Order.Attempt), *pass.Order.Work)
	if err != nil {
		return nil, err
	}
	lease.ExpiresIn = api.Duration(max(pass.Deadline().Sub(c.began).Truncate(time.Millisecond), time.Millisecond))
	return lease, nil
}

func (l *Leases) leaseRead(ctx context.Context, c *Claim, _ []string) (*api.Lease, time.Duration, error) {
	var waiting []string
	err := l.Store.Read(ctx, func(tx *store.Tx) error {
		for _, connector := range c.Connectors {
			waiting = append(waiting, tx.UnclaimedWorkerReads(connector, claimLookAhead)...)
		}
		return checkWorkerRegistered(tx, c.Worker.ID, c.Worker.EnrolledAt)
	})
	if err != nil {
		return nil, 0, err
	}
	for _, id := range waiting { // one that fails holds up no other
		if _, taken := l.trying.LoadOrStore(id, true); taken {
			continue
		}
		var e *store.WorkerRead
		err = l.Store.Write(ctx, func(tx *store.Tx) error {
			e = tx.WorkerRead(id)
			if e == nil || e.Hash != "" {
				e = nil
				return nil
			}
			e.Order.Audience, e.Order.Nonce = c.Worker.ID, c.Nonce
			e.Hash = kernel.OrderHash(e.Order)
			tx.UpdateWorkerRead(e)
			return checkWorkerRegistered(tx, c.Worker.ID, c.Worker.EnrolledAt)
		})
		l.trying.Delete(id)
		if e != nil && err == nil {
			lease, err := c.signLease(id, e.Order)
			return lease, 0, err
		}
	}
	return nil, c.Wait, err
}

func (c Claim) signLease(id string, order api.WorkOrder) (*api.Lease, error) {
	signature, err := c.keys.SignOrder(canon.Bytes(order))
	if err != nil {
		return nil, err
	}
	return &api.Lease{Lease: id, WorkOrder: order, WorkOrderHash: kernel.OrderHash(order), Signature: signature}, nil
}
