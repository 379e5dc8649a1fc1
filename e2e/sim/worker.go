package sim

import (
	"context"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/engine"
	"github.com/doorsill/doorsill/internal/store"
	"github.com/doorsill/doorsill/worker"
)

// poll is one replica's claim for one intent. Replicas do not know of each other's claims.
type poll struct {
	replica *replica
	intent  string
}

// pollWorkers stands in for the workers' long polls: it starts a claim for each intent that is ready.
func (h *history) pollWorkers() {
	var now time.Time
	waiting := inspect(h, func(tx *store.ReadTx) ([]store.QueueEntry, error) {
		now = tx.Now()
		return tx.QueueEntries(store.Ready, "teller", 100)
	})
	for _, entry := range waiting {
		if entry.At.After(now) {
			h.wakeAfter(entry.At.Sub(now))
			return
		}
		h.startPoll(poll{pick(h, h.replicas...), entry.ID})
		for h.fault("two claims for one intent", 0.15) {
			h.startPoll(poll{pick(h, h.replicas...), entry.ID})
		}
	}
}

func (h *history) startPoll(p poll) {
	if h.polling[p] {
		return
	}
	h.polling[p] = true
	h.spawn(h.randomDuration(5*time.Millisecond), &p.replica.process, func(ctx context.Context) {
		defer func() {
			delete(h.polling, p)
			h.wakeAfter(0)
		}()
		h.runWorker(ctx, p.replica, pick(h, h.workers...))
	})
}

// runWorker is one cycle of a worker: it claims an order, verifies it, sends it and reports the outcome.
func (h *history) runWorker(ctx context.Context, at *replica, w *process) {
	h.current.reads = at.claimReads
	asked := time.Now()
	lease, _ := at.engine.Claim(ctx, engine.Claim{Worker: h.enrolled[w]})
	h.awaitTurn(ctx)
	if lease == nil || h.fault("lease lost", h.rates.network/6) {
		return
	}
	h.moveTo(w)
	h.faultPoint()
	now := pick(h, time.Now(), h.clock.now()) // its clock may have been set with the database's
	report := api.Outcome{Lease: lease.Lease, WorkOrderHash: lease.WorkOrderHash, Delivery: api.DeliveryNotSent}
	expect := worker.Expect{Keys: h.keys.Public(), Audience: w.name, Kind: api.EffectOrder}
	if order, err := worker.Verify(*lease, expect, now); err == nil {
		left := min(order.NotAfter.Sub(now), time.Duration(lease.ExpiresIn)-time.Since(asked))
		outcome := h.send("bank", order.Request, time.Now().Add(left))
		report.Delivery, report.Result = outcome.Delivery.String(), canon.Bytes(outcome.Result)
	}
	if h.fault("report lost", h.rates.network/6) {
		return
	}
	h.sendReport(w, report)
	for h.fault("report duplicated", h.rates.network/3) {
		h.sendReport(w, report)
	}
}

// sendReport delivers a worker's report to a random replica.
func (h *history) sendReport(w *process, report api.Outcome) {
	to := pick(h, h.replicas...)
	delay := time.Millisecond
	if h.fault("report delayed", h.rates.network/3) {
		delay = h.randomDuration(5 * time.Second)
	}
	h.spawn(delay, &to.process, func(ctx context.Context) {
		if ack, err := to.engine.Report(ctx, h.enrolled[w], report); err == nil && ack.Late {
			h.Counts["late report"]++
		}
	})
}
