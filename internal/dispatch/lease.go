package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/signing"
	"github.com/doorsill/doorsill/internal/store"
)

// lookAhead is how many of a connector's first intents or errands one claim considers.
const lookAhead = 256

// Leases hands orders to workers in other processes, and takes their reports.
type Leases struct {
	*deployment.Deployment
	// Keys gives the keys that sign at present.
	Keys func() signing.Keys
	// Draining is closed when no more leases may be given.
	Draining <-chan struct{}

	trying sync.Map // so that claims here do not all read the state of one intent
}

// Claim is a worker's request for one order.
type Claim struct {
	api.Claim
	Worker api.Worker
	Wait   time.Duration

	keys signing.Keys
}

// check refuses a claim whose order the worker would throw away, leaving its intent in doubt.
func (c Claim) check() error {
	for _, name := range c.Connectors {
		if !slices.Contains(c.Worker.Connectors, name) {
			return kernel.Deny(kernel.Forbidden, "%s is enrolled for %s, not for %.100q", c.Worker.ID, strings.Join(c.Worker.Connectors, ", "), name)
		}
	}
	switch {
	case c.Audience != "" && c.Audience != c.Worker.ID:
		return kernel.Deny(kernel.Forbidden, "this token is that of %s, not of %.200q", c.Worker.ID, c.Audience)
	case len(c.Keys) > 0 && !slices.Contains(c.Keys, c.keys.Public()[0]):
		return kernel.Deny(kernel.Conflict, "the server signs with a key that this worker was not given; doorsill keys list prints it")
	}
	return nil
}

// Claim takes one order, or returns nil if none came within the wait. For an
// effect, taking it is the gate.
func (l *Leases) Claim(ctx context.Context, c Claim) (*api.Lease, error) {
	take, topic := l.takeEffect, store.ReadyTopic
	if c.Kind == api.ReadOrder {
		take, topic = l.takeRead, store.ErrandTopic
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
	for over := time.Now().Add(c.Wait); ; {
		c.keys = l.Keys()
		if err := c.check(); err != nil {
			return nil, err
		}
		lease, again, err := take(ctx, c)
		if lease != nil || err != nil || !time.Now().Before(over) {
			return lease, err
		}
		select {
		case <-signal:
		case <-time.After(min(again, time.Until(over))):
		case <-l.Draining:
			return nil, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// enrolled checks that a worker has not lost its token since its claim began to wait.
func enrolled(tx *store.Tx, id string, at time.Time) error {
	if id == kernel.InProcess {
		return nil
	}
	if now := tx.Worker(id); now == nil || !now.EnrolledAt.Equal(at) {
		return kernel.Deny(kernel.Unknown, "%s has been removed or enrolled anew", id)
	}
	return nil
}

// takeEffect tries the gate for the ready intents in turn. If none passes, it says when to look again.
func (l *Leases) takeEffect(ctx context.Context, c Claim) (lease *api.Lease, again time.Duration, err error) {
	var waiting []store.Pending
	var now time.Time
	err = l.Store.View(ctx, func(tx *store.Tx) error {
		for _, connector := range c.Connectors {
			waiting = append(waiting, tx.Pending(store.Ready, connector, lookAhead)...)
		}
		now = tx.Now()
		return enrolled(tx, c.Worker.ID, c.Worker.EnrolledAt)
	})
	slices.SortStableFunc(waiting, func(a, b store.Pending) int { return a.At.Compare(b.At) })
	again = c.Wait
	for _, p := range waiting {
		if err != nil || p.At.After(now) {
			return nil, min(again, p.At.Sub(now)), err
		}
		if lease, err = l.try(ctx, c, p.ID); lease != nil {
			return lease, 0, nil
		}
		again = time.Second // one that is left ready gives no further signal
	}
	return nil, again, err
}

func (l *Leases) try(ctx context.Context, c Claim, id string) (*api.Lease, error) {
	if _, taken := l.trying.LoadOrStore(id, true); taken {
		return nil, nil
	}
	defer l.trying.Delete(id)
	pass, err := Dispatcher{l.Deployment}.Gate(ctx, id, kernel.Sender{Workload: c.Worker.ID, Nonce: c.Nonce, Connectors: c.Connectors, EnrolledAt: c.Worker.EnrolledAt})
	if pass == nil {
		return nil, err
	}
	return c.lease(fmt.Sprint(id, ".", pass.Order.Attempt), *pass.Order.Work)
}

func (l *Leases) takeRead(ctx context.Context, c Claim) (*api.Lease, time.Duration, error) {
	var waiting []string
	err := l.Store.View(ctx, func(tx *store.Tx) error {
		for _, connector := range c.Connectors {
			waiting = append(waiting, tx.Errands(connector, lookAhead)...)
		}
		return enrolled(tx, c.Worker.ID, c.Worker.EnrolledAt)
	})
	for _, id := range waiting {
		if err != nil {
			break
		}
		if _, taken := l.trying.LoadOrStore(id, true); taken {
			continue
		}
		var e *store.Errand
		err = l.Store.Write(ctx, func(tx *store.Tx) error {
			if e = tx.Errand(id); e == nil || e.Hash != "" {
				e = nil
				return nil
			}
			e.Order.Audience, e.Order.Nonce = c.Worker.ID, c.Nonce
			e.Hash = kernel.OrderHash(e.Order)
			tx.UpdateErrand(e)
			return enrolled(tx, c.Worker.ID, c.Worker.EnrolledAt)
		})
		if l.trying.Delete(id); e != nil && err == nil {
			lease, err := c.lease(id, e.Order)
			return lease, 0, err
		}
	}
	return nil, c.Wait, err
}

func (c Claim) lease(id string, order api.WorkOrder) (*api.Lease, error) {
	signature, err := c.keys.SignOrder(canon.Bytes(order))
	if err != nil {
		return nil, err
	}
	return &api.Lease{Lease: id, WorkOrder: order, WorkOrderHash: kernel.OrderHash(order), Signature: signature}, nil
}
