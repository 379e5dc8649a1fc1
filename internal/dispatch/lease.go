package dispatch

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/canon"
	"github.com/doorsill/doorsill/internal/deployment"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

// lookAhead is how many of a connector's first intents or errands one claim considers.
const lookAhead = 256

// Leases hands orders to workers in other processes, and takes their reports.
type Leases struct {
	*deployment.Deployment
	// Sign gives the signature over a work order's bytes.
	Sign func(payload []byte) (string, error)
	// Draining is closed when no more leases may be given.
	Draining <-chan struct{}

	trying sync.Map // so that claims here do not all read the state of one intent
}

// Claim is a worker's request for one order.
type Claim struct {
	Worker api.Worker
	Kind   string
	Nonce  string
	Wait   time.Duration
}

// Claim takes one order, or returns nil if none came within the wait. For an
// effect, taking it is the gate.
func (l *Leases) Claim(ctx context.Context, c Claim) (*api.Lease, error) {
	take, topic := l.takeEffect, store.ReadyTopic
	if c.Kind == api.ReadOrder {
		take, topic = l.takeRead, store.ErrandTopic
	}
	var topics []string
	for _, connector := range c.Worker.Connectors {
		topics = append(topics, topic(connector))
	}
	signal, stop := l.Store.Watch(topics...)
	defer stop()
	for over := time.Now().Add(c.Wait); ; {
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

// enrolled checks that the worker is still what it was when its claim began to wait.
func enrolled(tx *store.Tx, w api.Worker) error {
	if now := tx.Worker(w.ID); now == nil || !slices.Equal(now.Connectors, w.Connectors) {
		return kernel.Deny(kernel.Unknown, "%s has been removed or enrolled anew", w.ID)
	}
	return nil
}

// takeEffect tries the gate for the ready intents in turn. If none passes, it says when to look again.
func (l *Leases) takeEffect(ctx context.Context, c Claim) (lease *api.Lease, again time.Duration, err error) {
	var waiting []store.Pending
	var now time.Time
	err = l.Store.View(ctx, func(tx *store.Tx) error {
		for _, connector := range c.Worker.Connectors {
			waiting = append(waiting, tx.Pending(store.Ready, connector, lookAhead)...)
		}
		now = tx.Now()
		return enrolled(tx, c.Worker)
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
	pass, err := Dispatcher{l.Deployment}.Gate(ctx, id, kernel.Sender{Workload: c.Worker.ID, Nonce: c.Nonce, Connectors: c.Worker.Connectors})
	if pass == nil {
		return nil, err
	}
	return l.lease(fmt.Sprint(id, ".", pass.Order.Attempt), *pass.Order.Work)
}

func (l *Leases) takeRead(ctx context.Context, c Claim) (*api.Lease, time.Duration, error) {
	var waiting []string
	err := l.Store.View(ctx, func(tx *store.Tx) error {
		for _, connector := range c.Worker.Connectors {
			waiting = append(waiting, tx.Errands(connector, lookAhead)...)
		}
		return enrolled(tx, c.Worker)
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
			return nil
		})
		if l.trying.Delete(id); e != nil && err == nil {
			lease, err := l.lease(id, e.Order)
			return lease, 0, err
		}
	}
	return nil, c.Wait, err
}

func (l *Leases) lease(id string, order api.WorkOrder) (*api.Lease, error) {
	signature, err := l.Sign(canon.Bytes(order))
	if err != nil {
		return nil, err
	}
	return &api.Lease{Lease: id, WorkOrder: order, WorkOrderHash: kernel.OrderHash(order), Signature: signature}, nil
}

var errNotLeased = kernel.Deny(kernel.Conflict, "you were given no such lease on a work order with that hash")

// Report takes a worker's word on a lease. A second report of it changes nothing.
func (l *Leases) Report(ctx context.Context, worker api.Worker, report api.Outcome) (api.Acknowledgement, error) {
	outcome, err := deployment.ParseOutcome(report)
	if err != nil {
		return api.Acknowledgement{}, kernel.Deny(kernel.Invalid, "%v", err)
	}
	if strings.HasPrefix(report.Lease, deployment.ErrandPrefix) {
		return l.reportRead(ctx, worker, report)
	}
	id, number, _ := strings.Cut(report.Lease, ".")
	attempt, _ := strconv.Atoi(number)
	var i *kernel.Intent
	if err := l.Store.View(ctx, func(tx *store.Tx) error { i = tx.Intent(id); return nil }); err != nil {
		return api.Acknowledgement{}, err
	}
	if i == nil || !i.Leased(attempt, worker.ID, report.WorkOrderHash) {
		return api.Acknowledgement{}, errNotLeased
	}
	under, err := l.Under(ctx, i)
	if err != nil {
		return api.Acknowledgement{}, err
	}
	var ack api.Acknowledgement
	err = l.Store.Write(ctx, func(tx *store.Tx) error {
		change := kernel.Reported(tx.Intent(id), under.Contract, kernel.Report{Attempt: attempt, Outcome: outcome}, tx.Now())
		ack.Late = change.Intent.Attempts[attempt-1].Late
		tx.Apply(change)
		return nil
	})
	return ack, err
}

func (l *Leases) reportRead(ctx context.Context, worker api.Worker, report api.Outcome) (ack api.Acknowledgement, err error) {
	err = l.Store.Write(ctx, func(tx *store.Tx) error {
		switch e := tx.Errand(report.Lease); {
		case e == nil:
			ack.Late = true // whoever asked has gone
		case e.Hash != report.WorkOrderHash || e.Order.Audience != worker.ID:
			return errNotLeased
		case e.Outcome == nil:
			e.Outcome = &report
			tx.UpdateErrand(e)
		}
		return nil
	})
	return ack, err
}
