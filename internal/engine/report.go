package engine

import (
	"cmp"
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/doorsill/doorsill/api"
	"github.com/doorsill/doorsill/internal/base/canon"
	"github.com/doorsill/doorsill/internal/base/redact"
	"github.com/doorsill/doorsill/internal/connector"
	"github.com/doorsill/doorsill/internal/kernel"
	"github.com/doorsill/doorsill/internal/store"
)

var errNotLeased = kernel.Conflictf("you were given no such lease on a work order with that hash")

// Report records a worker's outcome for a lease. Reporting the same lease again changes nothing, so
// a worker may retry after an error.
func (e *Engine) Report(ctx context.Context, worker api.Worker, report api.Outcome) (api.Acknowledgement, error) {
	outcome, err := parseOutcome(report)
	if err != nil {
		return api.Acknowledgement{}, kernel.Invalidf("%v", err)
	}
	if strings.HasPrefix(report.Lease, workerReadPrefix) {
		return e.reportRead(ctx, worker, report)
	}
	id, suffix, _ := strings.Cut(report.Lease, ".")
	number, _ := strconv.Atoi(suffix)
	isLeased := func(i *kernel.Intent) bool { return i != nil && i.WasLeasedTo(number, worker.ID, report.WorkOrderHash) }
	i, now, err := e.findIntent(ctx, id)
	if err != nil {
		return api.Acknowledgement{}, err
	}
	if !isLeased(i) {
		e.log.Error("a worker reported on a lease that is not on record",
			"worker", worker.ID, "lease", fmt.Sprintf("%.64s", report.Lease), "delivery", report.Delivery)
		return api.Acknowledgement{}, errNotLeased
	}
	action, err := e.releases.ActionFor(ctx, i)
	if err != nil {
		return api.Acknowledgement{}, err
	}
	if sent := i.Attempts[number-1]; !sent.Reported {
		name := i.Terms.Connector
		if sent.Resume {
			name = i.Terms.ResumeConnector
		}
		via := action.Release.Connectors[name]
		outcome = via.FindSecrets(outcome)
		e.recordRateLimit(ctx, via, outcome)
	}

	var ack api.Acknowledgement
	reported := kernel.Report{Attempt: number, Outcome: outcome, InTime: now.Before(i.DueAt())}
	err = e.writeWithRetry(ctx, requestRetryLimit, func(tx *store.WriteTx) error {
		current, err := tx.Intent(id)
		if err != nil {
			return err
		}
		if !isLeased(current) {
			return errNotLeased
		}
		change := kernel.ApplyReport(current, action.Contract, reported, tx.Now())
		ack.Late = change.Intent.Attempts[number-1].Late
		tx.Apply(change)
		return nil
	})
	if err != nil {
		class, _ := i.Classify(action.Contract, reported, now)
		e.log.Error("a worker's report could not be recorded", "intent", id, "attempt", number, "outcome", class, "error", err)
	}
	return ack, err
}

// parseOutcome validates a worker's report and converts it to a connector outcome.
func parseOutcome(report api.Outcome) (connector.Outcome, error) {
	outcome := connector.Outcome{
		Detail:     cmp.Or(redact.New(report.Secrets...).Text(report.Detail), "the worker's word "+report.Delivery),
		Secrets:    report.Secrets,
		RetryAfter: time.Duration(report.RetryAfter),
	}
	if report.Delivery == api.DeliveryNotSent {
		outcome.Delivery = connector.NotSent
		return outcome, nil
	}
	answered := report.Delivery == api.DeliveryAnswered
	if !answered && (len(report.Result) == 0 || string(report.Result) == "null") {
		return outcome, nil
	}
	parsed, _ := canon.Parse(report.Result)
	result, _ := parsed.(canon.Object)
	if _, ok := result["ok"].(bool); !ok {
		return outcome, fmt.Errorf(`an %s outcome needs a result such as {"ok": true, "body": …}`, report.Delivery)
	}
	if _, ok := result["body"]; !ok {
		result["body"] = nil
	}
	outcome.Result = result
	outcome.Partial = !answered
	if answered {
		outcome.Delivery = connector.Answered
	}
	return outcome, nil
}
