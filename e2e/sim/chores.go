package sim

import (
	"context"
	"slices"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/release"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/worker"
)

// chore is one replica's work on one intent. Replicas do not know of each other's.
type chore struct {
	replica *replica
	queue   store.Queue
	intent  string
	// leased says that a worker makes its sends.
	leased bool
}

// wakeSchedulers has the queues looked at after a while, unless they will be sooner.
func (h *history) wakeSchedulers(d time.Duration) {
	at := time.Now().Add(d)
	if at.Sub(h.began) > faultPeriod+recoveryPeriod || len(h.Violations) > 0 || h.nextWake.After(time.Now()) && !h.nextWake.After(at) {
		return
	}
	h.nextWake = at
	h.after(d, func() {
		if h.nextWake.Equal(at) {
			h.round()
		}
	})
}

// round stands in for the schedulers and for the workers' loops.
func (h *history) round() {
	h.syncClocks()
	var chores []chore
	h.inspect(func(tx *store.Tx) {
		for _, queue := range []store.Queue{store.Due, store.Ready} {
			chores = slices.Concat(chores, h.due(tx, queue, h.sendConnector()), h.due(tx, queue, "service"))
		}
	})
	for _, c := range chores {
		for again := true; again; again = h.fault("two replicas at one intent", 0.15) {
			c.replica = pick(h, h.replicas...)
			if !h.busy[c] {
				h.start(c)
			}
		}
	}
}

// due is what can be done now in one queue of a connector. It has the queue looked at again when more can.
func (h *history) due(tx *store.Tx, queue store.Queue, connector string) (chores []chore) {
	for _, p := range tx.QueueEntries(queue, connector, 100) {
		if p.At.After(tx.Now()) {
			h.wakeSchedulers(p.At.Sub(tx.Now()).Truncate(time.Millisecond) + h.randomDuration(400*time.Millisecond) + time.Millisecond)
			break
		}
		chores = append(chores, chore{queue: queue, intent: p.ID, leased: connector == "teller"})
	}
	return chores
}

func (h *history) sendConnector() string {
	if h.variant.leased {
		return "teller"
	}
	return "bank"
}

func (h *history) start(c chore) {
	h.busy[c] = true
	h.spawn(h.randomDuration(5*time.Millisecond), &c.replica.process, func(ctx context.Context) {
		defer func() { delete(h.busy, c); h.wakeSchedulers(h.randomDuration(400 * time.Millisecond)) }()
		dispatcher := engine.Dispatcher{Releases: c.replica.Releases}
		switch {
		case c.queue == store.Due:
			_ = engine.Reconciler(dispatcher).HandleDue(ctx, c.intent)
		case c.leased:
			h.runWorker(ctx, c.replica, pick(h, h.workers...))
		default:
			if pass, _ := dispatcher.Gate(ctx, c.intent, kernel.LocalSender); pass != nil {
				_ = dispatcher.Send(ctx, *pass)
				h.checkReported(h.current.gate)
			}
		}
	})
}

// reserve lets a replica send at once, most of the time.
func (h *history) reserve(r *replica, c *release.Connector) (func(*engine.Pass), bool) {
	return func(pass *engine.Pass) {
		if pass != nil {
			h.spawn(time.Millisecond, &r.process, func(ctx context.Context) {
				h.faultPoint()
				_ = engine.Dispatcher{Releases: r.Releases}.Send(ctx, *pass)
				h.checkReported(h.current.gate)
			}).gate = h.current.gate
		}
	}, !c.Leased && h.chance(0.7)
}

// runWorker is one turn of a worker: claim, check, act, report.
func (h *history) runWorker(ctx context.Context, at *replica, w *process) {
	h.current.reads = at.claimReads
	asked := time.Now()
	lease, _ := at.leases.Claim(ctx, engine.Claim{Worker: h.enrolled[w]})
	h.awaitTurn(ctx)
	if lease == nil || h.fault("lease lost", h.rates.network/6) {
		return
	}
	h.moveTo(w)
	h.faultPoint()
	now := pick(h, time.Now(), h.clock.now()) // its clock may have been set with the database's
	report := api.Outcome{Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryNotSent}
	if order, err := worker.Verify(*lease, worker.Expect{Keys: h.keys.Public(), Audience: w.name, Kind: api.EffectOrder}, now); err == nil {
		left := min(order.NotAfter.Sub(now), time.Duration(lease.ExpiresIn)-time.Since(asked))
		outcome := h.send("bank", order.Request, time.Now().Add(left))
		report.Delivery, report.Result = outcome.Delivery.String(), canon.Bytes(outcome.Result)
	}
	for again := !h.fault("report lost", h.rates.network/6); again; again = h.fault("report duplicated", h.rates.network/3) {
		delay, to := time.Millisecond, pick(h, h.replicas...)
		if h.fault("report delayed", h.rates.network/3) {
			delay = h.randomDuration(5 * time.Second)
		}
		h.spawn(delay, &to.process, func(ctx context.Context) {
			if ack, err := to.leases.Report(ctx, h.enrolled[w], report); err == nil && ack.Late {
				h.Tally["late report"]++
			}
		})
	}
}
