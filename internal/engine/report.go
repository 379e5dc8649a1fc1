package engine

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/engine/active"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

var errNotLeased = kernel.Conflictf("you were given no such lease on a work order with that hash")

// Report takes a worker's word on a lease. A second report of it changes nothing.
func (l *Leases) Report(ctx context.Context, worker api.Worker, report api.Outcome) (api.Acknowledgement, error) {
	outcome, err := active.ParseOutcome(report)
	if err != nil {
		return api.Acknowledgement{}, kernel.Invalidf("%v", err)
	}
	if strings.HasPrefix(report.Lease, active.ErrandPrefix) {
		return l.reportRead(ctx, worker, report)
	}
	id, number, _ := strings.Cut(report.Lease, ".")
	attempt, _ := strconv.Atoi(number)
	var i *kernel.Intent
	var now time.Time
	if err := l.Store.Read(ctx, func(tx *store.Tx) error { i, now = tx.Intent(id), tx.Now(); return nil }); err != nil {
		return api.Acknowledgement{}, err
	}
	leased := func(i *kernel.Intent) bool {
		return i != nil && i.WasLeasedTo(attempt, worker.ID, report.WorkOrderHash)
	}
	if !leased(i) {
		l.Log.Error("a worker reported on a lease that is not on record", "worker", worker.ID, "lease", fmt.Sprintf("%.64s", report.Lease), "delivery", report.Delivery)
		return api.Acknowledgement{}, errNotLeased
	}
	under, err := l.ActionFor(ctx, i)
	if err != nil {
		return api.Acknowledgement{}, err
	}
	if sent := i.Attempts[attempt-1]; !sent.Reported {
		name := i.Terms.Connector
		if sent.Resume {
			name = i.Terms.Resumer
		}
		via := under.Release.Connectors[name]
		outcome = via.FindSecrets(outcome)
		l.RecordRateLimit(ctx, via, outcome)
	}
	var ack api.Acknowledgement
	said := kernel.Report{Attempt: attempt, Outcome: outcome, InTime: now.Before(i.DueAt())}
	err = l.WriteOutcome(ctx, active.RequestRetry, func(tx *store.Tx) error {
		current := tx.Intent(id)
		if !leased(current) {
			return errNotLeased
		}
		change := kernel.ApplyReport(current, under.Contract, said, tx.Now())
		ack.Late = change.Intent.Attempts[attempt-1].Late
		tx.Apply(change)
		return nil
	})
	if err != nil {
		class, _ := i.Classify(under.Contract, said, now)
		l.Log.Error("a worker's report could not be recorded", "intent", id, "attempt", attempt, "outcome", class, "error", err)
	}
	return ack, err
}

func (l *Leases) reportRead(ctx context.Context, worker api.Worker, report api.Outcome) (ack api.Acknowledgement, err error) {
	err = l.WriteOutcome(ctx, active.RequestRetry, func(tx *store.Tx) error {
		switch e := tx.WorkerRead(report.Lease); {
		case e == nil:
			ack.Late = true // whoever asked has gone
		case e.Hash != report.WorkOrderHash || e.Order.Audience != worker.ID:
			return errNotLeased
		case e.Outcome == nil:
			e.Outcome = &report
			tx.UpdateWorkerRead(e)
		}
		return nil
	})
	return ack, err
}
